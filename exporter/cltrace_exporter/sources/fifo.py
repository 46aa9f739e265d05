"""A named pipe, whose writers come and go."""

import os

from cltrace.driverlog.splitting import LineSplitter
from cltrace_exporter.sources.file import BYTES_PER_POLL, FilePosition


class Fifo:
    # A pipe keeps nothing, so it has no backlog and no place to come back to.
    in_backlog = False
    mark = FilePosition()

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._splitter = LineSplitter()

    def read(self) -> list[str] | None:
        """The next complete lines; None when the pipe has nothing more."""
        try:
            data = os.read(self.descriptor, BYTES_PER_POLL)
        except BlockingIOError:
            return None
        # No bytes means no writer, and its last line may lack an end. The next one can just open.
        return self._splitter.feed(data) if data else self.finish() or None

    def finish(self) -> list[str]:
        return self._splitter.finish()
