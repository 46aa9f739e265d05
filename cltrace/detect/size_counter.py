"""Counts a process's calls by size, holding back long launches that a timeout may yet claim."""

import numpy as np

from cltrace.detect.counting import count_remainders, count_rows
from cltrace.detect.history import History
from cltrace.detect.window import JUST_BEFORE_NS, LAST_BEFORE_NS
from cltrace.detect.workload import UNSIZED, Bucket, Counts, Key
from cltrace.recording import records
from cltrace.recording.assembler import Batch
from cltrace.recording.model import UNNAMED
from cltrace.recording.records import NO_ROWS, Mask, Table, rows_of
from cltrace.recording.totals import Remainder

_LONG_SECONDS = 0.5


class SizeCounter:
    def __init__(self, history: History) -> None:
        self._history = history
        self._held_back = NO_ROWS
        self._suspected: set[int] = set()
        self.last_long_launch = 0  # the call, of those that have completed

    @property
    def holds_back(self) -> bool:
        return bool(len(self._held_back))

    def count(self, rows: Table, **masks: Mask) -> Counts:
        process = self._history.process
        return count_rows(process.identity.app, process.names, rows, **masks)

    def suspect(self, call: int) -> None:
        """This launch did not pass, even if it reads as complete."""
        self._suspected.add(call)

    def count_batch(self, batch: Batch) -> Counts:
        rows = batch.rows
        passed = batch.passed.copy()
        if self._suspected:
            passed &= ~np.isin(rows["call"], list(self._suspected))
        long = passed & (rows["api"] == records.LAUNCH)
        long &= rows["seen"] > rows["time"] + int(_LONG_SECONDS * 1e9)
        if long.any():
            long &= records.run_seconds(rows) >= _LONG_SECONDS
            self._held_back = np.concatenate([self._held_back, batch.words[long]])
            self.last_long_launch = int(rows["call"][long].max(initial=self.last_long_launch))
        masks = {"begun": batch.begun, "returned": batch.returned, "settled": batch.settled}
        counts = self.count(rows, passed=passed & ~long, **masks)
        return counts + self.count_held_back(int(rows["time"][-1]) if len(rows) else 0)

    def count_held_back(self, now: int | None) -> Counts:
        """Those that no failure can be blamed on any more; all, without `now`."""
        suspected = list(self._suspected)
        self._suspected = set()
        if not self.holds_back:
            return []
        rows = rows_of(self._held_back)
        progress = self._history.progress
        failed = np.isin(rows["call"], suspected)
        age = np.inf if now is None else now - rows["seen"].astype(np.float64)
        followed = np.array([progress.get(c, 0) for c in rows["context"].tolist()]) > rows["seen"]
        over = (age >= LAST_BEFORE_NS) | (followed & (age >= JUST_BEFORE_NS))
        self._held_back = self._held_back[~(over | failed)]
        return self.count(rows, passed=over & ~failed)

    def count_totals(self, remainders: list[Remainder], false_times: int) -> Counts:
        process = self._history.process
        counts = count_remainders(process.identity.app, process.names, remainders)
        if false_times:
            key = Key(process.identity.app, UNNAMED, False, UNNAMED, UNSIZED, 0)
            counts.append((key, Bucket(false_times=false_times)))
        return counts
