"""One event as it grows, line by line."""

import hashlib
import re
from dataclasses import dataclass, replace
from typing import Any

from cltrace.driverlog.event import DriverEvent, from_dict, to_dict
from cltrace.driverlog.line import SECOND, UNRELATED, Moment
from cltrace.driverlog.reports import Report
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
# Events get shared, and these lines only identify the board.
_UNQUOTED = re.compile(r"GPU at PCI:|Serial Number")


@dataclass(frozen=True)
class Burst:
    event: DriverEvent
    first: Moment
    # Of the last line with a kind: a driver's chatter keeps no burst open.
    last: Moment

    @classmethod
    def begin(cls, report: Report) -> "Burst":
        line, moment = report.line, report.line.moment
        live = line.arrived_wall_ns is not None
        event = DriverEvent(
            id=_digest(moment.boot_id or line.host, line.stamp, line.text),
            driver=report.driver,
            pci=None,
            kinds=(),
            wall_ns=line.arrived_wall_ns if live else moment.wall_ns,
            uptime_ns=moment.uptime_ns,
            stamped_on_arrival=live,
            boot_id=moment.boot_id,
            historic=line.historic,
            host=printable(line.host[:255]) if line.host else None,
        )
        return cls(event, moment, moment).extended(report)

    def is_open_at(self, moment: Moment) -> bool:
        age_ns = self.first.distance_ns(moment)
        return age_ns <= SPAN_NS or (age_ns <= SPAN_LIMIT_NS and not self.paused_before(moment))

    def paused_before(self, moment: Moment) -> bool:
        return self.last.distance_ns(moment) > PAUSE_NS

    def extended(self, report: Report) -> "Burst":
        old, line = self.event, report.line
        event = replace(
            self.told_by(line.source).event,
            pci=old.pci or report.pci,
            kinds=tuple(sorted(report.kinds.union(old.kinds))),
        )
        if report.xid is not None and len(old.xids) < _XID_LIMIT:
            event = replace(event, xids=tuple(sorted({report.xid, *old.xids})))
        if old.pid is None and report.pid is not None:
            event = replace(event, pid=report.pid)
        if old.process is None and report.process and report.pid == event.pid:
            event = replace(event, process=printable(report.process))
        is_news = (event.kinds, event.xids, event.pid) != (old.kinds, old.xids, old.pid)
        if len(old.lines) < (QUOTED_LINES if is_news else _ROUTINE_LINES):
            quoted = _quoted(line.text)
            if quoted not in old.lines and not _UNQUOTED.search(quoted):
                event = replace(event, lines=(*old.lines, quoted))
        if not report.kinds:
            return replace(self, event=event)
        event = replace(
            event,
            duration_ns=max(old.duration_ns, self._age_ns(line.moment)),
            historic=old.historic and line.historic,
        )
        return Burst(event, _completed(self.first, line.moment), line.moment)

    def told_by(self, source: str) -> "Burst":
        if source in self.event.sources:
            return self
        sources = tuple(sorted((source, *self.event.sources)))
        return replace(self, event=replace(self.event, sources=sources))

    def of_process(self, pid: int) -> "Burst":
        """Two processes' faults can begin with the same words within one stamp."""
        return replace(self, event=replace(self.event, id=_digest(self.event.id, pid)))

    def to_dict(self) -> dict[str, Any]:
        return {"event": to_dict(self.event), "first": list(self.first), "last": list(self.last)}

    @classmethod
    def from_dict(cls, data: Any) -> "Burst":
        return cls(from_dict(data["event"]), _moment(data["first"]), _moment(data["last"]))

    def _age_ns(self, moment: Moment) -> int:
        if moment.uptime_ns is None and moment.wall_ns is None:
            return 0
        age_ns = self.first.distance_ns(moment)
        return 0 if age_ns == UNRELATED else age_ns


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _quoted(text: str) -> str:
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
