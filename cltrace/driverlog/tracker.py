"""Groups drivers' lines into events: one fault is one event, whoever tells of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cltrace.driverlog.actions import gravest
from cltrace.driverlog.burst import Burst
from cltrace.driverlog.event import DriverEvent, is_minor
from cltrace.driverlog.line import LogLine
from cltrace.driverlog.reports import DriverReport, ReportReader, nvml_report
from cltrace.driverlog.unmatched import Unmatched

NVML = "nvml"
_OPEN_LIMIT = 64
_BY_PROGRAMS = frozenset(("fault", "hang"))


@dataclass(eq=False)
class _Open:
    """A burst that can still grow.

    Drivers often name the process a line or two after the fault. Until then the unnamed lines are
    taken for more of `burst`, but also kept as `unnamed`, with the burst as it was `before` them.
    If they turn out to be another process's, they are moved to an event of their own.
    """

    burst: Burst
    before: Burst | None = None
    unnamed: Burst | None = None

    def add(self, report: DriverReport) -> None:
        self._follow_unnamed(report)
        self.burst = self.burst.extended(report)

    def give_up_unnamed(self, report: DriverReport) -> Burst | None:
        before, unnamed = self.before, self.unnamed
        if before is None or unnamed is None or unnamed.paused_before(report.line.moment):
            return None
        self.burst, self.before, self.unnamed = before, None, None
        return unnamed

    def _follow_unnamed(self, report: DriverReport) -> None:
        pid = self.burst.event.pid
        if pid is None or report.pid == pid or (report.kinds and not report.leads):
            self.before = self.unnamed = None
        elif report.leads and (not self.unnamed or self.unnamed.paused_before(report.line.moment)):
            self.before, self.unnamed = self.burst, Burst.begin(report)
        elif self.unnamed:
            self.unnamed = self.unnamed.extended(report)


class BurstTracker:
    def __init__(self) -> None:
        self.unmatched = Unmatched()
        self._reports = ReportReader()
        # The burst that last had a line with a kind comes last.
        self._open: list[_Open] = []
        # Of the open bursts, so that a fleet's log need not go through them all for each line.
        self._hosts: Counter[str | None] = Counter()
        self._changed: dict[str, DriverEvent] = {}

    def add_line(self, line: LogLine) -> None:
        report = self._reports.read(line)
        if report is not None:
            if report.is_other_driver:
                self.unmatched.add_driver(report.driver)
            self._add(report)

    def add_nvml_xid(self, line: LogLine, pci: str | None, xid: int) -> None:
        """NVML names no process, and its Xid comes just before or after the same Xid's line."""
        report = nvml_report(line, pci, xid)
        same = [each for each in self._candidates(report) if xid in each.burst.event.xids]
        recent = [each for each in same if not each.burst.paused_before(line.moment)]
        logged = [each for each in recent if each.burst.event.sources != (NVML,)]
        if logged:
            echoed = min(logged, key=lambda each: NVML in each.burst.event.sources)
            previous = echoed.burst.event
            echoed.burst = echoed.burst.told_by(NVML)
            self._note(echoed, previous)
        elif same and not recent and "fault" in report.kinds and _only_nvml_told(same[0]):
            # A fault ends its context, so the same one after a pause is another program's.
            self._begin(Burst.begin(report))
        else:
            self._add(report)

    def take_changed(self) -> list[DriverEvent]:
        """The events that began or changed since the last call, each in its latest state."""
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def end_events_on(self, pci: str | None) -> None:
        """The device was mended, so what is logged from now on is new trouble."""
        for each in [each for each in self._open if each.burst.event.pci == pci]:
            self._close(each)

    def snapshot(self) -> list[dict[str, Any]]:
        return [
            {name: burst.to_dict() for name, burst in vars(each).items() if burst}
            for each in self._open
        ]

    def restore(self, snapshot: Any) -> None:
        self._open = [
            _Open(**{name: Burst.from_dict(burst) for name, burst in each.items()})
            for each in snapshot
        ]
        self._hosts = Counter(each.burst.event.host for each in self._open)

    def _add(self, report: DriverReport) -> None:
        host, pid = report.line.host, report.pid
        has_open = host is None or host in self._hosts or None in self._hosts
        latest = next(self._candidates(report), None) if has_open else None
        if latest is None:
            if has_open and report.line.source != NVML:
                self._close_ended(report.line)
            if report.kinds:
                self._begin(Burst.begin(report))
            elif report.unmatched_error:
                self.unmatched.add(report.line)
            return
        if pid is None or latest.burst.event.pid == pid:
            self._extend(latest, report)
            return
        own = next(self._candidates(report, pid), None)
        if latest.burst.event.pid is None or report.follows:
            self._extend(own or latest, report)
        else:
            self._add_of_other_process(report, pid, latest, own)

    def _add_of_other_process(
        self, report: DriverReport, pid: int, latest: _Open, own: _Open | None
    ) -> None:
        previous = latest.burst.event
        unnamed = latest.give_up_unnamed(report)
        self._note(latest, previous)
        if own:
            if unnamed:
                # Its lines are not kept one by one; the kinds are what diagnosis needs.
                report = report._replace(
                    kinds=report.kinds.union(unnamed.event.kinds),
                    action=gravest((report.action, unnamed.event.action)),
                )
            self._extend(own, report)
        elif unnamed:
            self._begin(unnamed.of_process(pid).extended(report))
        elif report.kinds:
            self._begin(Burst.begin(report))

    def _candidates(self, report: DriverReport, pid: int | None = None) -> Iterator[_Open]:
        """The open bursts that the line could be part of, latest first; or only that pid's."""
        host, pci = report.line.host, report.pci
        for each in reversed(self._open):
            event = each.burst.event
            if (
                (event.host == host or event.host is None or host is None)
                and (pid is None or event.pid == pid)
                and (pci is None or event.pci in (None, pci))
                and event.driver == report.driver
                and _is_same_trouble(event, report)
                and each.burst.is_open_at(report.line.moment)
            ):
                yield each

    def _begin(self, burst: Burst) -> None:
        self._open.append(_Open(burst))
        self._hosts[burst.event.host] += 1
        while len(self._open) > _OPEN_LIMIT:
            self._close(self._open[0])
        self._changed[burst.event.id] = burst.event

    def _close(self, ended: _Open) -> None:
        self._open.remove(ended)
        host = ended.burst.event.host
        self._hosts[host] -= 1
        if self._hosts[host] <= 0:
            self._hosts.pop(host)

    def _extend(self, target: _Open, report: DriverReport) -> None:
        previous = target.burst.event
        target.add(report)
        self._note(target, previous)
        if report.kinds and target is not self._open[-1]:
            self._open.remove(target)
            self._open.append(target)

    def _note(self, target: _Open, previous: DriverEvent) -> None:
        event = target.burst.event
        if event.lines != previous.lines or event != previous:  # the first is the quick test
            self._changed[previous.id] = event

    def _close_ended(self, line: LogLine) -> None:
        # Other hosts have other clocks, and NVML's events wait for a log that may be far behind.
        host = line.host
        for each in self._open[:]:
            own = each.burst.event.host
            if (own == host or own is None or host is None) and not _only_nvml_told(each):
                if each.burst.is_open_at(line.moment):
                    # Those after it are younger. Asking each would make a flood of events slow.
                    return
                self._close(each)


def _is_same_trouble(event: DriverEvent, report: DriverReport) -> bool:
    """A set-up failure, or a minor hardware error, may come at any time: it explains no fault."""
    if "setup" in event.kinds:
        return "setup" in report.kinds or not (report.kinds or report.pci)
    if "setup" in report.kinds:
        return report.follows
    if "hardware" not in event.kinds and "hardware" not in report.kinds:
        return True
    if event.is_minor:
        return _BY_PROGRAMS.isdisjoint(report.kinds)
    if is_minor(report.kinds, report.action) and not _BY_PROGRAMS.isdisjoint(event.kinds):
        return "hardware" in event.kinds
    return True


def _only_nvml_told(candidate: _Open) -> bool:
    return candidate.burst.event.sources == (NVML,)
