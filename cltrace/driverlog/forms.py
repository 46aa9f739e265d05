"""The forms in which kernel logs are printed: what stands before a message, and what it tells."""

import re
from functools import lru_cache
from typing import NamedTuple

from cltrace.driverlog.drivers import DRIVERS, UNSIGNED_STARTS
from cltrace.driverlog.endings import CRASH_START, ENDING_START
from cltrace.driverlog.other_drivers import OTHER_START

_SECONDS = r"\d{1,9}\.\d{1,9}"
_TIME = r"(?P<time>\d\d:\d\d:\d\d(?:[.,]\d{1,9})?)"
_DATE = r"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)"
_ZONE = r"(?P<zone>Z|[+-]\d\d:?\d\d)"
_LETTER = r"[^\x00-@\[-`{-\x7f]"  # in any script, with its marks
_NAMED_DAY = (
    rf"(?P<month>(?<![A-Za-z]){_LETTER}{{2,10}}\.?|\d\d?[^\x00-\x7f]) {{0,2}}(?P<day>\d\d?)"
)
_DELTA = rf"< *{_SECONDS}>"
_KERNEL_TAG = r"(?:(?P<host>[\w.-]{1,255}) )?(?:kern\.\w{1,8} )?kernel(?:\[\d\])?:"
_TAG = rf"(?:{_KERNEL_TAG}|(?P<program>(?:\S{{1,255}} ){{0,2}}?[^\s:]{{1,255}}):(?= |$))"


class Form(NamedTuple):
    name: str
    prefix: re.Pattern[str]


def _form(name: str, stamp: str, after: str = "") -> Form:
    return Form(name, re.compile(f"(?P<stamp>{stamp}){after} ?"))


