"""What a twin notes of values that are not finite. The notes follow its report."""

import struct
from enum import IntEnum


class Note(IntEnum):
    """Each is taken once for NaN and once for Inf, by the first work-item that comes to it."""

    STORED = 0  # the operation whose value went to global memory
    SHARED = 1  # or to local memory
    MADE = 2  # any operation that made one
    UNEXPLAINED = 3  # the store of one that its work-item had not made
    MEANT = 4  # the store of one that the source spells out
    PASSED_ON = 5  # an operation that had one among its operands


KINDS = ("NaN", "Inf")
_NOTE = struct.Struct("=I4x3Q")  # the site plus one, and the work-item
NOTES_BYTES = len(Note) * len(KINDS) * _NOTE.size


def name_of(note: Note, kind: str) -> str:
    return f"{note.name} {kind}"


def notes_in(data: bytes) -> dict[str, tuple[int, list[int]]]:
    """The site and the work-item of each that was taken."""
    names = [name_of(note, kind) for note in Note for kind in KINDS]
    found = zip(names, _NOTE.iter_unpack(data), strict=True)
    return {name: (site - 1, work_item) for name, (site, *work_item) in found if site}
