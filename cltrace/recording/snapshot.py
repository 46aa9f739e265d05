"""Copies a recording, finished or not, into a compact file that stands on its own."""

import struct
from typing import BinaryIO

import numpy as np

from cltrace.recording import layout
from cltrace.recording.layout import RECORD_SIZE
from cltrace.recording.reader import Recording
from cltrace.recording.records import RECORD_WORDS

_STEP = 4096 * RECORD_SIZE


def write_snapshot(recording: Recording, target: BinaryIO) -> None:
    """`target` must be seekable. Only what is in use is copied."""
    alive = recording.is_alive()
    host_pid = recording.host_pid()
    # The ring goes first: whatever its records name is then in the other sections.
    target.seek(layout.PAGE)
    places = {"ring": (layout.PAGE, _copy_ring(recording, target))}
    cells = list(recording.refresh())
    for name, size in (
        ("identity", None),
        ("counters", cells[layout.COUNTERS_USED] * layout.COUNTER.size),
        ("dictionary", cells[layout.DICTIONARY_USED]),
        ("notes", recording.note_slots() * layout.NOTE_SIZE),
    ):
        places[name] = (target.tell(), target.write(recording.section(name, 0, size)))
    if cells[layout.STATE] == layout.RUNNING:
        cells[layout.STATE] = layout.SNAPSHOT if alive else layout.DIED
    cells[layout.HOST_PID] = host_pid or 0
    header = bytearray(struct.pack(f"<{len(cells)}Q", *cells))
    layout.HEADER.pack_into(
        *(header, 0, layout.MAGIC, layout.VERSION, RECORD_SIZE, bytes.fromhex(recording.id)),
        *(number for name in layout.SECTIONS for number in places[name]),
    )
    target.seek(0)
    target.write(header.ljust(layout.PAGE, b"\0"))


def _copy_ring(recording: Recording, target: BinaryIO) -> int:
    size = recording.slots * RECORD_SIZE
    head = recording.refresh()[layout.HEAD_AT_HEARTBEAT]
    for start in range(0, size, _STEP):
        earlier, later = (
            np.frombuffer(recording.section("ring", start, min(_STEP, size - start)), np.uint64)
            .reshape(-1, RECORD_WORDS)
            for _ in range(2)
        )  # fmt: skip
        steady = np.where((earlier == later).all(axis=1)[:, None], later, np.uint64(0))
        used = np.flatnonzero(later[:, 0])
        first, count = start // RECORD_SIZE, len(later)
        if first + count > head and not later[-1, 0] and later[:, 0].max() < first + count:
            # The ring has not wrapped and ends here. A shorter one keeps every record's slot.
            kept = max(int(used[-1]) + 1 if len(used) else 0, 2 - first)
            return start + target.write(steady[:kept].tobytes())
        target.write(steady.tobytes())
    return size
