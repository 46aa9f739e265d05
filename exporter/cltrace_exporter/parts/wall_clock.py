"""Notices when the wall clock is stepped."""

import time
from collections.abc import Callable

import structlog

from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.series import SeriesSet
from cltrace_exporter.parts.base import Part

_STEP_SECONDS = 5


class WallClock(Part):
    def __init__(self, now: Callable[[], float], series: SeriesSet) -> None:
        self.now = now
        self._series = series
        self._first_offset = self._offset = now() - time.monotonic()

    def cautious_now(self) -> float:
        """For pruning by age: a clock that jumps ahead must not make all evidence look old."""
        return min(self.now(), time.monotonic() + self._first_offset)

    def clean_up(self) -> None:
        offset = self.now() - time.monotonic()
        if abs(step := offset - self._offset) > _STEP_SECONDS:
            structlog.get_logger().warning("the clock was stepped", seconds=round(step))
            self._series.add(metric.CLOCK_STEPS, ())
        self._offset = offset
