"""Has the ledger judge the evidence, and keeps its verdicts."""

import time

from cltrace.store.store import Store
from cltrace_exporter.ledger import Ledger
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics import latest
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.metrics.series import SeriesSet
from cltrace_exporter.parts.base import REST_SECONDS, Part


class Incidents(Part):
    def __init__(self, ledger: Ledger, series: SeriesSet, watchdog_seconds: float | None) -> None:
        self._ledger = ledger
        self._series = series
        self._watchdog_seconds = watchdog_seconds

    def poll(self, now_ns: int) -> float:
        self._ledger.judge(time.monotonic_ns())
        return REST_SECONDS

    def collect(self, gauges: Gauges) -> None:
        for labels in self._ledger.recovered():
            gauges.put(metric.INCIDENTS_RECOVERED, labels, 1, min)
        judged = self._ledger.judged()
        events = self._ledger.casebook.gpu_events
        gauges.put_info(metric.INCIDENT_INFO, latest.incident_info(judged, self._series))
        gauges.put_info(
            metric.DRIVER_EVENT_INFO, latest.driver_event_info(events, judged, self._series)
        )

    def save(self, store: Store, everything: bool) -> None:
        self._ledger.save(store, everything)
        # So that the commands, given this store, judge as the exporter did.
        settings = {
            "watchdog_seconds": self._watchdog_seconds,
            "learned_limits": self._ledger.casebook.learned_limits or None,
            "ignored": self._ledger.ignored.rules or None,  # only its own pages heed this
        }
        store.put_progress("settings", settings)

    def mark_saved(self) -> None:
        self._ledger.mark_saved()

    @property
    def is_behind(self) -> bool:
        return bool(self._ledger.uncounted().incidents)

    def flush(self) -> None:
        self._ledger.judge(time.monotonic_ns())
        self._ledger.announce_uncounted()
