"""Hands what the kernel log and NVML report to the ledger, and to the devices' health."""

import time

from cltrace.store import context
from cltrace.store.store import Store
from cltrace_exporter.ledger import Ledger
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.parts.base import REST_SECONDS, Part
from cltrace_exporter.parts.copies import Copies
from cltrace_exporter.parts.health import Health
from cltrace_exporter.recordings import Recordings
from cltrace_exporter.sources.watch import DriverWatch

_PATIENCE_SECONDS = 20


class DriverEvents(Part):
    def __init__(
        self,
        watch: DriverWatch,
        ledger: Ledger,
        recordings: Recordings,
        health: Health,
        copies: Copies,
    ) -> None:
        self._health = health
        self._copies = copies
        self._watch = watch
        self._ledger = ledger
        self._recordings = recordings
        self._give_up_at = 0.0

    def poll(self, now_ns: int) -> float:
        gpu_events = self._watch.poll()
        self._health.take_events(gpu_events)
        events = gpu_events + self._watch.take_process_events()
        for death in self._ledger.take_events(events, now_ns):
            if progress := self._recordings.progress_of(death.recording):
                self._copies.ask(death.recording, progress, now_ns)
                self._recordings.note_progress(death.recording)
        return 0 if self._watch.has_more else REST_SECONDS

    @property
    def is_behind(self) -> bool:
        """A log that never ends, or never answers, must not keep `--once` from ending."""
        is_reading = self._watch.has_more or self._watch.is_catching_up
        return is_reading and time.monotonic() < self._give_up_at

    def hurry(self) -> None:
        self._give_up_at = time.monotonic() + _PATIENCE_SECONDS

    def save(self, store: Store, everything: bool) -> None:
        store.put_progress("sources", {"cursor": self._watch.cursor()})
        files = sorted(self._recordings.causes.values())
        context.put_not_understood(store, context.NotUnderstood(files, self._watch.unknown_drivers))

    def collect(self, gauges: Gauges) -> None:
        processes = self._recordings.followed.values()
        gauges.describe_driver_memory(self._watch.device_memory(), processes)
        for source, is_up in self._watch.up().items():
            gauges.put(metric.SOURCE_UP, (source,), int(is_up))

    def close(self) -> None:
        self._watch.close()
