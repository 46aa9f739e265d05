"""Reads, once, what this host's kernel has logged since the boot."""

import errno
import os
import stat
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cltrace.driverlog.boot import current_boot_id, same_boot
from cltrace.driverlog.event import DriverEvent
from cltrace.driverlog.forms import kmsg_header
from cltrace.driverlog.line import LogLine
from cltrace.driverlog.reader import LogReader
from cltrace.driverlog.splitting import LineSplitter
from cltrace.driverlog.tracker import BurstTracker
from cltrace.driverlog.unmatched import Unmatched

KMSG = Path("/dev/kmsg")
JOURNALCTL = ("journalctl",)
# A smaller buffer makes the kernel skip a long record.
RECORD_BYTES = 8192
_MOST_RECORDS = 100_000
_MOST_READS = 10 * _MOST_RECORDS  # a driver may log faster than it can be read
_JOURNAL_SECONDS = 30


class BootLog(NamedTuple):
    events: list[DriverEvent]
    unmatched: Unmatched
    # Between these times since the boot, no line is missing.
    first_ns: int
    last_ns: int


def open_kmsg(path: Path) -> int:
    if path.is_char_device() and not is_kmsg(path):
        # Containers link it to /dev/null or the console, which would pass for a quiet log.
        raise OSError(errno.ENODEV, "it is a link to another device")
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


def is_kmsg(path: Path) -> bool:
    try:
        status = path.stat()
    except OSError:
        return False
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == os.makedev(1, 11)


def read_kmsg(path: Path) -> BootLog | None:
    """None if this user may not."""
    began_ns = time.monotonic_ns()
    try:
        records = list(_records(path))
    except OSError:
        return None
    first_ns, expected = None, None
    for sequence, kernel_ns in filter(None, map(kmsg_header, records)):
        if sequence != expected:  # the ring has overwritten those before it, if there were any
            first_ns = kernel_ns if sequence else 0
        expected = sequence + 1
    return None if first_ns is None else _log_of(_lines(records), "kmsg", first_ns, began_ns)


def _records(path: Path) -> Iterator[str]:
    splitter = LineSplitter()
    with open(open_kmsg(path), "rb", buffering=0) as file:
        for _ in range(_MOST_READS):
            with suppress(BrokenPipeError):  # an overrun, which the next sequence number shows
                if not (data := file.read(RECORD_BYTES)):
                    yield from splitter.finish()
                    return
                yield from splitter.feed(data)
    raise OSError(errno.EOVERFLOW, "it has no end")


def read_journal(journalctl: Sequence[str]) -> BootLog | None:
    """None if it shows nothing, which is also how it answers a user without permission."""
    began_ns = time.monotonic_ns()
    command = [*journalctl, "-k", "-o", "json", "--all", "--no-pager", f"--lines={_MOST_RECORDS}"]
    try:
        shown = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_JOURNAL_SECONDS,
            env={**os.environ, "SYSTEMD_COLORS": "0"},
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    # In a container or after journald's failure, the latest boot that it has may be another.
    boot_id, every = current_boot_id(), _lines(LineSplitter().feed(shown.stdout))
    lines = [line for line in every if same_boot(line.moment.boot_id, boot_id)]
    first_ns = lines[0].moment.uptime_ns if lines else None
    return None if first_ns is None else _log_of(lines, "journal", first_ns, began_ns)


def _lines(printed: Iterable[str]) -> Iterator[LogLine]:
    reader = LogReader()
    return (line for text in printed for line in reader.feed(text))


def _log_of(lines: Iterable[LogLine], source: str, first_ns: int, last_ns: int) -> BootLog:
    """Its events have the ids that an exporter gives them."""
    tracker, boot_id = BurstTracker(), current_boot_id()
    for line in lines:
        moment = line.moment._replace(boot_id=boot_id)
        tracker.add_line(line._replace(moment=moment, source=source, host=None, historic=True))
    return BootLog(tracker.take_changed(), tracker.unmatched, first_ns, last_ns)
