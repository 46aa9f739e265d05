"""This host's kernel log: /dev/kmsg, or the journal where that is not allowed."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cltrace.driverlog.line import SECOND, LogLine
from cltrace_exporter.sources.base import Clock, Problem
from cltrace_exporter.sources.journal import Journal
from cltrace_exporter.sources.kernel_place import KernelPlace
from cltrace_exporter.sources.kmsg import Kmsg

RETRY_NS = 10 * SECOND
ACCESS_REMEDY = (
    "give the exporter CAP_SYSLOG (systemd: AmbientCapabilities=CAP_SYSLOG; a container also needs "
    "--device /dev/kmsg), add its user to the systemd-journal group, or pass --kernel-log FILE"
)


class SystemLog:
    def __init__(
        self, kmsg_path: Path, journalctl: Sequence[str], place: KernelPlace, clock: Clock
    ) -> None:
        """An empty `journalctl` command turns the fallback off."""
        self.lines_lost = 0
        self._kmsg_path, self._journalctl = kmsg_path, journalctl
        self._place, self._clock = place, clock
        self._kmsg: Kmsg | None = None
        self._journal: Journal | None = None
        self._kmsg_trouble = ""
        self._journal_trouble: str | None = None
        self._retry_ns = 0
        self._connect()

    @property
    def readable(self) -> bool:
        return self._kmsg is not None or (self._journal is not None and self._journal.readable)

    @property
    def uses_journal(self) -> bool:
        return self._journal is not None

    @property
    def problem(self) -> Problem | None:
        if self.readable or (self._journalctl and self._journal_trouble is None):
            return None
        finding = ", and ".join(filter(None, (self._kmsg_trouble, self._journal_trouble)))
        return Problem(finding, ACCESS_REMEDY)

    @property
    def covered_since_ns(self) -> int | None:
        source = self._kmsg or self._journal
        return (
            self._place.covered_since_ns if self.readable and source and source.caught_up else None
        )

    def read(self) -> list[LogLine]:
        if not self.readable and self._clock.monotonic_ns() >= self._retry_ns:
            self._connect()
        if self._kmsg:
            return self._read_kmsg(self._kmsg)
        return self._read_journal(self._journal) if self._journal else []

    def place(self) -> dict[str, Any]:
        return asdict(self._place)

    def close(self) -> None:
        for source in (self._kmsg, self._journal):
            if source:
                source.close()
        self._kmsg = self._journal = None

    def _connect(self) -> None:
        self._retry_ns = self._clock.monotonic_ns() + RETRY_NS
        try:
            kmsg = Kmsg(self._kmsg_path, self._place, self._clock)
        except OSError as error:
            self._fall_back(error)
        else:
            self.close()
            self._kmsg = kmsg

    def _fall_back(self, error: OSError) -> None:
        self._kmsg_trouble = f"{self._kmsg_path} cannot be read ({error.strerror})"
        if self._journalctl and self._journal is None:
            try:
                self._journal = Journal(self._journalctl, self._place, self._clock)
            except OSError as failure:
                self._journal_trouble = f"journalctl cannot be run ({failure.strerror})"

    def _read_kmsg(self, kmsg: Kmsg) -> list[LogLine]:
        lost_before = kmsg.lines_lost
        try:
            lines = kmsg.read()
        except OSError as error:
            kmsg.close()
            self._kmsg = None
            self._fall_back(error)
            return []
        self.lines_lost += kmsg.lines_lost - lost_before
        return lines

    def _read_journal(self, journal: Journal) -> list[LogLine]:
        lines = journal.read()
        if journal.readable or journal.trouble:
            self._journal_trouble = journal.trouble
        if journal.spent:
            self.close()
        return lines
