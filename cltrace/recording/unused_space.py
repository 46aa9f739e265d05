"""Gives back the disk space that a killed process reserved for its recording and never used."""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress

from cltrace.recording import layout
from cltrace.recording.reader import Recording

# A record can be whole before the head names it, and the next one begun.
_RECORDS_BEYOND_HEAD = 2


def give_back(recording: Recording) -> None:
    """Its writer must have gone. The file reads the same afterwards, and keeps its age.

    Nothing happens to another user's file, or on a file system that cannot make holes.
    """
    if recording.format.version != layout.VERSION:  # an older head can be far behind
        return
    flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError, ValueError), open(os.open(recording.path, flags), "r+b") as file:
        found = os.fstat(file.fileno())
        if found.st_ino != recording.inode or found.st_blocks * 512 < found.st_size / 2:
            return
        times = (found.st_atime_ns, found.st_mtime_ns)
        os.utime(file.fileno(), ns=times)  # whoever may not set the age must not change it
        try:
            with mmap.mmap(file.fileno(), 0) as mapped:
                for start, end in _unused_pages(recording):
                    mapped.madvise(mmap.MADV_REMOVE, start, end - start)
        finally:
            os.utime(file.fileno(), ns=times)


def _unused_pages(recording: Recording) -> Iterator[tuple[int, int]]:
    records = recording.refresh()[layout.HEAD] + 1 + _RECORDS_BEYOND_HEAD
    used = recording.bytes_in_use() | {"ring": records * layout.RECORD_SIZE}
    for name, (at, size) in recording.sections.items():
        start = -(-(at + used[name]) // mmap.PAGESIZE) * mmap.PAGESIZE
        end = (at + size) // mmap.PAGESIZE * mmap.PAGESIZE
        if start < end:
            yield start, end
