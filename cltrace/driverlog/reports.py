"""Reads what one line of the kernel says: the device, the process and the kind of trouble."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from cltrace.driverlog import actions
from cltrace.driverlog.actions import Action, gravest
from cltrace.driverlog.drivers import DRIVERS, FURTHER_STARTS, UNSIGNED_STARTS, Driver
from cltrace.driverlog.endings import ENDING_WORDS, ENDINGS
from cltrace.driverlog.event import KERNEL
from cltrace.driverlog.line import SECOND, LogLine
from cltrace.driverlog.other_drivers import other_driver
from cltrace.driverlog.xids import NVLINK_XIDS, read_xid
from cltrace.text import printable

_ADDRESS = re.compile(r"\b([0-9a-f]{4,8}):([0-9a-f]{2}):([0-9a-f]{2})(?:\.([0-7]))?\b", re.I)
_XID = re.compile(r"NVRM: (?:GPU\d+ )?Xid \([^)]{0,60}\): (\d{1,6})\b")
_CAUSE = re.compile(r" caused by previous Xid (\d{1,6})\b")
_LONG_NUMBER = re.compile(r"[0-9][0-9][0-9]+")  # spelt out, it is searched for much faster
_SIGNATURES = re.compile("|".join(f"({driver.signature.pattern})" for driver in DRIVERS))
_BY_NAME = {driver.name: driver for driver in DRIVERS}
# What follows is a program's own choice, and must not pass for the driver's words.
_PROGRAMS_TEXT = re.compile(r"(offending task:|, comm=).*")
# panthor names the process in a record of its own, just before this one.
_AFTER_NAME = re.compile(r"CSG slot \d+ CS slot:")
_UNSIGNED = [
    (driver, message.pattern)
    for driver in DRIVERS
    for message in driver.messages
    if message.unsigned
]
_BY_DRM = re.compile(r"(?:\S{1,32} \S{1,80}: )?\[drm")
_MENTIONS_ENDING = re.compile("|".join(map(re.escape, ENDING_WORDS)))
_ERROR_LEVEL, _WARNING_LEVEL = 3, 4
_ERROR_WORDS = re.compile(
    r"(?<![\w/])"  # not the end of a path, such as that of a crash dump
    r"(?:errors?|fail(?:ed|s|ure)?|fatal|fault|time[d ]{0,2}out|unable|h[au]ng|s?xid"
    r"|resetting gpu|cannot(?! find any crtc))\b",  # which only means that no screen is there
    re.IGNORECASE,
)


class DriverReport(NamedTuple):
    line: LogLine
    driver: str
    pci: str | None
    kinds: frozenset[str]
    action: Action | None = None
    # By the name of the event's field.
    details: Mapping[str, str | int] = {}
    leads: bool = False
    follows: bool = False
    xid: int | None = None
    # The earlier Xid that this one names. The kinds and the action are then that one's.
    cause_xid: int | None = None
    unmatched_error: bool = False
    # The driver is a GPU's, and has no table.
    is_other_driver: bool = False

    @property
    def pid(self) -> int | None:
        pid = self.details.get("pid")
        return pid if isinstance(pid, int) else None


def pci_address(text: str) -> str | None:
    """The first PCI address in the text, spelt as sysfs does."""
    match = _ADDRESS.search(text)
    return _spelt_as_sysfs(*match.groups()) if match else None


@lru_cache(maxsize=256)
def _spelt_as_sysfs(domain: str, bus: str, device: str, function: str | None) -> str:
    return f"{int(domain, 16):04x}:{bus}:{device}.{function or 0}".lower()


def nvml_report(line: LogLine, pci: str | None, xid: int) -> DriverReport:
    report = _xid_report(line, pci, xid, {})
    if xid in NVLINK_XIDS:
        # Most of these are harmless, and only the log's line tells which.
        return report._replace(kinds=frozenset(["unknown"]), action=None)
    return report


def _xid_report(
    line: LogLine, pci: str | None, number: int, details: Mapping[str, str | int]
) -> DriverReport:
    xid = own = read_xid(number, line.text)
    cause_xid = None
    if own.follows and (cause := _CAUSE.search(line.text)):
        cause_xid = int(cause[1])
        xid = read_xid(cause_xid)
    kinds = frozenset([xid.kind] if xid.kind else [])
    leads = not own.follows and xid.kind in ("fault", "hang", "unknown")
    return DriverReport(
        line, "nvidia", pci, kinds, xid.action, details, leads, own.follows, number, cause_xid
    )


class ReportReader:
    def __init__(self) -> None:
        # The last line, and the last with an address, in the current run of a driver's lines.
        self._above: DriverReport | None = None
        self._addressed: DriverReport | None = None

    def read(self, line: LogLine) -> DriverReport | None:
        """None for a line that is neither a GPU driver's nor about a process's end."""
        report = self._classify(line)
        if report is None or report.driver not in _BY_NAME:
            self._above = self._addressed = None
        else:
            self._above = report
            self._addressed = report if report.pci else self._addressed
        return report

    def _classify(self, line: LogLine) -> DriverReport | None:
        above = self._continued_by(line)
        read = _read_as(above.driver, line.text) if above else _read_text(line.text)
        if read is None:
            return None
        driver, pci, details, xid, meaning, wording, is_other = read
        if above:
            details = {**above.details, **details}
        if xid is not None:
            return _xid_report(line, pci, xid, details)
        if meaning is None:
            is_error = _is_error(line.level, wording)
            if driver not in _BY_NAME and not (is_error or is_other):
                return None
            report = DriverReport(line, driver, pci, frozenset(), None, details)
            return report._replace(unmatched_error=is_error, is_other_driver=is_other)
        kinds, action, leads, follows, wrapped = meaning
        if pci is None and wrapped:
            pci = self._address_above(driver, line)
        return DriverReport(line, driver, pci, kinds, action, details, leads, follows)

    def _continued_by(self, line: LogLine) -> DriverReport | None:
        """The line above, if this one is more of the same message about a Mali."""
        above = self._above
        if above is None or _BY_NAME[above.driver].maker != "arm":
            return None
        goes_on = line.text.startswith(FURTHER_STARTS) or _AFTER_NAME.search(line.text)
        is_near = above.line.moment.distance_ns(line.moment) <= SECOND
        return above if goes_on and is_near and above.line.host == line.host else None

    def _address_above(self, driver: str, line: LogLine) -> str | None:
        above = self._addressed
        if above is None or above.driver != driver:
            return None
        return above.pci if above.line.moment.distance_ns(line.moment) <= SECOND else None


class _Meaning(NamedTuple):
    kinds: frozenset[str]
    action: Action | None
    leads: bool
    follows: bool
    wrapped: bool


@lru_cache(maxsize=1024)
def _meaning(driver: str, text: str) -> _Meaning | None:
    """Cached, since a flood repeats a few messages with other numbers in them."""
    messages = [message for message in _BY_NAME[driver].messages if message.pattern.search(text)]
    if not messages:
        return None
    kinds = frozenset(kind for message in messages for kind in message.kinds)
    return _Meaning(
        kinds,
        gravest(map(actions.BY_KIND.get, kinds)),
        leads=any(message.leads for message in messages),
        follows=all(message.follows for message in messages),
        wrapped=any(message.wrapped for message in messages),
    )


class _Text(NamedTuple):
    driver: str
    pci: str | None
    details: Mapping[str, str | int]
    xid: int | None = None
    meaning: _Meaning | None = None
    # The text, with every long number alike.
    wording: str = ""
    is_other_driver: bool = False


@lru_cache(maxsize=256)
def _read_text(text: str) -> _Text | None:
    # A crash's line begins with the process's name, which must not pass for a driver's.
    if _MENTIONS_ENDING.search(text) and (ending := _ending(text)):
        return ending
    driver, pci = _author(text)
    if driver is not None:
        return _read_as(driver.name, text, pci)
    if other := other_driver(text):
        return _Text(other, None, {}, wording=text, is_other_driver=True)
    return _Text("drm", None, {}, wording=text) if _BY_DRM.match(text) else None


def _read_as(name: str, text: str, pci: str | None = None) -> _Text:
    driver = _BY_NAME[name]
    pci = pci or pci_address(text) if driver.is_on_pci else None
    details = _details([pattern.search(text) for pattern in driver.details])
    if xid := _XID.match(text):
        return _Text(driver.name, pci, details, int(xid[1]))
    wording = _LONG_NUMBER.sub("100", text if driver.is_on_pci else _PROGRAMS_TEXT.sub(r"\1", text))
    return _Text(driver.name, pci, details, None, _meaning(driver.name, wording), wording)


def _ending(text: str) -> _Text | None:
    for kind, pattern in ENDINGS:
        if match := pattern.match(text):
            meaning = _Meaning(frozenset([kind]), None, leads=False, follows=False, wrapped=False)
            return _Text(KERNEL, None, _details([match]), meaning=meaning)
    return None


def _author(text: str) -> tuple[Driver | None, str | None]:
    """The driver, and the address if its signature has one."""
    signed = _SIGNATURES.match(text)
    if signed and signed.lastindex:
        return DRIVERS[signed.lastindex - 1], _address_in_signature(signed[0])
    if text.startswith(UNSIGNED_STARTS):
        return next((driver for driver, pattern in _UNSIGNED if pattern.search(text)), None), None
    return None, None


_address_in_signature = lru_cache(maxsize=256)(pci_address)


def _details(matches: Iterable[re.Match[str] | None]) -> dict[str, str | int]:
    details: dict[str, str | int] = {}
    for match in filter(None, matches):
        for name, text in match.groupdict().items():
            if text and text != "<unknown>":
                value = int(text) if name in ("pid", "thread") else printable(text)
                if value:
                    details.setdefault(name, value)
    return details


@lru_cache(maxsize=1024)
def _is_error(level: int | None, text: str) -> bool:
    """Most forms hide the level, and NVIDIA logs its errors as warnings: then the words decide."""
    if level is not None and level != _WARNING_LEVEL:
        return level <= _ERROR_LEVEL
    return bool(_ERROR_WORDS.search(text))
