"""One event as it grows, line by line."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from cltrace.driverlog.actions import Action, gravest
from cltrace.driverlog.event import DriverEvent, from_dict, to_dict
from cltrace.driverlog.line import SECOND, UNRELATED, Moment
from cltrace.driverlog.reports import DriverReport
from cltrace.errors import CltraceError
from cltrace.text import printable

# A burst takes any line for SPAN_NS. After that it ends at the first pause, so that a loop is not
# cut between a hang and its reset, and at SPAN_LIMIT_NS, so that a loop with no pause still counts.
SPAN_NS = 30 * SECOND
SPAN_LIMIT_NS = 40 * SECOND
PAUSE_NS = 2 * SECOND

QUOTED_LINES = 32
QUOTED_LENGTH = 400
# The rest of the room is kept for lines that tell something new, after a long register dump.
_ROUTINE_LINES = 20
_XID_LIMIT = 32

_BLANK = DriverEvent(id="", driver="", pci=None, kinds=())


class Burst(NamedTuple):
    event: DriverEvent
    first: Moment
    # Of the last line with a kind: a driver's chatter keeps no burst open.
    last: Moment

    @classmethod
    def begin(cls, report: DriverReport) -> "Burst":
        line, moment = report.line, report.line.moment
        live = line.arrived_wall_ns is not None
        unread_month = None if live else line.unread_month
        fields = {
            "id": _digest(moment.boot_id or line.host, line.stamp, line.text),
            "driver": report.driver,
            "wall_ns": line.arrived_wall_ns if live else moment.wall_ns,
            "uptime_ns": moment.uptime_ns,
            "stamped_on_arrival": live,
            "boot_id": moment.boot_id,
            "historic": line.historic,
            "host": printable(line.host[:255]) if line.host else None,
            "unread_month": printable(unread_month) if unread_month else None,
            "relative_ns": moment.estimate_ns if unread_month else None,
        }
        event = _changed(_BLANK, fields)
        return cls(event, moment, moment).extended(report)

    def is_open_at(self, moment: Moment) -> bool:
        age_ns = self.first.distance_ns(moment)
        return age_ns <= SPAN_NS or (age_ns <= SPAN_LIMIT_NS and not self.paused_before(moment))

    def paused_before(self, moment: Moment) -> bool:
        return self.last.distance_ns(moment) > PAUSE_NS

    def extended(self, report: DriverReport) -> "Burst":
        old, line = self.event, report.line
        kinds, action = _contribution(report, old)
        new: dict[str, Any] = {
            "pci": old.pci or report.pci,
            "kinds": _joined(old.kinds, kinds),
            "action": _graver(old.action, action),
            "sources": _joined(old.sources, (line.source,)),
        }
        if report.details:
            new |= _new_details(report, old)
        if report.xid is not None and len(old.xids) < _XID_LIMIT:
            new["xids"] = tuple(sorted({report.xid, report.cause_xid or report.xid, *old.xids}))
            new["cause_xid"] = old.cause_xid or report.cause_xid
        if len(old.lines) < _ROUTINE_LINES or (
            len(old.lines) < QUOTED_LINES and any(new[name] != getattr(old, name) for name in new)
        ):
            text = quoted(line.text)
            if text not in old.lines and not _identifies_board(text):
                new["lines"] = (*old.lines, text)
        if not report.kinds:
            return Burst(_changed(old, new), self.first, self.last)
        new["duration_ns"] = max(old.duration_ns, self._age_ns(line.moment))
        new["historic"] = old.historic and line.historic
        return Burst(_changed(old, new), _completed(self.first, line.moment), line.moment)

    def told_by(self, source: str) -> "Burst":
        if source in self.event.sources:
            return self
        sources = tuple(sorted((source, *self.event.sources)))
        return self._replace(event=replace(self.event, sources=sources))

    def of_process(self, pid: int) -> "Burst":
        """Two processes' faults can begin with the same words within one stamp."""
        return self._replace(event=replace(self.event, id=_digest(self.event.id, pid)))

    def to_dict(self) -> dict[str, Any]:
        return {"event": to_dict(self.event), "first": list(self.first), "last": list(self.last)}

    @classmethod
    def from_dict(cls, data: Any) -> "Burst":
        return cls(from_dict(data["event"]), _moment(data["first"]), _moment(data["last"]))

    def _age_ns(self, moment: Moment) -> int:
        if moment is self.first or (moment.wall_ns is None and moment.uptime_ns is None):
            return 0
        age_ns = self.first.distance_ns(moment)
        return 0 if age_ns == UNRELATED else age_ns


@lru_cache(maxsize=256)
def _joined(old: tuple[str, ...], new: frozenset[str] | tuple[str]) -> tuple[str, ...]:
    return tuple(sorted({*old, *new}))


@lru_cache(maxsize=256)
def _graver(one: Action | None, other: Action | None) -> Action | None:
    return gravest((one, other))


def _changed(event: DriverEvent, new: dict[str, Any]) -> DriverEvent:
    """As `replace`, which is slow enough on so many fields to matter in a long log."""
    copy = object.__new__(DriverEvent)
    object.__setattr__(copy, "__dict__", event.__dict__ | new)
    return copy


def _contribution(report: DriverReport, event: DriverEvent) -> tuple[frozenset[str], Action | None]:
    """A follow-up does not change what kind of trouble an event is, once that is known."""
    if report.cause_xid in event.xids:
        # The cause's own line said how grave it was. This one shows that it ended a program.
        return frozenset(), Action.RESTART_PROGRAM
    if report.follows and report.cause_xid is None and set(event.kinds) - {"unknown"}:
        return frozenset(), report.action
    return report.kinds, report.action


def _new_details(report: DriverReport, event: DriverEvent) -> dict[str, str | int]:
    """The first line that gives a detail decides it, but a name and a thread go with their pid."""
    pid = report.pid
    # msm gives a name, and never a pid.
    is_same_process = (pid is not None and event.pid in (None, pid)) or event.driver == "msm"
    return {
        name: value
        for name, value in report.details.items()
        if getattr(event, name) is None and (is_same_process or name not in ("process", "thread"))
    }


def _identifies_board(text: str) -> bool:
    """Events get shared, and such lines say nothing else."""
    return "GPU at PCI:" in text or "Serial Number" in text


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def quoted(text: str) -> str:
    text = printable(text[: QUOTED_LENGTH + 1].replace("\t", " "))
    return text if len(text) <= QUOTED_LENGTH else text[: QUOTED_LENGTH - 1] + "…"


def _completed(first: Moment, later: Moment) -> Moment:
    """A burst that NVML began has no stamp of the log until a line brings one."""
    if first.kernel_ns is None and first.wall_ns is None:
        return first._replace(kernel_ns=later.kernel_ns, wall_ns=later.wall_ns)
    return first


def _moment(values: Any) -> Moment:
    moment = Moment(*values)
    if not all(clock is None or isinstance(clock, int) for clock in moment[:4]):
        raise CltraceError("a burst's time is not a number")
    return moment
