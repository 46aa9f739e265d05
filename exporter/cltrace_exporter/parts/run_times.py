"""The longest recent runs of kernels, beside the driver's watchdog."""

import time

from cltrace.evidence.casebook import Casebook
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.metrics.tally import LongestRuns
from cltrace_exporter.parts.base import Part


class RunTimes(Part):
    def __init__(self, longest: LongestRuns, casebook: Casebook) -> None:
        self._longest = longest
        self._casebook = casebook

    def collect(self, gauges: Gauges) -> None:
        gauges.describe_run_times(self._longest.read(time.monotonic()), self._casebook)

    def clean_up(self) -> None:
        self._longest.read(time.monotonic())  # old runs age out even if nobody scrapes
