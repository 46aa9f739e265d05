"""Reads what one line of a GPU driver says: the device, the process and the kind of trouble."""

import re
from typing import NamedTuple

from cltrace.driverlog.drivers import DRIVERS, UNSIGNED_STARTS, Driver
from cltrace.driverlog.line import SECOND, LogLine
from cltrace.driverlog.xids import kinds_of_xid

_ADDRESS = re.compile(r"\b([0-9a-f]{4,8}):([0-9a-f]{2}):([0-9a-f]{2})(?:\.([0-7]))?\b", re.I)
_XID = re.compile(r"NVRM: (?:GPU\d+ )?Xid \([^)]{0,60}\): (\d{1,6})\b")
_UNSIGNED = [
    (driver, message.pattern)
    for driver in DRIVERS
    for message in driver.messages
    if message.unsigned
]


class Report(NamedTuple):
    line: LogLine
    driver: str
    pci: str | None
    kinds: frozenset[str]
    leads: bool = False
    xid: int | None = None
    pid: int | None = None
    process: str | None = None


def pci_address(text: str) -> str | None:
    """The first PCI address in the text, spelt as sysfs does."""
    match = _ADDRESS.search(text)
    if match is None:
        return None
    return f"{int(match[1], 16):04x}:{match[2]}:{match[3]}.{match[4] or 0}".lower()


def xid_report(line: LogLine, pci: str | None, xid: int) -> Report:
    kinds = kinds_of_xid(xid)
    return Report(line, "nvidia", pci, kinds, bool(kinds & {"fault", "hang", "unknown"}), xid)


class ReportReader:
    def __init__(self) -> None:
        # The last line with an address, in the current unbroken run of a driver's lines.
        self._addressed: Report | None = None

    def read(self, line: LogLine) -> Report | None:
        """None for a line that no GPU driver wrote."""
        driver = _author(line.text)
        if driver is None:
            self._addressed = None
            return None
        report = _with_process(self._classify(driver, line), driver)
        if report.pci:
            self._addressed = report
        return report

    def _classify(self, driver: Driver, line: LogLine) -> Report:
        pci = pci_address(line.text)
        if xid := _XID.match(line.text):
            return xid_report(line, pci, int(xid[1]))
        messages = [message for message in driver.messages if message.pattern.search(line.text)]
        if pci is None and any(message.wrapped for message in messages):
            pci = self._address_above(driver, line)
        kinds = frozenset(kind for message in messages for kind in message.kinds)
        return Report(line, driver.name, pci, kinds, any(message.leads for message in messages))

    def _address_above(self, driver: Driver, line: LogLine) -> str | None:
        above = self._addressed
        if above is None or above.driver != driver.name:
            return None
        return above.pci if above.line.moment.distance_ns(line.moment) <= SECOND else None


def _author(text: str) -> Driver | None:
    for driver in DRIVERS:
        if driver.signature.match(text):
            return driver
    if text.startswith(UNSIGNED_STARTS):
        return next((driver for driver, pattern in _UNSIGNED if pattern.search(text)), None)
    return None


def _with_process(report: Report, driver: Driver) -> Report:
    for pattern in driver.processes:
        match = pattern.search(report.line.text)
        if match and int(match["pid"]):
            name = match["name"] if match["name"] != "<unknown>" else None
            return report._replace(pid=int(match["pid"]), process=name or None)
    return report
