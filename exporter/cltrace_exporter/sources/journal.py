"""The kernel's messages as the systemd journal has them, through `journalctl`."""

import fcntl
import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

from cltrace.driverlog.entries import Entry, parse_entry, read_entry
from cltrace.driverlog.line import SECOND, LogLine
from cltrace.driverlog.reader import split_message
from cltrace.driverlog.splitting import LineSplitter
from cltrace.text import printable
from cltrace_exporter.sources.base import Clock, saved_value
from cltrace_exporter.sources.kernel_place import KernelPlace

_FOLLOW = ("-k", "-f", "-o", "json", "--all", "--no-tail")
_BYTES_PER_POLL = 1024 * 1024
_PATIENCE_NS = 3 * SECOND
_COMPLAINT_BYTES = 4096
_REFUSALS = ("not seeing messages", "insufficient permissions")


class Journal:
    """One run of journalctl. It raises OSError when that cannot be started.

    Without permission journalctl just stays silent. So it is asked for at least one old entry,
    and is not `readable` until an entry has come.
    """

    def __init__(self, command: Sequence[str], place: KernelPlace, clock: Clock) -> None:
        self.readable = False
        self.caught_up = False
        self.trouble: str | None = None
        # Another run might do better than this one.
        self.spent = False
        self._place, self._clock = place, clock
        self._historic = place.in_history
        self._splitter = LineSplitter()
        self._opened_ns = clock.monotonic_ns()
        self._in_old_lines = True
        self._complaint = b""
        resume = [f"--cursor={place.journal_cursor}"] if place.journal_cursor else []
        self._process = subprocess.Popen(
            [*command, *_FOLLOW, *resume],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "LC_ALL": "C", "SYSTEMD_COLORS": "0"},
        )
        assert self._process.stdout
        assert self._process.stderr
        self._output, self._errors = self._process.stdout, self._process.stderr
        for pipe in (self._output, self._errors):
            os.set_blocking(pipe.fileno(), False)
        with suppress(OSError):
            # One pipeful is read per poll, and a long backlog should not take minutes.
            fcntl.fcntl(self._output, fcntl.F_SETPIPE_SZ, _BYTES_PER_POLL)

    def read(self) -> list[LogLine]:
        status = self._process.poll()
        data = _available(self._output, _BYTES_PER_POLL)
        errors = _available(self._errors, _COMPLAINT_BYTES)
        self._complaint = (self._complaint + errors)[-_COMPLAINT_BYTES:]
        entries = [entry for text in self._splitter.feed(data) for entry in parse_entry(text)]
        lines = [line for entry in entries for line in self._take(entry)]
        if not data:
            self._judge_silence(status)
        return lines

    def close(self) -> None:
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.2)
        self._output.close()
        self._errors.close()

    def _judge_silence(self, status: int | None) -> None:
        complaint = self._complaint.decode(errors="replace").strip()
        said = printable(complaint.splitlines()[-1][:200]) if complaint else ""
        refused = not self.readable and any(words in complaint for words in _REFUSALS)
        if status is not None:
            if not self.readable and "cursor" in complaint:
                self._place.journal_cursor = None
            self.readable, self.spent = False, True
            self.trouble = f"journalctl ended with status {status}" + (f" ({said})" if said else "")
        elif self.readable:
            self._note_caught_up()
        elif self._clock.monotonic_ns() - self._opened_ns >= _PATIENCE_NS:
            # With no complaint it runs on: the journal may just have dropped its older entries.
            self.spent = bool(complaint)
            self.trouble = "journalctl shows no kernel messages" + (f" ({said})" if said else "")
        if refused and self.trouble:
            self.trouble = "journalctl has no permission to see kernel messages"

    def _note_caught_up(self) -> None:
        self.caught_up, self._place.in_history = True, False
        if self._place.covered_since_ns is None:
            self._place.covered_since_ns = self._opened_ns

    def _take(self, entry: Entry) -> list[LogLine]:
        if entry.get("_TRANSPORT") != "kernel":
            return []
        self.readable, self.trouble, self.spent = True, None, False
        place, cursor = self._place, saved_value(entry, "__CURSOR", str)
        message = read_entry(entry)
        if message is None:
            return []
        kernel_ns, received_ns = message.moment.kernel_ns, message.moment.received_ns
        if self._was_read(cursor, kernel_ns):
            return []
        if place.covered_since_ns is None:
            place.covered_since_ns = min(received_ns or self._opened_ns, self._opened_ns)
        place.sequence, place.kernel_ns, place.journal_cursor = None, kernel_ns, cursor
        message = message._replace(source="journal", host=None)
        if received_ns is not None and received_ns < self._opened_ns:
            return split_message(message._replace(historic=self._historic))
        self._note_caught_up()
        return split_message(self._clock.stamp(message))

    def _was_read(self, cursor: str | None, kernel_ns: int | None) -> bool:
        place = self._place
        if cursor is not None and cursor == place.journal_cursor:
            self._in_old_lines = False
            return True
        self._in_old_lines &= (
            kernel_ns is not None and place.kernel_ns is not None and kernel_ns <= place.kernel_ns
        )
        return self._in_old_lines


def _available(pipe: IO[bytes], limit: int) -> bytes:
    try:
        return os.read(pipe.fileno(), limit)
    except BlockingIOError:
        return b""
