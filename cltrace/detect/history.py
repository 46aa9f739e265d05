"""A process's recent and unfinished calls, and its contexts' progress, across batches."""

import numpy as np

from cltrace.detect.window import CALLS_KEPT, CallWindow
from cltrace.recording import layout, records
from cltrace.recording.assembler import Batch, lists_of
from cltrace.recording.calls import Call, CallMaker
from cltrace.recording.model import Process
from cltrace.recording.records import NO_RECORDS, NO_ROWS, Mask, Table, Words, rows_of

_TROUBLED_KEPT = 1024
_UNTRACKED_KEPT = 8
_MAX_CONTEXTS = 4096


class History:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.progress: dict[int, int] = {}  # context -> when a command last ended there
        self.last_good_launch: dict[int, int] = {}  # context -> the newest launch to complete
        self._records_lost = 0
        self._settled = NO_ROWS
        self._unsettled = NO_ROWS
        self._lists = NO_RECORDS
        self._batch: Batch | None = None
        self._all: Words | None = None

    @property
    def unsettled(self) -> Table:
        return rows_of(self._unsettled)

    @property
    def last_sign_of_life(self) -> int:
        return max(self.process.cells[layout.HEARTBEAT], int(self.unsettled["time"].max(initial=0)))

    def open_batch(self, batch: Batch) -> None:
        self._batch = batch
        self._all = None
        self._records_lost += batch.lost

    def close_batch(self, batch: Batch) -> None:
        self._batch = self._all = None
        rows = batch.rows
        complete = batch.settled & (rows["state"] == records.COMPLETE)
        self._note_progress(rows, batch.settled & (rows["seen"] != 0), complete)
        self._remember(batch)

    def window(self, seq: int, time: int) -> CallWindow:
        batch = self._batch
        if self._all is None:
            words = np.concatenate([self._settled, batch.words if batch else self._unsettled])
            self._all = words[np.unique(words[:, 2], return_index=True)[1]]
        lists = np.concatenate([self._lists, batch.lists]) if batch else self._lists
        return CallWindow(self.process, self._all, lists, seq, time, self._records_lost)

    def calls(self, batch: Batch, numbers: Words) -> list[Call]:
        """Those of them that the batch holds."""
        words = batch.words.compress(np.isin(batch.rows["call"], numbers), axis=0)
        lists = np.concatenate([lists_of(each, words) for each in (self._lists, batch.lists)])
        return CallMaker(self.process.identity.pid, self.process.names).make(words, lists)

    def _note_progress(self, rows: Table, ended: Mask, complete: Mask) -> None:
        launches = complete & (rows["api"] == records.LAUNCH)
        for table, chosen, column in (
            (self.progress, ended, "seen"),
            (self.last_good_launch, launches, "call"),
        ):
            contexts = rows["context"][chosen]
            values = rows[column][chosen]
            if len(contexts) and (contexts == contexts[0]).all():
                pairs = [(int(contexts[0]), int(values.max()))]
            else:
                pairs = list(zip(contexts.tolist(), values.tolist(), strict=True))
            for context, value in pairs:
                table[context] = max(value, table.pop(context, 0))
            for context in list(table)[:-_MAX_CONTEXTS] if len(table) > _MAX_CONTEXTS else ():
                del table[context]

    def _remember(self, batch: Batch) -> None:
        state = batch.rows["state"]
        troubled = batch.settled & (state >= records.FAILED)
        at = np.flatnonzero(batch.settled)[-CALLS_KEPT:]
        if troubled.any():
            untracked = np.flatnonzero(batch.rows["status_flags"] & layout.UNTRACKED)
            troubled[untracked[_UNTRACKED_KEPT:]] = False
            at = np.union1d(at, np.flatnonzero(troubled)[:_TROUBLED_KEPT])
        history = np.concatenate([self._settled, batch.words.take(at, axis=0)])
        keep = np.zeros(len(history), bool)
        keep[np.flatnonzero(rows_of(history)["state"] >= records.FAILED)[-2 * _TROUBLED_KEPT :]] = (
            True
        )
        keep[-CALLS_KEPT:] = True
        self._settled = history.compress(keep, axis=0)
        self._unsettled = batch.words.compress(~batch.settled, axis=0)
        if len(batch.lists) or len(self._lists):
            lists = np.concatenate([self._lists, batch.lists])
            lists = lists_of(lists, np.concatenate([self._settled, self._unsettled]))
            self._lists = lists[np.unique(lists[:, 0], return_index=True)[1]]

    def row(self, call: int) -> Table:
        """The row of a call that the current batch no longer holds; empty if it is forgotten."""
        return rows_of(self._settled[self._settled[:, 2] == call][-1:])
