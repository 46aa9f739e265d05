"""The forms in which kernel logs are printed, and a reader that takes any mix of them."""

import re
import time
from collections.abc import Callable
from typing import NamedTuple

from cltrace.driverlog import stamps
from cltrace.driverlog.drivers import MENTIONS_GPU
from cltrace.driverlog.entries import Entry, EntryAssembler, read_entry
from cltrace.driverlog.line import SECOND, LogLine, Moment

_TEXT_LIMIT = 2048
_MINUTE = 60 * SECOND
# Without stamps only the distance in lines can tell two bursts apart.
_UNSTAMPED_LINE_NS = SECOND // 10

_SECONDS = r"\d{1,9}\.\d{1,9}"
_TIME = r"(?P<time>\d\d:\d\d:\d\d(?:[.,]\d{1,9})?)"
_DATE = r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)"
_ZONE = r"(?P<zone>Z|[+-]\d\d:?\d\d)"
_NAMED_DAY = r"(?P<month>[^\s\d\[]{2,10}|\d\d?[^\s\d]) {0,2}(?P<day>\d\d?)"
_DELTA = rf"< *{_SECONDS}>"
_KERNEL_TAG = r"(?:(?P<host>[\w.-]{1,255}) )?(?:kern\.\w{1,8} )?kernel(?:\[\d\])?:"
_TAG = rf"(?:{_KERNEL_TAG}|(?P<program>(?:\S{{1,255}} ){{0,2}}?[^\s:]{{1,255}}):(?= |$))"


class Form(NamedTuple):
    name: str
    prefix: re.Pattern[str]


def _form(name: str, stamp: str, after: str = "") -> Form:
    return Form(name, re.compile(f"(?P<stamp>{stamp}){after} ?"))


# The first that matches wins. The groups' names say how a stamp is read.
FORMS = (
    Form(
        "kmsg",
        re.compile(
            r"(?P<priority>\d{1,4}),(?P<sequence>\d{1,19}),"
            r"(?P<stamp>(?P<microseconds>\d{1,15}))(?:,[^;]{0,200})?;"
        ),
    ),
    _form("short-monotonic", rf"\[ *(?P<uptime>{_SECONDS})\]", f" {_KERNEL_TAG}"),
    _form("dmesg", rf"\[ *(?P<uptime>{_SECONDS})(?: {_DELTA})?\]"),
    _form("dmesg -T", rf"\[\S{{1,10}} +{_NAMED_DAY} {_TIME} (?P<year>\d{{4}})(?: {_DELTA})?\]"),
    _form("dmesg -H, a new minute", rf"\[ ?{_NAMED_DAY} (?P<minute>\d\d:\d\d)\]"),
    _form("dmesg -H or delta", rf"\[(?: *\+|< *)(?P<delta>{_SECONDS})>?\]"),
    _form("dmesg iso", rf"{_DATE}T(?P<time>\d\d:\d\d:\d\d,\d{{6}}){_ZONE}"),
    _form("RFC 5424", rf"1 {_DATE}T{_TIME}{_ZONE}", r" (?P<host>\S{1,255}) kernel - - -"),
    _form("short-iso, rsyslog", rf"{_DATE}[T ]{_TIME}{_ZONE}?", f" {_TAG}"),
    _form("short-full", rf"\S{{1,10}} {_DATE} {_TIME} (?P<zone>\S{{1,6}})", f" {_TAG}"),
    _form("short, syslog", rf" ?{_NAMED_DAY} {_TIME}", f" {_TAG}"),
    _form("short-unix", r"(?P<epoch>[1-8]\d{8,9}\.\d{1,9})", f" {_TAG}"),
)

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_STRAY = "".join(chr(code) for code in range(32) if code not in (9, 27)) + "\x7f\ufeff\ufffd"
# `dmesg -r` and `dmesg -x` put these before the stamp.
_LEVEL = re.compile(r"<(?P<priority>\d{1,4})>|(?P<facility>[a-z0-9]{3,8}) *:[a-z]{3,6} *: ")
_GREP_PREFIX = re.compile(r"(?:[\w./-]{1,255}:)??(?:\d{1,9}:)?(?=[\[<]|\d{4}-|[A-Z][a-z]{2} )")
_ANY_KERNEL_TAG = re.compile(r".{0,120}?\bkernel: ")
# What syslog keeps of the kernel's own prefix, then the caller id.
_INNER_PREFIX = re.compile(
    r"(?:message repeated \d+ times: \[ )?"
    rf"(?: ?\[ *(?P<uptime>{_SECONDS})\] ?)?(?:\[ *[TC]\d{{1,10}}\] ?)?"
)
_HEX_ESCAPE = re.compile(rb"\\x([0-9a-f]{2})")
# Enough to know `dmesg -t` and `journalctl -o cat` for kernel logs when no GPU speaks in them.
_KERNEL_TEXT = re.compile(
    r"Linux version \d|Kernel command line: |(?:ACPI|PM|NVRM|EXT4-fs|audit)[: ]|\[drm[\]:]"
    r"|usb \d+-\d|[\w-]{1,32} [0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d[: ]"
)


