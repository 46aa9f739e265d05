"""Gives back the disk space that a killed process reserved for its recording and never used.

cltrace/native/file/space.c has the recorder's side of the same rule.
"""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress

from cltrace.recording import layout
from cltrace.recording.reader import Recording

_SECTIONS = ("ring", "notes", "dictionary", "totals", "holdings", "jobs", "costs")
_NOT_WORTH_IT = 2**20


def give_back(recording: Recording) -> None:
    """Its writer must have gone. The file reads the same afterwards, and keeps its age.

    Nothing happens to another user's file, or on a file system that cannot make holes.
    """
    if recording.format.version != layout.VERSION:  # an older head can be far behind
        return
    flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError, ValueError), open(os.open(recording.path, flags), "r+b") as file:
        found = os.fstat(file.fileno())
        tails = list(_unused_tails(recording))
        used = found.st_size - sum(end - start for start, end in tails)
        allocated = found.st_blocks * 512
        keeps_unused = allocated >= _NOT_WORTH_IT and allocated > used + _NOT_WORTH_IT / 2
        if found.st_ino != recording.inode or not keeps_unused:
            return
        times = (found.st_atime_ns, found.st_mtime_ns)
        os.utime(file.fileno(), ns=times)  # whoever may not set the age must not change it
        try:
            with mmap.mmap(file.fileno(), 0) as mapped:
                for start, end in _whole_pages(tails, found.st_size):
                    mapped.madvise(mmap.MADV_REMOVE, start, end - start)
        finally:
            os.utime(file.fileno(), ns=times)


def _unused_tails(recording: Recording) -> Iterator[tuple[int, int]]:
    # Slot 0 comes last, and a kill may have come within the record after the head.
    records = recording.refresh()[layout.HEAD] + 2
    used = recording.bytes_in_use() | {"ring": records * layout.RECORD_SIZE}
    for name in _SECTIONS:
        at, size = recording.sections.get(name, (0, 0))
        yield at + min(used[name], size), at + size


def _whole_pages(tails: list[tuple[int, int]], file_size: int) -> Iterator[tuple[int, int]]:
    for start, end in tails:
        first = -(-start // mmap.PAGESIZE) * mmap.PAGESIZE
        last = end if end == file_size else end // mmap.PAGESIZE * mmap.PAGESIZE
        if first < last:
            yield first, last
