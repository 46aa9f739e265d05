"""Turns the printed lines of a log, in any mix of forms, into the kernel's own."""

import re
import time
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from cltrace.driverlog.drivers import DRIVER_WORDS
from cltrace.driverlog.endings import ENDING_WORDS
from cltrace.driverlog.entries import Entry, EntryAssembler, read_entry
from cltrace.driverlog.forms import MARGIN, Printed, shared_start, take_apart
from cltrace.driverlog.line import SECOND, LogLine, Moment
from cltrace.driverlog.other_drivers import OTHER_WORDS
from cltrace.driverlog.stamps import StampReader, seconds_ns

_TEXT_LIMIT = 2048
# Without stamps only the distance in lines can tell two bursts apart.
_UNSTAMPED_LINE_NS = SECOND // 10
# journalctl indents a record's further lines past its stamp, host and tag.
_JOURNAL_INDENT = 20

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_STRAY = "".join(chr(code) for code in range(32) if code not in (9, 27)) + "\x7f\ufeff\ufffd"
_STRAY_OR_BLANK = _STRAY + " \t"
_HEX_ESCAPE = re.compile(rb"\\x([0-9a-f]{2})")
# A quick test before the slow ones. Grouped by their first letter, the words are found faster.
_MAY_MATTER = re.compile(
    "|".join(
        f"{re.escape(first)}(?:{'|'.join(re.escape(word[1:]) for word in words)})"
        for first, words in groupby(
            sorted((*DRIVER_WORDS, *OTHER_WORDS, *ENDING_WORDS)), itemgetter(0)
        )
    )
)
# Enough to know `dmesg -t` and `journalctl -o cat` for kernel logs when no GPU speaks in them.
_KERNEL_TEXT = re.compile(
    r"Linux version \d|Kernel command line: |(?:ACPI|PM|NVRM|EXT4-fs|audit)[: ]|\[drm[\]:]"
    r"|usb \d+-\d|[\w-]{1,32} [0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d[: ]"
    r"|[\w-]{1,32} [0-9a-f]{6,16}\.[a-z][\w.,-]{0,64}: "
)


def split_message(message: LogLine) -> list[LogLine]:
    """One line for each of a record's, since some forms keep them together and some do not."""
    texts = message.text[:_TEXT_LIMIT].replace("#012", "\n").replace("#011", " ").split("\n")
    if texts[0].strip(_STRAY_OR_BLANK) == message.text:
        return [message]
    return [
        message if bare == message.text else message._replace(text=bare)
        for text in texts
        if (bare := text.strip(_STRAY_OR_BLANK))
    ]


class _Start(NamedTuple):
    text: str
    message_at: int
    line: LogLine