KMSG = Form(
    "kmsg",
    re.compile(
        r"(?P<priority>\d{1,4}),(?P<sequence>\d{1,19}),"
        r"(?P<stamp>(?P<microseconds>\d{1,15}))(?:,[^;]{0,200})?;"
    ),
)
# The first that matches wins. The groups' names say how a stamp is read.
FORMS = (
    KMSG,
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
# Any program's log has such stamps, so they count only before a message of the kernel.
_BARE_STAMPS = (
    _form("a date", rf"{_DATE}[T ]{_TIME}(?: ?(?P<zone>Z\b|UTC|GMT|[+-]\d\d:?\d\d))?"),
    _form("a named day", rf"{_NAMED_DAY} {_TIME}(?: (?P<year>20\d\d)\b)?"),
)
# For a month's name that a wrong encoding has ruined.
_DAY_AND_TIME = _form("a day", rf"(?<!\S)(?P<day>\d\d?) {_TIME}")


def _any_of(forms: tuple[Form, ...]) -> re.Pattern[str]:
    """One pattern in place of a loop. Its `lastindex` is the first matching form's, from 1."""
    bare = (re.sub(r"\(\?P<\w+>", "(?:", form.prefix.pattern) for form in forms)
    return re.compile("|".join(f"{pattern}()" for pattern in bare))


_STAMPS = (*FORMS, *_BARE_STAMPS)
_ANY_FORM, _ANY_STAMP = _any_of(FORMS), _any_of(_STAMPS)

# Indentation, and the marks of a quotation, a list or a table.
MARGIN = re.compile(r"[\s>|*`#+-]{0,200}")
_LEVELS = ("emerg", "alert", "crit", "err", "warn", "notice", "info", "debug")
# `dmesg -r`, `dmesg -x` and Talos put these before the stamp.
_LEVEL = re.compile(
    r"<(?P<priority>\d{1,4})>|(?P<facility>kern|user|mail|daemon|auth\w{0,4}|syslog|cron|local\d)"
    rf" *: *(?P<level>{'|'.join(_LEVELS)})(?:ing)? *: "
)
_GREP_PREFIX = re.compile(r"(?:[\w./-]{1,255}:)??(?:\d{1,9}:)?(?=[\[<]|\d{4}-|[A-Z][a-z]{2} )")
_ANY_KERNEL_TAG = re.compile(rf".{{0,120}}?\bkernel: (?:\[ *{_SECONDS}\] ?)?")
_PROGRAM_TAG = re.compile(r"\[(?<=\w\[)(?<!kernel\[)\d{1,9}\]: ")
# As pdsh, clush and talosctl name each line's machine.
_NODE = re.compile(r"(?P<host>(?=[\w.-]{0,254}\d)\w[\w.-]{0,254}): ")
# What syslog keeps of the kernel's own prefix, then the caller id.
_INNER_PREFIX = re.compile(
    r"(?:message repeated \d+ times: \[ )?"
    rf"(?: ?\[ *(?P<uptime>{_SECONDS})\] ?)?(?:\[ *[TC]\d{{1,10}}\] ?)?"
)
_UPTIME = re.compile(rf"\[ *(?P<uptime>{_SECONDS})\]")
_MESSAGE_START = re.compile(
    "(?<![\\w@])(?:"
    + "|".join(
        (*(each.signature.pattern for each in DRIVERS), *map(re.escape, UNSIGNED_STARTS)),
    )
    + f"|{OTHER_START}|{ENDING_START})"
)
_SIGNATURE = re.compile("|".join(each.signature.pattern for each in DRIVERS))
_DIGITS_TO_ONE = str.maketrans("0123456789", "1" * 10)
_CRASH = re.compile(rf"[^\[\]]{{1,15}}{CRASH_START}")
_BRACKETED = re.compile(r"\[[^\[\]]*\]")
_WORDS_AFTER_STAMP = 2


class Printed(NamedTuple):
    """A printed line, taken apart."""

    text: str
    # The groups of its form; empty if it has none.
    parts: dict[str, str]
    by_kernel: bool = True
    level: int | None = None
    # The kernel's own stamp, where it follows another.
    uptime: str | None = None
    # Its form is one that only kernel logs have.
    is_kernel_form: bool = False


def kmsg_header(line: str) -> tuple[int, int] | None:
    """The sequence number and the kernel's stamp, in nanoseconds, of a /dev/kmsg record."""
    match = KMSG.prefix.match(line)
    return (int(match["sequence"]), int(match["microseconds"]) * 1000) if match else None


def take_apart(line: str, margin: int) -> Printed:
    """By a known form if that leads up to the message, else by looking for the message itself."""
    printed = _by_form(line, margin)
    if "sequence" in printed.parts:
        return printed  # here all after the header is the kernel's text, whatever it quotes
    start = _message_start(line, len(line) - len(printed.text), printed)
    return printed if start is None else _by_message(line, margin, start)


def _by_form(line: str, margin: int) -> Printed:
    level = _LEVEL.match(line, margin)
    begin = level.end() if level else margin
    match = _match_form(line, begin)
    if match is None and (grep := _GREP_PREFIX.match(line, begin)) and grep[0]:
        match = _match_form(line, grep.end())
    parts = _groups(level) | _groups(match) if level else _groups(match)
    begin = match.end() if match else begin
    uptime = None
    if inner := _INNER_PREFIX.match(line, begin):
        begin, uptime = inner.end(), inner["uptime"]
    is_kernel_form = bool(match or uptime) and "program" not in parts
    return Printed(line[begin:], parts, _by_kernel(parts), _level(parts), uptime, is_kernel_form)


def _match_form(line: str, begin: int) -> re.Match[str] | None:
    found = _ANY_FORM.match(line, begin)
    return (
        FORMS[found.lastindex - 1].prefix.match(line, begin) if found and found.lastindex else None
    )


def _message_start(line: str, begin: int, printed: Printed) -> int | None:
    """Where a kernel's message begins, if the form did not find it."""
    if not printed.is_kernel_form:
        # What passed for a program's tag can be the driver's name.
        if found := _MESSAGE_START.search(line):
            return found.start()
        tag = _ANY_KERNEL_TAG.match(line)
        return tag.end() if tag else None
    found = _MESSAGE_START.search(line, begin)
    # A crash's line begins with the process's name, which can have several words.
    if found is None or found.start() == begin or _CRASH.match(line, begin):
        return None
    # After the kernel's stamp, more words than a host and a tag are a message that quotes this.
    between = _BRACKETED.sub("", line[begin : found.start()])
    return found.start() if len(between.split()) <= _WORDS_AFTER_STAMP else None


def _by_message(line: str, margin: int, start: int) -> Printed:
    before = line[:start]
    match = _first_stamp(before) or _DAY_AND_TIME.prefix.search(before)
    node = _NODE.match(before, margin)
    parts = _groups(node) | _groups(_LEVEL.search(before)) | _groups(match)
    inner = _UPTIME.search(before, match.end()) if match else None
    by_kernel = _by_kernel(parts) and not _PROGRAM_TAG.search(before)
    uptime = inner["uptime"] if inner else None
    is_kernel_form = by_kernel and bool(uptime or parts.keys() & {"uptime", "facility", "sequence"})
    return Printed(line[start:], parts, by_kernel, _level(parts), uptime, is_kernel_form)


def _first_stamp(text: str) -> re.Match[str] | None:
    """Searching is slow, and a log's prefixes differ only in their digits. Whatever matches a text
    also matches it with every digit made 1, so no stamp can lie before the one found in that."""
    for searched in (text.translate(_DIGITS_TO_ONE), text):
        place = _find_stamp(searched)
        if place is None:
            break
        form, start = place
        if match := form.prefix.match(text, start):
            return match
    return None


@lru_cache(maxsize=256)
def _find_stamp(text: str) -> tuple[Form, int] | None:
    found = _ANY_STAMP.search(text)
    return (_STAMPS[found.lastindex - 1], found.start()) if found and found.lastindex else None


def shared_start(line: str, printed: Printed) -> str | None:
    """The line up to the end of its driver's name. All lines that start so come apart alike."""
    signed = _SIGNATURE.match(printed.text)
    return line[: len(line) - len(printed.text) + signed.end()] if signed else None


def _groups(match: re.Match[str] | None) -> dict[str, str]:
    return {name: text for name, text in match.groupdict().items() if text} if match else {}


def _by_kernel(parts: dict[str, str]) -> bool:
    return (
        "program" not in parts
        and parts.get("facility", "kern") == "kern"
        and int(parts.get("priority", 0)) < 8
    )


def _level(parts: dict[str, str]) -> int | None:
    if "priority" in parts:
        return int(parts["priority"]) % 8
    return _LEVELS.index(parts["level"]) if "level" in parts else None
