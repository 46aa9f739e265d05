"""Reads a whole recording from its start, with flat memory."""

from collections.abc import Iterator

import numpy as np

from cltrace.recording import layout
from cltrace.recording.assembler import Assembler, Batch, lists_of
from cltrace.recording.calls import Call, CallMaker
from cltrace.recording.reader import Recording
from cltrace.recording.records import NO_RECORDS, NO_ROWS, Words
from cltrace.recording.ring import RingCursor

_MAX_HELD_BACK = 65536


class Stream:
    """Batches of one recording, from a position on."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.cursor = RingCursor(recording)
        self.assembler = Assembler(recording.slots)
        self.lost = 0

    def skip_to(self, seq: int) -> None:
        """Before the first read. An earlier call is then seen only if it was carried forward."""
        if seq > self.cursor.next_seq:
            self.assembler.feed(seq - self.cursor.next_seq, NO_RECORDS)
            self.cursor.next_seq = seq

    def read(self, until: int | None = None) -> Batch | None:
        chunk = self.cursor.read(until)
        if chunk is None:
            return None
        self.recording.refresh()  # names are written before the records that use them
        self.lost += chunk.lost
        return self.assembler.feed(*chunk)

    def to_the_present(self) -> Iterator[Batch]:
        """Stops even if the writer never does."""
        head = self.recording.refresh()[layout.HEAD]
        until = head + self.recording.slots if self.recording.is_alive() else None
        read, to_read = 0, max(min(head, self.recording.slots), 1)
        while (batch := self.read(until)) is not None:
            read += batch.records
            self.recording.on_progress(min(read / to_read, 0.99))
            yield batch


def rows_in_order(stream: Stream) -> Iterator[tuple[Words, Words]]:
    """Each call's final row once, with its continuation records, in the order of beginning.

    A call that stays unfinished while very many others end comes late rather than hold them up.
    """
    held, lists = NO_ROWS, NO_RECORDS
    for batch in stream.to_the_present():
        settled = batch.words.compress(batch.settled, axis=0)
        held = _sorted(np.concatenate([held, settled])) if len(held) else settled
        lists = np.concatenate([lists, lists_of(batch.lists, settled)])
        waiting = stream.assembler.unsettled[:1, 2]
        ready = int(np.searchsorted(held[:, 2], waiting[0])) if len(waiting) else len(held)
        ready = len(held) if len(held) > _MAX_HELD_BACK else ready
        if ready:
            yield held[:ready], lists_of(lists, held[:ready])
            held = held[ready:]
            lists = lists_of(lists, held)
    rest = _sorted(np.concatenate([held, stream.assembler.unsettled]))
    if len(rest):
        yield rest, np.concatenate([lists, stream.assembler.lists])


def _sorted(words: Words) -> Words:
    return words.take(np.argsort(words[:, 2], kind="stable"), axis=0)


def calls_in_order(stream: Stream) -> Iterator[Call]:
    maker = CallMaker(stream.recording.identity.pid, stream.recording.names)
    for words, lists in rows_in_order(stream):
        for start in range(0, len(words), 4096):
            part = words[start : start + 4096]
            yield from maker.make(part, lists_of(lists, part))
