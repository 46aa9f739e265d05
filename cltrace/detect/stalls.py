"""Work that makes no progress, and gives no error.

A stall shows as the oldest command of a queue that still reads as unfinished, as an open wait while
nothing on its context ends, or as another call that stays inside the driver. A command behind a
user event for which nobody waits is none.
"""

from dataclasses import replace

import numpy as np

from cltrace.detect.detections import Detections
from cltrace.detect.facts import FINISHED, PROCESS_ENDED, STALL, UNTRACKED, Error, Stall
from cltrace.detect.history import History
from cltrace.detect.window import PRESENT
from cltrace.recording import apis, layout, records
from cltrace.recording.assembler import Batch, find
from cltrace.recording.clock import last_awake
from cltrace.recording.model import Line
from cltrace.recording.records import Table

_CAN_STALL = ~records.having_role(apis.BUILD)
_MAX_ANCHORS = 4096


class Stalls:
    def __init__(self, history: History, threshold_seconds: float) -> None:
        self._history = history
        stated_ms = history.process.identity.stall_limit_ms or 0
        self._app_limit = stated_ms / 1e3 if stated_ms > 0 else None
        self._threshold = int((self._app_limit or threshold_seconds) * 1e9)
        self._shortest = self._threshold  # with the limits that jobs have stated
        self._jobs_have_limits = False
        self.longest_limit = self._threshold / 1e9  # likewise, in seconds
        self.ongoing: dict[int, Stall] = {}  # by context
        self._read_to = 0
        self._last_ended: Stall | None = None
        self._anchors: set[int] = set()  # calls that open no further stall

    def resume(self, stall: Stall) -> None:
        self._anchors.add(stall.anchor)
        if stall.ended is None:
            self.ongoing[stall.context] = stall

    def rule_out(self, error: Error) -> None:
        """Its commands may read as unfinished for good, as they do on Intel after a hang."""
        if not error.by_user_event:
            self._anchors.update(call.id for call in error.work.unfinished)

    def read(self, batch: Batch, found: Detections, before: int = PRESENT) -> None:
        """Go on through a batch, up to the record `before`."""
        self._note_limits(batch.rows)
        self._read_statuses(batch, found, before)
        self._read_endings(batch, found)

    def _note_limits(self, rows: Table) -> None:
        if rows["stall_limit"].view(np.uint16).any():  # NumPy is slow with 16-bit floats
            limits = rows["stall_limit"].astype(np.float64)
            least = limits.min(initial=self._shortest / 1e9, where=limits > 0)
            self._shortest = int(least * 1e9)
            self._jobs_have_limits = True
            self.longest_limit = float(limits.max(initial=self.longest_limit))

    def _own_limit(self, row: Table, seq: int, now: int) -> float | None:
        """A wait, or another queue, may be held up by any command that is running on the context.
        So the longest of their limits counts, wherever the wait itself was made."""
        if not self._jobs_have_limits:
            return self._app_limit
        window = self._history.window(seq, now)
        unfinished = window.unfinished(int(row["context"][0])) & (window.rows["seen"] == 0)
        pending = window.rows.compress(unfinished)
        running = pending[np.unique(pending["queue"], return_index=True)[1]]
        limits = (running if len(running) else row)["stall_limit"].tolist()
        longest = max((float(limit) for limit in limits if limit > 0), default=None)
        if longest is None or (min(limits) == 0 and longest * 1e9 < self._threshold):
            return self._app_limit
        return longest

    def _read_statuses(self, batch: Batch, found: Detections, before: int) -> None:
        """A status that was freshly read, and says unfinished, for longer than the threshold."""
        reports = batch.unfinished
        if not len(reports):
            return
        at, known = find(np.ascontiguousarray(batch.rows["call"]), reports["call"])
        # Of a call that waits, such a status also names the user event.
        is_held = reports["flags"] & layout.HELD_BACK != 0
        known &= np.where(is_held, reports["calls"][:, 1] != 0, reports["status"] != layout.QUEUED)
        known &= (reports["seq"] > self._read_to) & (reports["seq"] < before)
        self._read_to = int(reports["seq"][known].max(initial=self._read_to))
        for report, index in zip(reports.compress(known), at[known].tolist(), strict=True):
            row = batch.rows[index : index + 1]
            time = int(report["time"])
            since = max(int(row["time"][0]), int(report["first_started"]))
            if any(stall.anchor != row["call"][0] for stall in self.ongoing.values()):
                self._end_finished(batch, found, int(report["seq"]))  # a batch can hold several
            if report["flags"] & layout.HELD_BACK:
                site, user_site = map(
                    self._history.process.names.site, report["calls"][2:4].tolist()
                )
                gate = Line(site, user_site)
                self._stalled(found, row, since, time, int(report["seq"]), gate=gate)
            elif time - since >= self._shortest:
                if row["wait_count"][0]:  # it may be waiting for another queue's work
                    since = max(since, self._last_progress(batch, row, time))
                self._stalled(found, row, since, time, int(report["seq"]))

    def _last_progress(self, batch: Batch, row: Table, before: int) -> int:
        rows = batch.rows
        context = int(row["context"][0])
        seen = rows["seen"][(rows["context"] == context) & (rows["seen"] <= before)]
        return max(int(seen.max(initial=0)), self._history.progress.get(context, 0))

    def _read_endings(self, batch: Batch, found: Detections) -> None:
        rows = batch.rows
        # Such a wait leaves no statuses behind, only its own length.
        held = batch.ended & (rows["flags"] & layout.AFTERWARDS != 0)
        if held.any():
            for index in np.flatnonzero(held & (rows["end"] - rows["time"] >= self._threshold)):
                self._held_wait_ended(found, rows[index])
        self._end_finished(batch, found, PRESENT)

    def _end_finished(self, batch: Batch, found: Detections, before: int) -> None:
        rows = batch.rows
        for context, stall in list(self.ongoing.items()):
            anchor = rows.compress((rows["call"] == stall.anchor) & batch.settled)
            anchor = anchor.compress(anchor["settled_by"] < before)
            if len(anchor) and anchor["state"][0] != records.FAILED and not anchor["status"][0]:
                ended = int(anchor["seen"][0] or anchor["end"][0])
                is_untracked = anchor["status_flags"][0] & layout.UNTRACKED
                self._end(found, context, UNTRACKED if is_untracked else FINISHED, ended)

    def _held_wait_ended(self, found: Detections, wait: np.void) -> None:
        began, ended, call = (int(wait[name]) for name in ("time", "end", "call"))
        rows = self._history.window(call, ended).rows
        transfer = rows.compress(rows["handle"] == wait["inline"][0])[-1:]
        if len(transfer):
            self._stalled(found, transfer, began, ended, call, gil_held=True)

    def look(self, now: int | None, found: Detections) -> None:
        """Open waits, from the header's cells. `now` is None once the process has gone."""
        cells = self._history.process.cells
        rows = self._history.unsettled
        if not len(rows):
            return
        self._note_limits(rows)
        now = None if now is None else last_awake(cells, now)
        # The heartbeat is the clock: while it stands still, the process may only be suspended.
        # But the recorder may itself be stuck in the driver.
        clock = cells[layout.HEARTBEAT]
        if now is not None and 0 < cells[layout.POLLING_SINCE] <= now - self._threshold:
            clock = now
        waiting = (rows["end"] == 0) & (rows["doubtful"] == 0) & _CAN_STALL[rows["api"]]
        for index in np.flatnonzero(waiting & (rows["flags"] & layout.GATED == 0))[:64]:
            row = rows[index : index + 1]
            progress = self._history.progress.get(int(row["context"][0]), 0)
            # On a parent's queue, a launch can block on a copied lock, and stop the heartbeat.
            until = (now or clock) if row["queue_flags"][0] & layout.INHERITED else clock
            self._stalled(found, row, max(int(row["time"][0]), progress), until, PRESENT)

    def _stalled(
        self,
        found: Detections,
        row: Table,
        since: int,
        now: int,
        seq: int,
        gil_held: bool = False,
        gate: Line | None = None,
    ) -> None:
        resumed_at = self._history.process.cells.stops.resumed_at
        if since < resumed_at <= now:
            since = resumed_at
        if now - since < self._shortest:
            return
        stall = self.ongoing.get(int(row["context"][0]))
        own_limit = stall.own_limit if stall else self._own_limit(row, seq, now)
        if now - since < (own_limit * 1e9 if own_limit else self._threshold):
            return
        if stall is None:
            self._open(found, row, since, now, seq, gil_held, gate, own_limit)
        # Written ever more rarely: a stall can last for days.
        elif (now - stall.last_ns) / 1e9 >= max(1.0, stall.seconds / 10):
            stall = self.ongoing[stall.context] = _lengthened(stall, now)
            found.report(stall)

    def _open(
        self,
        found: Detections,
        row: Table,
        since: int,
        now: int,
        seq: int,
        gil_held: bool,
        gate: Line | None,
        own_limit: float | None,
    ) -> None:
        window = self._history.window(seq, now)
        context = int(row["context"][0])
        rows = window.rows
        unfinished = window.unfinished(context) & (rows["seen"] == 0)
        anchor = int(
            rows["call"][unfinished][0] if unfinished.any() and not gate else row["call"][0]
        )
        if anchor in self._anchors:
            return
        if len(self._anchors) > _MAX_ANCHORS:
            self._anchors.clear()
        unfinished |= window.let_go(row, unfinished)
        device = int(row["device"][0] or rows["device"][unfinished].max(initial=0))
        mine = (rows["context"] == context) & (rows["flags"] & layout.BLOCKING != 0)
        waits = rows.compress(mine & ((rows["end"] == 0) | (rows["end"] > now)))
        dropping = waits.compress(waits["flags"] & layout.IMPLICIT != 0)
        subject = (
            row if gil_held or gate or not len(waits) else dropping if len(dropping) else waits
        )
        call = int(subject["call"][0])
        facts, calls = window.facts(STALL, anchor, device, context, call, unfinished, began=since)
        gil_held = gil_held or bool(len(dropping))
        stall = Stall(
            **vars(facts), anchor=anchor, gil_held=gil_held, gate=gate, own_limit=own_limit
        )
        stall = self._continued(stall)
        self.resume(stall)
        found.report(stall, calls)

    def _continued(self, stall: Stall) -> Stall:
        """A stall that went out of sight with its queue, and shows again in a wait, is one."""
        earlier = self._last_ended
        if earlier is None or earlier.ended != UNTRACKED:
            return stall
        if not any(call.id == earlier.anchor for call in stall.work.unfinished):
            return stall
        self._last_ended = None
        return replace(stall, id=earlier.id, time_ns=earlier.time_ns, wall_ns=earlier.wall_ns)

    def _end(self, found: Detections, context: int, how: str, when: int) -> None:
        self._last_ended = replace(_lengthened(self.ongoing.pop(context), when), ended=how)
        found.report(self._last_ended)

    def end_all(self, found: Detections) -> list[Stall]:
        """The process has ended. Returns the stalls that it was in."""
        stalls = list(self.ongoing.values())
        for stall in stalls:
            self._end(found, stall.context, PROCESS_ENDED, self._history.last_sign_of_life)
        return stalls

    def hand_over(self, error: Error) -> Error:
        """A stall that ends in an error is that error's incident."""
        stall = self.ongoing.pop(error.context, None)
        longest = error.work.longest
        # A kernel that the watchdog cut off can read as complete, and so seem to have ended well.
        ended = self._last_ended
        self._last_ended = None
        if stall is None and ended and longest and longest.id == ended.anchor:
            stall = ended
        if stall is None:
            return error
        seconds = max(0, error.time_ns - stall.time_ns) / 1e9
        return replace(error, id=stall.id, stalled_seconds=seconds)


def _lengthened(stall: Stall, now: int) -> Stall:
    if now <= stall.last_ns:
        return stall
    more = (now - stall.last_ns) / 1e9 if stall.work.longest else 0
    work = replace(stall.work, run_seconds=stall.work.run_seconds + more)
    return replace(stall, last_ns=now, work=work)
