"""Reads the statuses of tracked events in batches, and writes them down.

Any thread may poll any lane at any time. A poll takes commands off the lane and writes their
record in one step, and only if they are still there, so each status is written once.
"""

from collections.abc import Sequence
from time import monotonic_ns
from typing import Any

from cltrace.recording import layout
from cltrace.recording.layout import RECORD_SIZE, STATUS_CALLS
from cltrace.recording.writer import RING_AT, pack_values
from cltrace.shim import carry, gates, lanes
from cltrace.shim.lanes import Lane
from cltrace.shim.opencl import ask, cl, code_of
from cltrace.shim.state import writer

POLL_SECONDS = 0.1
MAX_TRACKED = 16384
# With no look for this long (the GIL was held), nobody knows when a command really ended.
_LATE_NS = 400_000_000
_REPORT_NS = 190_000_000
_UNORDERED_BATCH = 256

_STATUS = cl.event_info.COMMAND_EXECUTION_STATUS
_TIMES = [getattr(cl.profiling_info, name) for name in ("QUEUED", "SUBMIT", "START", "END")]
_get_info = cl.Event.get_info
_pack_body = layout.STATUS_BODY.pack
_pack_record = layout.RECORD.pack_into


class Watch:
    last_look = 0  # the watcher's last round, or the end of a wait that kept it from running


def poll(lane: Lane, flags: int = 0, report: bool = False) -> tuple[int, int] | None:
    """Retire a lane's finished commands. Returns the first that failed, with its code.

    With `report`, also write down that the oldest command is still unfinished.
    """
    pending = lane.pending
    now = monotonic_ns()
    if now - Watch.last_look > _LATE_NS:
        flags |= layout.LATE
    # Commands behind the head of an in-order queue began after it was last seen unfinished.
    started = lane.head_started
    rest_started = lane.looked if lane.looked > started else started
    failed = None
    while pending:
        batch = pending[:STATUS_CALLS]
        done = []
        status = lane.context.dead
        try:
            if not status:
                for call, event in batch:
                    status = _get_info(event, _STATUS)
                    if status:
                        break
                    done.append(call)
        except cl.Error as error:
            lane.context.dead = code_of(error) or -1
            failed = failed or (batch[0][0], lane.context.dead)
        if lane.context.dead:
            _give_up(lane, started)
            break
        if done:
            if lane.timed:
                _write_times(batch[: len(done)])
            body = _pack_body(layout.STATUS, flags, len(done), 0, started, rest_started)
            _retire(pending, 0, batch[0], done, body, now)
        elif status < 0:
            body = _pack_body(layout.STATUS, flags, 1, status, started, started)
            _retire(pending, 0, batch[0], [batch[0][0]], body, now)
            failed = failed or (batch[0][0], status)
        elif batch:
            _note_unfinished(lane, batch[0][0], status, now, report)
            if not lane.in_order:
                failed = _poll_behind_the_head(lane, flags, now) or failed
            break
        if lane.in_order:
            started, lane.head_started = rest_started, now
    if not pending and lane in lanes.active:
        del lanes.active[lane]
    return failed


def _retire(
    pending: list[Any], at: int, first: object, calls: Sequence[int], body: bytes, now: int
) -> None:
    end = at + len(calls)
    body += pack_values(calls)
    entries = pending[at:end]  # also keeps the events alive until the record is written
    if entries and entries[0] is first:
        del pending[at:end]
        seq = writer.head = writer.head + 1
        offset = RING_AT + seq % writer.slots * RECORD_SIZE
        _pack_record(writer.map, offset, seq, now, calls[0], body, seq)


def _give_up(lane: Lane, started: int) -> None:
    """The context is dead: its commands are the suspects, and no status can be had."""
    carry.carry_recent()
    _retire_all(lane, 0, layout.UNREADABLE, lane.context.dead, started)


def _retire_all(lane: Lane, start: int, flags: int, status: int, started: int) -> None:
    now = monotonic_ns()
    rest_started = max(started, lane.looked)
    while batch := lane.pending[start : start + STATUS_CALLS]:
        body = _pack_body(layout.STATUS, flags, len(batch), status, started, rest_started)
        _retire(lane.pending, start, batch[0], [call for call, _ in batch], body, now)
        started = rest_started


def _note_unfinished(lane: Lane, call: int, status: int, now: int, report: bool) -> None:
    held_back = bool(lane.gates) and gates.holds_back(lane, call)
    if held_back or status == layout.QUEUED:
        lane.head_started = now
    if lane.in_order:
        lane.looked = now
    if report and now - lane.reported >= _REPORT_NS:
        lane.reported = now
        flags = layout.HELD_BACK if held_back else 0
        body = _pack_body(layout.STATUS, flags, 1, status, lane.head_started, 0)
        writer.append(now, call, body + pack_values([call]))


def _poll_behind_the_head(lane: Lane, flags: int, now: int) -> tuple[int, int] | None:
    """On an out-of-order queue, later commands can end first."""
    failed = None
    for at, entry in reversed(list(enumerate(lane.pending[:_UNORDERED_BATCH]))[1:]):
        call, event = entry
        try:
            status = _get_info(event, _STATUS)
        except cl.Error as error:
            lane.context.dead = code_of(error) or -1
            return call, lane.context.dead
        if status <= 0:
            if lane.timed and not status:
                _write_times([entry])
            body = _pack_body(layout.STATUS, flags, 1, status, 0, 0)
            _retire(lane.pending, at, entry, [call], body, now)
            failed = (call, status) if status else failed
    return failed


def _write_times(batch: list[tuple[int, Any]]) -> None:
    for call, event in batch:
        times = [ask(cl.Event.get_profiling_info, event, name) for name in _TIMES]
        if None not in times:
            writer.append(0, call, layout.TIMES_BODY.pack(layout.TIMES, *times))


def let_go_of_the_newest() -> None:
    """Keep at most MAX_TRACKED events alive. The oldest stay: a hang is at the head."""
    active = list(lanes.active)
    if sum(len(lane.pending) for lane in active) > MAX_TRACKED:
        for lane in active:
            _retire_all(lane, MAX_TRACKED // len(active), layout.UNTRACKED, 0, 0)


def let_go_of_all() -> None:
    for lane in list(lanes.active):
        _retire_all(lane, 0, layout.UNTRACKED, 0, 0)