class LogReader:
    """It leaves out lines that are plainly about neither a GPU nor a process's end."""

    def __init__(self, written_ns: Callable[[], int] = time.time_ns) -> None:
        """`written_ns` gives the time by which the log was written, for stamps with no year."""
        self.recognised = False
        # Lines that read like a driver's, but whose form shows that a program wrote them.
        self.by_programs = 0
        self._entries = EntryAssembler()
        self._stamps = StampReader(written_ns)
        self._previous: LogLine | None = None
        # Of the last record, if a program wrote it: lines indented further are the rest of it.
        self._program_margin: int | None = None
        self._skimmed: tuple[str, int] | None = None
        # A burst's lines often share their stamp and all else before the message.
        self._last_start: _Start | None = None
        self._count = 0
        self._unstamped_ns = 0

    def feed(self, line: str) -> list[LogLine]:
        self._count += 1
        # Logs pasted from a web page or a mail come with no-break spaces.
        line = _without_colour(line).lstrip(_STRAY).replace("\xa0", " ")
        entries = self._entries.feed(line)
        if entries is not None:
            return self._read_entries(entries)
        # NULs had to stay for the export form, and in UTF-16 they hide the colour codes.
        line = _without_colour(line.replace("\0", ""))[: 2 * _TEXT_LIMIT]
        start = self._last_start
        if start and self._skimmed is None and line.startswith(start.text):
            self._previous = LogLine(_unescaped(line[start.message_at :]), *start.line[1:])
            return split_message(self._previous)
        margin = found.end() if (found := MARGIN.match(line)) else 0
        if self._may_skim() and not _MAY_MATTER.search(line):
            if self._skimmed is None or margin <= self._skimmed[1]:
                self._skimmed = line, margin
            return []
        if self._skimmed is not None:
            # This line may be the rest of that record, and so need its stamp and its writer.
            self._read_line(*self._skimmed)
            self._skimmed = None
        message = self._read_line(line, margin)
        return split_message(message) if message else []

    def finish(self) -> list[LogLine]:
        return self._read_entries(self._entries.finish())

    def _may_skim(self) -> bool:
        """Most lines need no reading, once each line is known to carry its own stamp."""
        return (
            self.recognised
            and self._previous is not None
            and self._previous.moment.estimate_ns is None
        )

    def _read_entries(self, entries: list[Entry]) -> list[LogLine]:
        messages = [message for entry in entries if (message := read_entry(entry))]
        self.recognised |= bool(messages)
        return [line for message in messages for line in split_message(message)]

    def _read_line(self, line: str, margin: int) -> LogLine | None:
        printed, self._last_start = take_apart(line, margin), None
        text = _unescaped(printed.text)
        if self._continues_program(printed, margin) or not printed.by_kernel:
            if self._program_margin is None or margin < self._program_margin:
                self._program_margin = margin
            self.recognised |= printed.is_kernel_form
            self.by_programs += bool(_MAY_MATTER.match(text) and _KERNEL_TEXT.match(text))
            return None
        self._program_margin = None
        if not self.recognised:
            self.recognised = printed.is_kernel_form or bool(_KERNEL_TEXT.match(text))
        if "stamp" in printed.parts or printed.uptime:
            self._previous = self._stamped(text, printed)
            self._note_start(line, printed, self._previous)
            return self._previous
        if self._previous:
            return self._previous._replace(text=text)
        if not line.startswith((" ", "\t")):
            self._unstamped_ns += _UNSTAMPED_LINE_NS
        moment, stamp = Moment(estimate_ns=self._unstamped_ns), f"line {self._count}"
        return LogLine(text, moment, stamp, printed.parts.get("host"), level=printed.level)

    def _note_start(self, line: str, printed: Printed, read: LogLine) -> None:
        # The kernel's own stamps never repeat, and relative ones mean another time when they do.
        is_date = read.moment.kernel_ns is None and read.moment.estimate_ns is None
        if is_date and (start := shared_start(line, printed)):
            self._last_start = _Start(start, len(line) - len(printed.text), read)

    def _continues_program(self, printed: Printed, margin: int) -> bool:
        if self._program_margin is None:
            return False
        indent = margin - self._program_margin
        # A stamped line, a little further in, is a log that was pasted below a program's line.
        return indent >= (_JOURNAL_INDENT if printed.parts else 1)

    def _stamped(self, text: str, printed: Printed) -> LogLine:
        if "stamp" in printed.parts:
            moment, stamp, unread_month = self._stamps.read(printed.parts)
        else:
            moment, stamp, unread_month = Moment(), f"line {self._count}", None
        if printed.uptime:
            moment = moment._replace(kernel_ns=seconds_ns(printed.uptime))
            stamp += printed.uptime
        host = printed.parts.get("host")
        return LogLine(text, moment, stamp, host, level=printed.level, unread_month=unread_month)


def _without_colour(line: str) -> str:
    return _COLOUR.sub("", line) if "\x1b" in line else line


def _unescaped(text: str) -> str:
    if "\\x" not in text:
        return text
    raw = _HEX_ESCAPE.sub(lambda escape: bytes([int(escape[1], 16)]), text.encode())
    return raw.decode(errors="replace")
