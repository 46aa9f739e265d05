"""The file or FIFO that `--kernel-log` names, followed by name through rotation."""

import errno
import glob
import os
import stat
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from cltrace.driverlog.line import LogLine
from cltrace.driverlog.reader import LogReader
from cltrace_exporter.sources.base import Clock, Problem, saved_value
from cltrace_exporter.sources.fifo import Fifo
from cltrace_exporter.sources.file import FilePosition, GrowingFile

_ROTATED_COPY_LIMIT = 64


class FollowedLog:
    lines_lost = 0
    has_more = False

    def __init__(
        self, path: Path, place: dict[str, Any] | None, same_boot: bool, clock: Clock
    ) -> None:
        self.problem: Problem | None = None
        self._path, self._clock = path, clock
        self._reader = LogReader(clock.wall_ns)
        self._feed: GrowingFile | Fifo | None = None
        place = place or {}
        self._mark = _saved_mark(place)
        self._in_history = place.get("in_history") is not False
        # What a pipe carried while nobody listened is gone, so only a file's cover lasts.
        resumes = same_boot and self._mark.offset > 0
        self._covered_ns = saved_value(place, "covered_since_ns", int) if resumes else None
        # How much each file held before we could read it; None until we can.
        self._backlog_ends: dict[int, int] | None = None
        self._try_to_open()

    @property
    def readable(self) -> bool:
        return self.problem is None

    @property
    def covered_since_ns(self) -> int | None:
        caught_up = self.readable and self._feed is not None and not self._feed.in_backlog
        return self._covered_ns if caught_up else None

    def read(self) -> list[LogLine]:
        self.has_more = False
        if self._feed is None:
            self._try_to_open()
        if self._feed is None:
            return []
        try:
            return self._read(self._feed)
        except OSError as error:
            self.close()
            self._give_up(error)
            return []

    def place(self) -> dict[str, Any]:
        return {
            **self._mark._asdict(),
            "in_history": self._in_history,
            "covered_since_ns": self._covered_ns,
        }

    def close(self) -> None:
        if self._feed:
            os.close(self._feed.descriptor)
            self._feed = None

    def _read(self, feed: GrowingFile | Fifo) -> list[LogLine]:
        # Asked before reading, so that the old file's last lines are not missed.
        replaced = self._is_replaced(feed)
        backlog, start = feed.in_backlog, feed.mark
        printed = feed.read()
        self._mark = feed.mark
        at_end = printed is None
        self.has_more = not at_end
        if printed is None:
            printed = feed.finish() if replaced else []
        lines = [line for text in printed for line in self._reader.feed(text)]
        if at_end:
            lines += self._reader.finish()
        historic = self._in_history
        self._in_history &= feed.in_backlog
        if at_end and replaced:
            self.close()
            self._mark = FilePosition()
            self._try_to_open()
        # A file can repeat a line, stamp and all, and each time must get its own id.
        if backlog:
            return [
                line._replace(stamp=f"{line.stamp} {start.digest}", historic=historic)
                for line in lines
            ]
        arrival = f"{self._clock.monotonic_ns()} {start.offset}"
        return [self._clock.stamp(line._replace(stamp=f"{line.stamp} {arrival}")) for line in lines]

    def _is_replaced(self, feed: GrowingFile | Fifo) -> bool:
        try:
            named = self._path.stat()
        except OSError as error:
            # The open file stays: its writer may not have noticed the rotation yet.
            self.problem = self._problem_of(error)
            return False
        self.problem = None
        if os.path.samestat(named, os.fstat(feed.descriptor)):
            return False
        # A logger goes on writing to the old file until it is told of the new one.
        return named.st_size > 0 or not stat.S_ISREG(named.st_mode) or isinstance(feed, Fifo)

    def _try_to_open(self) -> None:
        try:
            self._feed = self._open()
        except OSError as error:
            self._give_up(error)
            return
        self.problem = None
        self._in_history &= self._feed.in_backlog
        if self._covered_ns is None:
            self._covered_ns = self._clock.monotonic_ns()

    def _open(self) -> GrowingFile | Fifo:
        mode = self._path.stat().st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
            raise OSError(errno.EINVAL, "it is neither a file nor a FIFO")
        descriptor = _open_for_reading(self._path)
        try:
            status = os.fstat(descriptor)
            if self._backlog_ends is None:
                self._backlog_ends = {status.st_ino: status.st_size}
            if stat.S_ISFIFO(status.st_mode):
                return Fifo(descriptor)
            if self._mark.is_in(descriptor):
                return GrowingFile(descriptor, self._mark, self._backlog_ends.pop(status.st_ino, 0))
            rotated = self._rotated_copy()
            if rotated is None:
                self._covered_ns = None
                return GrowingFile(
                    descriptor, FilePosition(), self._backlog_ends.pop(status.st_ino, 0)
                )
        except OSError:
            os.close(descriptor)
            raise
        os.close(descriptor)
        return rotated

    def _rotated_copy(self) -> GrowingFile | None:
        """The file that we were reading, if it was rotated to a name such as kern.log.1."""
        copies = self._path.parent.glob(f"{glob.escape(self._path.name)}?*")
        for copy in islice(copies, _ROTATED_COPY_LIMIT):
            with suppress(OSError):
                if copy.is_file():
                    with copy.open("rb") as file:
                        if self._mark.is_in(file.fileno()):
                            size = os.fstat(file.fileno()).st_size
                            return GrowingFile(os.dup(file.fileno()), self._mark, size)
        return None

    def _give_up(self, error: OSError) -> None:
        self.problem, self._covered_ns = self._problem_of(error), None
        if isinstance(error, FileNotFoundError) and self._backlog_ends is None:
            # Whatever a file made from now on holds is new.
            self._backlog_ends, self._in_history = {}, False

    def _problem_of(self, error: OSError) -> Problem:
        if isinstance(error, PermissionError):
            remedy = "let the exporter's user read it (on Debian, the adm group reads /var/log)"
        else:
            remedy = (
                "check the path given to --kernel-log; it is followed as soon as it can be read"
            )
        return Problem(f"{self._path} cannot be read ({error.strerror})", remedy)


def _saved_mark(place: dict[str, Any]) -> FilePosition:
    offset, digest = saved_value(place, "offset", int), saved_value(place, "digest", str)
    return (
        FilePosition(offset, digest) if offset and digest and 0 < offset < 2**62 else FilePosition()
    )


def _open_for_reading(path: Path) -> int:
    # Without O_NONBLOCK, opening a FIFO would wait for a writer.
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)
