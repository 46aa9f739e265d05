"""Shares each round among the traced processes, and keeps how far each has been read."""

import time
from collections.abc import Callable
from contextlib import suppress

from cltrace.recording import layout
from cltrace.recording.reader import RecordingError
from cltrace.store.store import Store
from cltrace_exporter.ingest import Ingest
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.parts.base import REST_SECONDS, Part
from cltrace_exporter.recordings import Recordings

_SECOND = 1_000_000_000
_ROUND_NS = _SECOND // 10
_SPACING_NS = _SECOND // 100  # for each process: reading trickles then takes a fifth of a core
# A fast writer laps its ring in a few tenths of a second.
_FAST_WRITER_RECORDS = 512
_SHORT_REST_SECONDS = 0.02


class Processes(Part):
    def __init__(
        self, recordings: Recordings, ingest: Ingest, after_each: Callable[[int], None]
    ) -> None:
        """`after_each` is called between processes, where positions and counts agree."""
        self._recordings = recordings
        self._ingest = ingest
        self._after_each = after_each
        self._heads: dict[str, int] = {}

    def poll(self, now_ns: int) -> float:
        recordings = self._recordings
        recordings.discover(now_ns)
        records = self._read(now_ns)
        if recordings.has_backlog or any(each.has_more for each in recordings.followed.values()):
            return 0
        return _SHORT_REST_SECONDS if records > _FAST_WRITER_RECORDS else REST_SECONDS

    def _read(self, began: int) -> int:
        """Returns the most records that any one process had."""
        followed = self._recordings.followed
        records = 0
        now = began
        spacing: int | None = min(len(followed) * _SPACING_NS, 2 * _SECOND)
        for name, process in list(followed.items()):
            try:
                if not process.is_due(now, spacing):
                    continue
                followed[name] = followed.pop(name)  # those that have waited longest go first
                records = max(records, self._ingest.read(process, time.monotonic_ns()))
                if process.has_ended:
                    self._recordings.close(name)
            except Exception as error:
                self._ingest.salvage(process, now)
                self._recordings.refuse(name, error)
            self._after_each(now)
            now = time.monotonic_ns()
            # A round stays short, so that the next error is not kept waiting behind trickles.
            if now - began > _ROUND_NS:
                spacing = None
        return records

    @property
    def is_behind(self) -> bool:
        """One that still runs may never be caught up with, so it is read as far as `hurry` saw."""
        followed = self._recordings.followed
        return self._recordings.has_backlog or any(
            each.has_more and (not each.alive or each.progress.next_seq <= self._heads.get(name, 0))
            for name, each in followed.items()
        )

    def hurry(self) -> None:
        self._recordings.rescan()
        self._recordings.discover(time.monotonic_ns())
        for name, process in self._recordings.followed.items():
            process.has_more = True
            with suppress(RecordingError):  # reading it will say so
                self._heads[name] = process.recording.refresh()[layout.HEAD]

    def save(self, store: Store, everything: bool) -> None:
        store.put_progress("recordings", self._recordings.changes(everything))

    def mark_saved(self) -> None:
        self._recordings.mark_saved()

    def collect(self, gauges: Gauges) -> None:
        recordings = self._recordings
        owners = self._ingest.ledger.owner_label
        gauges.describe_processes(recordings.followed.values(), owners, time.monotonic_ns())
        for process in recordings.followed.values():
            for stall in process.detector.stalls if process.alive else ():
                if not self._ingest.ledger.is_ignored(stall.id):
                    gauges.put(metric.STALLS, (stall.process.app, stall.device.label), 1)
        gauges.put(metric.SOURCE_UP, ("recordings",), int(recordings.trouble.problem is None))
        gauges.put(metric.UNREADABLE_FILES, (), len(recordings.unreadable))

    def close(self) -> None:
        for process in self._recordings.followed.values():
            process.recording.close()
