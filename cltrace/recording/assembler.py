"""Joins records into rows, a chunk at a time, holding only the calls that are unfinished."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cltrace.recording import layout, records
from cltrace.recording.records import (
    NO_RECORDS,
    NO_ROWS,
    RECORD_WORDS,
    ROW_WORDS,
    Indices,
    Mask,
    Table,
    Words,
    rows_of,
    view,
)

MAX_UNFINISHED = 32768
_SHORTEST_TRUE_NS = 100
_SLOT_POSITIONS = np.arange(layout.STATUS_CALLS)


@dataclass
class Batch:
    """Every call that was unfinished before a chunk or began in it, in order, and what is new."""

    lost: int
    words: Words
    rows: Table
    begun: Mask
    ended: Mask
    settled: Mask  # nothing more will be learned of these
    lists: Words  # continuation records of these rows
    failures: Table
    unfinished: Table  # STATUS records that say a command has not ended
    scopes: Table
    caught: Words  # failed calls whose error an installed library has caught
    records: int

    @cached_property
    def returned(self) -> Mask:
        """Calls that have just succeeded."""
        return np.asarray(self.ended & (self.rows["outcome"] == layout.RETURNED))

    @cached_property
    def passed(self) -> Mask:
        """Commands that have just ended well, and calls without one that have just succeeded."""
        state = self.rows["state"].copy()
        plain = self.returned & (state == records.NO_EVENT)
        return np.asarray(self.settled & (state == records.COMPLETE) | plain)


class Assembler:
    def __init__(self, slots: int) -> None:
        self.unsettled = NO_ROWS
        self.lists = NO_RECORDS
        self._slots = slots
        self._lost_before = 0

    def feed(self, lost: int, chunk: Words) -> Batch:
        kinds = view(chunk, records.ANY)["kind"].copy()
        present = np.bincount(kinds, minlength=256)

        def of_kind(*wanted: int) -> Words:
            if not present[list(wanted)].any():
                return NO_RECORDS
            chosen = kinds == wanted[0]
            for kind in wanted[1:]:
                chosen |= kinds == kind
            return chunk.compress(chosen, axis=0)

        if lost:
            self.unsettled = self.unsettled.copy()
            rows_of(self.unsettled)["doubtful"] = 1
            self._lost_before = int(chunk[0, 0]) if len(chunk) else 2**62
        elif self._lost_before == 2**62 and len(chunk):
            self._lost_before = int(chunk[0, 0])
        words, begun = self._extend(of_kind(layout.BEGIN), of_kind(layout.CARRIED))
        rows = rows_of(words)
        calls = np.ascontiguousarray(rows["call"])
        ended = _apply_ends(rows, calls, view(of_kind(layout.END), records.END))
        _apply_times(rows, calls, view(of_kind(layout.TIMES), records.TIMES))
        statuses = of_kind(layout.STATUS)
        running = _apply_statuses(rows, calls, statuses)
        settled = (rows["end"] != 0) & (rows["state"] != records.PENDING)
        if len(chunk):
            self._give_up(rows, settled, int(chunk[-1, 0]))
        continued = of_kind(layout.ARGS, layout.WAITS, layout.USES, layout.ITEM, layout.OPTIONS)
        lists = np.concatenate([self.lists, continued])
        self.unsettled = words.compress(~settled, axis=0)
        self.lists = lists_of(lists, self.unsettled)
        return Batch(
            *(lost, words, rows, begun, ended, settled, lists),
            failures=view(of_kind(layout.FAILURE), records.FAILURE),
            unfinished=view(statuses.compress(running, axis=0), records.STATUS),
            scopes=view(of_kind(layout.SCOPE, layout.SCOPE_END), records.SCOPE),
            caught=of_kind(layout.CAUGHT)[:, 2],
            records=len(chunk),
        )

    def _extend(self, begins: Words, carried: Words) -> tuple[Words, Mask]:
        begins = begins.compress(begins[:, 0] == begins[:, 2], axis=0)
        old = len(self.unsettled)
        words = np.zeros((old + len(begins), ROW_WORDS), np.uint64)
        words[:old] = self.unsettled
        words[old:, :RECORD_WORDS] = begins
        begun = np.arange(len(words)) >= old
        if not len(carried):
            return words, begun
        carried = carried[np.unique(carried[:, 2], return_index=True)[1]]
        rows_of(words)["doubtful"][np.isin(words[:, 2], carried[:, 2])] = 0
        unknown = ~np.isin(carried[:, 2], words[:, 2]) & (carried[:, 2] < self._lost_before)
        found = np.zeros((int(unknown.sum()), ROW_WORDS), np.uint64)
        found[:, :RECORD_WORDS] = carried[unknown]
        words = np.concatenate([found, words])
        order = np.argsort(words[:, 2], kind="stable")
        return words[order], np.concatenate([np.zeros(len(found), bool), begun])[order]

    def _give_up(self, rows: Table, settled: Mask, newest: int) -> None:
        """A call still in doubt a lap later was not carried forward, so it has ended unseen."""
        stale = np.zeros(len(rows), bool)
        if self._lost_before and newest > self._lost_before + self._slots:
            stale = ~settled & (rows["doubtful"] != 0)
        stale[np.flatnonzero(~settled)[MAX_UNFINISHED:]] = True
        if stale.any():
            rows["doubtful"][stale] = 1
            rows["state"][stale & (rows["state"] == records.PENDING)] = records.UNKNOWN
            settled |= stale


def lists_of(lists: Words, words: Words) -> Words:
    """The continuation records that belong to these rows."""
    if not len(lists) or not len(words):
        return NO_RECORDS
    return lists.compress(np.isin(lists[:, 2], words[:, 2]), axis=0)[-4 * MAX_UNFINISHED :]


def find(calls: Words, wanted: Words) -> tuple[Indices, Mask]:
    """Where each wanted call stands among the sorted `calls`, and whether it does."""
    if not len(calls):
        return np.zeros(len(wanted), np.intp), np.zeros(len(wanted), bool)
    at = np.minimum(np.searchsorted(calls, wanted), len(calls) - 1)
    return at, calls[at] == wanted


def _apply_ends(rows: Table, calls: Words, ends: Table) -> Mask:
    ended = np.zeros(len(rows), bool)
    at, known = find(calls, ends["call"])
    is_copy = ends["time"] == 0  # of a command that was carried forward: it gives only the event
    for chosen in (known & ~is_copy, known & is_copy):
        if not chosen.any():
            continue
        chosen[chosen] = rows["end"][at[chosen]] == 0
        everything = bool(chosen.all())
        where, source = (at, ends) if everything else (at[chosen], ends.compress(chosen))
        rows["end"][where] = np.maximum(np.maximum(source["time"], rows["time"][where]), 1)
        rows["handle"][where] = source["handle"]
        rows["doubtful"][where] = 0
        if source["outcome"].any() or source["has_memory"].any():
            for name in ("outcome", "code", "has_memory", "live"):
                rows[name][where] = source[name]
        ended[where] = source["time"] != 0
    state = rows["state"]
    state[(rows["handle"] != 0) & (state == records.NO_EVENT)] = records.PENDING
    return ended


def _are_believable(queued: Words, started: Words, ended: Words) -> Mask:
    """Some drivers only count up: rusticl gives 0, 1, 2 and 3 for every command."""
    in_order = (queued <= started) & (started <= ended)
    return in_order & (ended - queued >= _SHORTEST_TRUE_NS) & (ended - started > 1)


def _apply_times(rows: Table, calls: Words, times: Table) -> None:
    if len(times):
        at, known = find(calls, times["call"])
        believable = _are_believable(times["queued"], times["started"], times["ended"])
        rows["false_times"][at[known & ~believable]] = 1
        known &= believable
        at, times = at[known], times.compress(known)
        # The device's clock has its own epoch; a command is queued as its call begins.
        rows["device_start"][at] = rows["time"][at] + (times["started"] - times["queued"])
        rows["device_end"][at] = rows["time"][at] + (times["ended"] - times["queued"])


def _apply_statuses(rows: Table, calls: Words, words: Words) -> Mask:
    """Returns which of the records say that a command is unfinished."""
    statuses = view(words, records.STATUS)
    unread = statuses["flags"] & (layout.UNREADABLE | layout.UNTRACKED) != 0
    running: Mask = (statuses["status"] > 0) & ~unread
    if not len(statuses):
        return running
    source, position = np.nonzero(statuses["count"][:, None] > _SLOT_POSITIONS)
    at, known = find(calls, statuses["calls"][source, position])
    if not known.all():
        at, source, position = at[known], source[known], position[known]
    first, rest = statuses["first_started"][source], statuses["rest_started"][source]
    rows["started"][at] = np.where(position == 0, first, rest)
    rows["doubtful"][at] = 0
    if running.any():
        final = ~running[source]
        at, source = at[final], source[final]
    state = np.where(statuses["status"] < 0, records.FAILED, records.COMPLETE)
    rows["state"][at] = np.where(unread, records.UNKNOWN, state)[source]
    for row_field, field in (
        ("status", "status"),
        ("status_flags", "flags"),
        ("seen", "time"),
        ("settled_by", "seq"),
    ):
        rows[row_field][at] = statuses[field][source]
    return running
