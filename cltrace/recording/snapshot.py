"""Copies a recording, finished or not, into a compact file that stands on its own."""

from typing import BinaryIO

import numpy as np

from cltrace.recording import layout
from cltrace.recording.reader import Recording

_STEP = 4096


def write_snapshot(recording: Recording, target: BinaryIO) -> None:
    """`target` must be seekable. Only what is in use is copied."""
    alive = recording.is_alive()
    host_pid = recording.host_pid()
    # The ring goes first: whatever its records name is then in the other sections.
    target.seek(layout.PAGE)
    places = {"ring": (layout.PAGE, _copy_ring(recording, target))}
    recording.refresh()
    places["totals"] = (target.tell(), target.write(recording.totals().tobytes()))
    cells, form = recording.refresh(), recording.format
    for name, size in recording.bytes_in_use().items():
        if name not in places and name in recording.sections:
            places[name] = (target.tell(), target.write(recording.section(name, 0, size)))
    words = np.array(cells, np.uint64)
    if cells[layout.STATE] == layout.RUNNING:
        words[layout.STATE] = layout.SNAPSHOT if alive else layout.DIED
    words[layout.HOST_PID] = host_pid or 0
    header = bytearray(words.tobytes().ljust(layout.PAGE, b"\0"))
    token = bytes.fromhex(recording.id)
    layout.PREAMBLE.pack_into(header, 0, layout.MAGIC, form.version, form.record_size, token)
    for index, name in enumerate(form.sections):
        at = form.sections_at + index * layout.PLACE.size
        layout.PLACE.pack_into(header, at, *places.get(name, (0, 0)))
    target.seek(0)
    target.write(header)


def _copy_ring(recording: Recording, target: BinaryIO) -> int:
    head, record_size = recording.refresh()[layout.HEAD], recording.format.record_size
    for first in range(0, recording.slots, _STEP):
        start, count = first * record_size, min(_STEP, recording.slots - first)
        earlier, later = (recording.stored_records("ring", start, count) for _ in range(2))
        steady = np.where((earlier == later).all(axis=1)[:, None], later, np.uint64(0))
        used = np.flatnonzero(later[:, 0])
        if first + count > head and not later[-1, 0] and later[:, 0].max() < first + count:
            # The ring has not wrapped and ends here. A shorter one keeps every record's slot.
            kept = max(int(used[-1]) + 1 if len(used) else 0, 2 - first)
            return start + target.write(steady[:kept].tobytes())
        target.write(steady.tobytes())
    return recording.slots * record_size