def kmsg_header(line: str) -> tuple[int, int] | None:
    """The sequence number and the kernel's stamp, in nanoseconds, of a /dev/kmsg record."""
    match = FORMS[0].prefix.match(line)
    return (int(match["sequence"]), int(match["microseconds"]) * 1000) if match else None


def split_message(message: LogLine) -> list[LogLine]:
    """One line for each of a record's, since some forms keep them together and some do not."""
    texts = message.text[:_TEXT_LIMIT].replace("#012", "\n").replace("#011", " ").split("\n")
    return [message._replace(text=bare) for text in texts if (bare := text.strip(_STRAY + " \t"))]


class LogReader:
    """Turns printed lines into the kernel's own, less those that are plainly not about a GPU."""

    def __init__(self, written_ns: Callable[[], int] = time.time_ns) -> None:
        """`written_ns` gives the time by which the log was written, for stamps with no year."""
        self.recognised = False
        self._written_ns = written_ns
        self._entries = EntryAssembler()
        self._previous: LogLine | None = None
        self._previous_is_kernel = True
        self._skimmed: str | None = None
        self._count = 0
        self._estimate_ns = 0
        self._minute_ns: int | None = None
        self._since_minute_ns = 0

    def feed(self, line: str) -> list[LogLine]:
        self._count += 1
        # Logs pasted from a web page or a mail come with no-break spaces.
        line = _COLOUR.sub("", line).lstrip(_STRAY).replace("\xa0", " ")
        entries = self._entries.feed(line)
        if entries is not None:
            return self._read_entries(entries)
        # NULs had to stay for the export form, and in UTF-16 they hide the colour codes.
        line = _COLOUR.sub("", line.replace("\0", ""))[: 2 * _TEXT_LIMIT]
        indented = line.startswith((" ", "\t"))
        if self._may_skim() and not MENTIONS_GPU.search(line):
            self._skimmed = self._skimmed if indented else line
            return []
        if self._skimmed is not None:
            # This line may be the rest of that record, and so need its stamp and its writer.
            self._read_line(self._skimmed)
            self._skimmed = None
        message = self._read_line(line)
        return split_message(message) if message else []

    def finish(self) -> list[LogLine]:
        return self._read_entries(self._entries.finish())

    def _may_skim(self) -> bool:
        """Most lines need no reading, once each line is known to carry its own stamp."""
        return self._previous is not None and self._previous.moment.estimate_ns is None

    def _read_entries(self, entries: list[Entry]) -> list[LogLine]:
        messages = [message for entry in entries if (message := read_entry(entry))]
        self.recognised |= bool(messages)
        return [line for message in messages for line in split_message(message)]

    def _read_line(self, line: str) -> LogLine | None:
        is_kernel = True
        if level := _LEVEL.match(line):
            is_kernel = level["facility"] in (None, "kern") and int(level["priority"] or 0) < 8
            line = line[level.end() :]
        match = _match_form(line)
        if match is None:
            if level:
                self._previous_is_kernel = is_kernel
            elif not line.startswith((" ", "\t")):
                self._previous_is_kernel = True
            return self._read_unstamped(line) if self._previous_is_kernel else None
        parts = match.groupdict()
        self.recognised |= not parts.get("program")
        self._previous_is_kernel = (
            is_kernel and not parts.get("program") and int(parts.get("priority") or 0) < 8
        )
        if not self._previous_is_kernel:
            return None
        text = match.string[match.end() :]
        message = LogLine(text, self._moment(parts), parts["stamp"], parts.get("host"))
        self._previous = _without_inner_prefix(message)
        return self._previous

    def _read_unstamped(self, line: str) -> LogLine:
        if tag := _ANY_KERNEL_TAG.match(line):
            line = line[tag.end() :]
        message = _without_inner_prefix(LogLine(line, Moment(), f"line {self._count}"))
        if message.moment.kernel_ns is not None:
            self.recognised = True
            return message
        self.recognised |= bool(_KERNEL_TEXT.match(message.text))
        if self._previous:
            return self._previous._replace(text=message.text)
        if not line.startswith((" ", "\t")):
            self._estimate_ns += _UNSTAMPED_LINE_NS
        return message._replace(moment=Moment(estimate_ns=self._estimate_ns))

    def _moment(self, parts: dict[str, str]) -> Moment:
        if "microseconds" in parts:
            return Moment(kernel_ns=int(parts["microseconds"]) * 1000)
        if "uptime" in parts:
            return Moment(kernel_ns=stamps.seconds_ns(parts["uptime"]))
        if "epoch" in parts:
            return Moment(wall_ns=stamps.seconds_ns(parts["epoch"]))
        if "delta" in parts or "minute" in parts:
            return self._relative_moment(parts)
        wall_ns = self._wall_ns(parts, parts["time"])
        if wall_ns is None:
            return Moment(estimate_ns=_time_in_month_ns(parts["day"], parts["time"]))
        return Moment(wall_ns=wall_ns)

    def _wall_ns(self, parts: dict[str, str], clock: str) -> int | None:
        month, day = stamps.month_number(parts["month"]), int(parts["day"])
        if month is None:
            return None
        if "year" in parts:
            return stamps.wall_ns(int(parts["year"]), month, day, clock, parts.get("zone"))
        return stamps.yearless_wall_ns(month, day, clock, self._written_ns())

    def _relative_moment(self, parts: dict[str, str]) -> Moment:
        """`dmesg -H` names each new minute without its seconds, then gives steps from there."""
        if "delta" in parts:
            step_ns = stamps.seconds_ns(parts["delta"])
            self._since_minute_ns += step_ns
        else:
            minute_ns = self._wall_ns(parts, parts["minute"])
            step_ns = _MINUTE
            if minute_ns is not None and self._minute_ns is not None:
                # The shortest step possible, so that a burst survives the turn of a minute.
                step_ns = max(0, abs(minute_ns - self._minute_ns) - _MINUTE)
            self._minute_ns, self._since_minute_ns = minute_ns, 0
        self._estimate_ns += step_ns
        parts["stamp"] += str(self._estimate_ns)
        if self._minute_ns is None or self._since_minute_ns > _MINUTE:
            return Moment(estimate_ns=self._estimate_ns)
        wall_ns = self._minute_ns + self._since_minute_ns
        return Moment(wall_ns=wall_ns, estimate_ns=self._estimate_ns)


def _match_form(line: str) -> re.Match[str] | None:
    grep = _GREP_PREFIX.match(line)
    for start in dict.fromkeys((0, grep.end() if grep else 0)):
        for form in FORMS:
            if match := form.prefix.match(line, start):
                return match
    return None


def _time_in_month_ns(day: str, clock: str) -> int:
    return int(day) * 86_400 * SECOND + stamps.time_of_day_ns(clock)


def _without_inner_prefix(message: LogLine) -> LogLine:
    text, moment, stamp = message[:3]
    if inner := _INNER_PREFIX.match(text):
        text = text[inner.end() :]
        if inner["uptime"]:
            moment = moment._replace(kernel_ns=stamps.seconds_ns(inner["uptime"]))
            stamp += inner["uptime"]
    if "\\x" in text:
        raw = _HEX_ESCAPE.sub(lambda escape: bytes([int(escape[1], 16)]), text.encode())
        text = raw.decode(errors="replace")
    return LogLine(text, moment, stamp, message.host)
