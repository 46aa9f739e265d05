"""A log file that grows, and that may be cut back to nothing at any time."""

import hashlib
import os
from typing import NamedTuple

from cltrace.driverlog.splitting import LineSplitter

BYTES_PER_POLL = 128 * 1024
_MARK_BYTES = 256


class FilePosition(NamedTuple):
    """A line's end, and a digest of the bytes before it: an inode survives no copy or rewrite."""

    offset: int = 0
    digest: str = hashlib.sha256().hexdigest()

    def is_in(self, descriptor: int) -> bool:
        return _digest(_bytes_before(descriptor, self.offset)) == self.digest


class GrowingFile:
    mark: FilePosition
    _offset: int
    _backlog_end: int
    _last_bytes: bytes
    _splitter: LineSplitter

    def __init__(self, descriptor: int, mark: FilePosition, backlog_end: int) -> None:
        """Goes on from `mark` if the file still has it, else from the start."""
        self.descriptor = descriptor
        self._start_at(mark if mark.is_in(descriptor) else FilePosition(), backlog_end)

    @property
    def in_backlog(self) -> bool:
        return self._offset < self._backlog_end

    def read(self) -> list[str] | None:
        """The next complete lines; None when the file has nothing more."""
        limit = self._backlog_end - self._offset if self.in_backlog else BYTES_PER_POLL
        known = len(self._last_bytes)
        data = os.pread(self.descriptor, known + min(limit, BYTES_PER_POLL), self._offset - known)
        # Comparing bytes, not sizes, also catches a file that was cut and has since regrown.
        if not data.startswith(self._last_bytes):
            self._start_at(FilePosition(), 0)
            return []
        if len(data) == known:
            self._backlog_end = 0
            return None
        lines = self._splitter.feed(data[known:])
        self._offset += len(data) - known
        self._last_bytes = data[-_MARK_BYTES:]
        unfinished = self._splitter.unfinished_bytes
        if unfinished < len(data) - known:
            finished = data[: len(data) - unfinished]
            self.mark = FilePosition(self._offset - unfinished, _digest(finished[-_MARK_BYTES:]))
        return lines

    def finish(self) -> list[str]:
        return self._splitter.finish()

    def _start_at(self, mark: FilePosition, backlog_end: int) -> None:
        self.mark, self._offset, self._backlog_end = mark, mark.offset, backlog_end
        self._last_bytes = _bytes_before(self.descriptor, mark.offset)
        self._splitter = LineSplitter()


def _bytes_before(descriptor: int, offset: int) -> bytes:
    count = min(offset, _MARK_BYTES)
    return os.pread(descriptor, count, offset - count)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
