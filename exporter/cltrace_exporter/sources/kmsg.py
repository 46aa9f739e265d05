"""/dev/kmsg, the kernel's own ring of messages."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cltrace.driverlog.forms import kmsg_header
from cltrace.driverlog.line import LogLine
from cltrace.driverlog.reader import LogReader
from cltrace.driverlog.splitting import LineSplitter
from cltrace.driverlog.this_boot import RECORD_BYTES, open_kmsg
from cltrace_exporter.sources.base import Clock
from cltrace_exporter.sources.kernel_place import KernelPlace

_READS_PER_POLL = 1000

Read = Callable[[int, int], bytes]


class Kmsg:
    """One opening of the device. It raises OSError when it cannot be opened or read."""

    def __init__(self, path: Path, place: KernelPlace, clock: Clock, read: Read = os.read) -> None:
        self.lines_lost = 0
        self.caught_up = False
        self._place, self._clock, self._read = place, clock, read
        self._historic = place.in_history
        self._splitter, self._reader = LineSplitter(), LogReader()
        self._opened_ns = clock.monotonic_ns()
        self._in_old_lines = True
        self._first_live: int | None = None
        self._descriptor = open_kmsg(path)
        # A second reader, placed at the end, finds the first record that is not backlog.
        self._edge: int | None = None
        try:
            self._edge = open_kmsg(path)
            os.lseek(self._edge, 0, os.SEEK_END)
        except OSError:
            self.close()
            raise

    def read(self) -> list[LogLine]:
        records, at_end = self._read_records()
        if records and self._edge is not None:
            self._find_first_live(self._edge)
        lines = [line for record in records for line in self._take(record)]
        if at_end:
            self.caught_up, self._place.in_history = True, False
            if self._place.covered_since_ns is None:
                self._place.covered_since_ns = self._opened_ns
        return lines

    def close(self) -> None:
        os.close(self._descriptor)
        self._close_edge()

    def _read_records(self) -> tuple[list[str], bool]:
        records: list[str] = []
        for _ in range(_READS_PER_POLL):
            try:
                data = self._read(self._descriptor, RECORD_BYTES)
            except BlockingIOError:
                data = b""
            except BrokenPipeError:
                # An overrun: the next sequence number tells how many records went.
                continue
            if not data:
                return records, True
            records += self._splitter.feed(data)
        return records, False

    def _find_first_live(self, edge: int) -> None:
        with suppress(BlockingIOError, BrokenPipeError):
            if header := kmsg_header(os.read(edge, RECORD_BYTES).decode(errors="replace")):
                self._first_live = header[0]
                self._close_edge()

    def _close_edge(self) -> None:
        if self._edge is not None:
            os.close(self._edge)
            self._edge = None

    def _take(self, record: str) -> list[LogLine]:
        header = kmsg_header(record)
        if header is None or self._was_read(*header):
            return []
        sequence, kernel_ns = header
        live = self.caught_up or (self._first_live is not None and sequence >= self._first_live)
        self._advance(sequence, kernel_ns, live)
        lines = [line._replace(source="kmsg") for line in self._reader.feed(record)]
        if live:
            return [self._clock.stamp(line) for line in lines]
        return [
            line._replace(
                moment=line.moment._replace(boot_id=self._clock.boot_id), historic=self._historic
            )
            for line in lines
        ]

    def _was_read(self, sequence: int, kernel_ns: int) -> bool:
        place = self._place
        if place.sequence is not None:
            self._in_old_lines &= sequence <= place.sequence
        else:
            self._in_old_lines &= place.kernel_ns is not None and kernel_ns <= place.kernel_ns
        return self._in_old_lines

    def _advance(self, sequence: int, kernel_ns: int, live: bool) -> None:
        place = self._place
        missed = 0 if place.sequence is None else max(0, sequence - place.sequence - 1)
        self.lines_lost += missed
        if missed and live:
            place.covered_since_ns = self._clock.monotonic_ns()
        elif missed or place.covered_since_ns is None:
            place.covered_since_ns = min(kernel_ns, self._opened_ns)
        place.sequence, place.kernel_ns, place.journal_cursor = sequence, kernel_ns, None
