"""Chooses what becomes a span, on the main loop, and leaves the building to the outbox."""

from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from cltrace.detect.facts import Error, Facts
from cltrace.recording import layout, records
from cltrace.recording.assembler import Batch
from cltrace.recording.reader import Recording
from cltrace.recording.records import NO_ROWS, Indices, Mask, Table, Words
from cltrace.store.journal import SpanPlace
from cltrace_exporter.spans import building
from cltrace_exporter.spans.backend import Backend
from cltrace_exporter.spans.building import Origin
from cltrace_exporter.spans.config import OtlpConfig
from cltrace_exporter.spans.outbox import Outbox, Priority
from cltrace_exporter.spans.scopes import Scopes

K = TypeVar("K")
V = TypeVar("V")

_SECOND = 1_000_000_000
_CLOCK_JITTER_NS = 1_000_000
_REMEMBERED = 8192
_NOTED_PER_BATCH = 32


@dataclass
class _Followed:
    scopes: Scopes
    unsettled: Words = field(default_factory=lambda: NO_ROWS)  # only rows of chosen scopes
    last_ns: int = 0


class Sender:
    def __init__(self, config: OtlpConfig, share: float) -> None:
        self._backend, self._share = Backend(config), share
        self.outbox = Outbox(self._backend, config)
        # Weak: a recording that turns out to be damaged is closed without `forget`.
        self._followed: WeakKeyDictionary[Recording, _Followed] = WeakKeyDictionary()
        # These two outlive their recording, as its incidents wait a moment for their verdict.
        self._wall_offsets: dict[str, int] = {}
        self._app_spans: dict[tuple[str, int], tuple[int, int]] = {}  # by recording and call

    def send_batch(self, recording: Recording, batch: Batch) -> None:
        self._note_clock(recording)
        followed, rows = self._followed.get(recording), batch.rows
        if followed is None:
            if not len(batch.scopes) and not rows["scope"].any():
                return
            followed = self._followed[recording] = _Followed(Scopes(recording.id, self._share))
            newest = max(int(each["seq"].max(initial=0)) for each in (rows, batch.scopes))
            first = int(batch.scopes["seq"].min(initial=newest))
            followed.scopes.look_back(recording, first)
        scopes = followed.scopes
        self._send_jobs(recording, scopes.learn(batch.scopes), 0)
        if not len(scopes.table):
            return
        at, known = scopes.find(rows["scope"])
        self._note_app_spans(recording.id, batch, scopes.table, at, known)
        chosen = known & scopes.table["chosen"][at]
        if len(rows):
            followed.last_ns = max(followed.last_ns, int(rows["time"][-1]), int(rows["end"][-1]))
        self._send_calls(recording, followed, batch.words, np.flatnonzero(chosen & batch.settled))
        followed.unsettled = batch.words.compress(chosen & ~batch.settled, axis=0)
        scopes.trim(rows["scope"][~batch.settled])

    def forget(self, recording: Recording) -> None:
        followed = self._followed.pop(recording, None)
        if followed is None or recording.cells[layout.STATE] == layout.MOVED:
            return
        followed.last_ns = max(followed.last_ns, recording.cells[layout.HEARTBEAT])
        table, left = followed.scopes.table, followed.unsettled
        unfinished = table["chosen"] & table["is_job"] & (table["ended"] == 0)
        self._send_jobs(recording, table.compress(unfinished), followed.last_ns)
        self._send_calls(recording, followed, left, np.arange(len(left)))

    def place_of(self, facts: Facts) -> SpanPlace:
        offset = facts.wall_ns - facts.time_ns
        # The recording's own is more exact, and is the one that its other spans have.
        if abs(self._wall_offsets.get(facts.recording, 0) - offset) < _SECOND:
            offset = self._wall_offsets.get(facts.recording, offset)
        return SpanPlace(offset, self._app_span(facts))

    def _app_span(self, facts: Facts) -> tuple[int, int] | None:
        """That of the failing call, else that of a command which was unfinished."""
        if facts.call and (found := self._app_spans.get((facts.recording, facts.call.id))):
            return found
        trace = facts.note.trace if isinstance(facts, Error) else None
        if trace and (found := building.parse_ids(*trace)):
            return found
        noted = (self._app_spans.get((facts.recording, call.id)) for call in facts.work.unfinished)
        return next(filter(None, noted), None)

    def _note_app_spans(
        self, recording: str, batch: Batch, scopes: Table, at: Indices, known: Mask
    ) -> None:
        """Of the calls that an incident may name: a stall, a death or a status has no note."""
        rows, in_span = batch.rows, known & (scopes["app_span"][at] != 0)
        if not in_span.any():
            return
        is_slow = np.maximum(rows["end"], rows["seen"]) > rows["time"] + _SECOND // 2
        has_failed = np.isin(rows["call"], batch.failures["call"])
        for notable in (has_failed, rows["end"] == 0, ~batch.settled, is_slow):
            where = np.flatnonzero(notable & in_span)[:_NOTED_PER_BATCH]
            ids = scopes.take(at[where])[["trace_high", "trace_low", "app_span"]].tolist()
            for call, (high, low, span) in zip(rows["call"][where].tolist(), ids, strict=True):
                _remember(self._app_spans, (recording, call), (high << 64 | low, span))

    def _note_clock(self, recording: Recording) -> None:
        """Held steady, so that jitter between heartbeats moves no call out of its job."""
        offset = recording.cells.wall_offset_ns
        held = self._wall_offsets.get(recording.id, offset)
        steady = held if abs(held - offset) < _CLOCK_JITTER_NS else offset
        _remember(self._wall_offsets, recording.id, steady)

    def _origin(self, recording: Recording) -> Origin:
        offset = self._wall_offsets.get(recording.id, recording.cells.wall_offset_ns)
        return Origin(self._backend, recording.id, recording.identity, offset)

    def _send_jobs(self, recording: Recording, jobs: Table, last_ns: int) -> None:
        if len(jobs) and (room := self.outbox.admit(Priority.JOB, len(jobs))):
            build = partial(building.of_jobs, self._origin(recording), recording.names, last_ns)
            self.outbox.put(Priority.JOB, jobs[:room].copy(), build)

    def _send_calls(
        self, recording: Recording, followed: _Followed, words: Words, which: Indices
    ) -> None:
        if len(which) and (room := self.outbox.admit(Priority.CALL, len(which))):
            words = words.take(which[:room], axis=0)
            at, _ = followed.scopes.find(records.rows_of(words)["scope"])
            items = building.with_scopes(words, followed.scopes.table.take(at))
            origin = self._origin(recording)
            build = partial(building.of_rows, origin, recording.names, followed.last_ns)
            self.outbox.put(Priority.CALL, items, build)


def _remember(table: dict[K, V], key: K, value: V) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > _REMEMBERED:
        del table[next(iter(table))]
