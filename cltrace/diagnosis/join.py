"""Which driver events belong to an incident: by device, by process and by time."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from cltrace.diagnosis.facts import Facts
from cltrace.driverlog.event import DriverEvent

_SECOND = 1_000_000_000
BEFORE_NS, AFTER_NS = 2 * _SECOND, 10 * _SECOND
_NAMED_AFTER_NS = 30 * _SECOND
_LOG_CLOCK_SLACK_NS = 3 * _SECOND
_LONGEST_BURST_NS = 60 * _SECOND
_MAX_JOINED = 4
_DRIVERS_BY_VENDOR = {
    "nvidia": ("nvidia",),
    "advanced micro": ("amdgpu", "radeon"),
    "amd": ("amdgpu", "radeon"),
    "intel": ("i915", "xe"),
}


@dataclass(frozen=True)
class Joined:
    event: DriverEvent
    by_pci: bool
    by_pid: bool
    names_another: bool
    offset_ns: int | None  # from the incident to the event; None if their clocks do not agree

    def has(self, *kinds: str) -> bool:
        return any(kind in self.event.kinds for kind in kinds)

    @property
    def is_certain(self) -> bool:
        return self.by_pid and self.offset_ns is not None


class EventIndex:
    def __init__(self, events: Iterable[DriverEvent]) -> None:
        self._by_pid: dict[int | None, list[DriverEvent]] = defaultdict(list)
        listed = list(events)
        for event in listed:
            self._by_pid[event.pid].append(event)
        self._by_uptime = sorted((e for e in listed if e.uptime_ns is not None), key=_uptime)
        self._by_wall = sorted((e for e in listed if e.wall_ns is not None), key=_wall)

    def join(self, facts: Facts) -> list[Joined]:
        """The best match first."""
        if not facts.may_involve_driver or facts.by_user_event:
            return []
        before = facts.time_ns - facts.healthy_ns + _LONGEST_BURST_NS
        after = _span(facts) + 2 * _NAMED_AFTER_NS
        nearby = list(self._by_pid.get(facts.host_pid or facts.process.pid, ()))
        for events, key, now in (
            (self._by_uptime, _uptime, facts.time_ns),
            (self._by_uptime, _uptime, facts.time_ns + facts.process.raw_clock_offset_ns),
            (self._by_wall, _wall, facts.wall_ns),
        ):
            first = bisect_left(events, now - before, key=key)
            nearby += events[first : bisect_right(events, now + after, key=key)]
        matches = [_match(facts, event) for event in {e.id: e for e in nearby}.values()]
        found = sorted(filter(None, matches), key=_closeness)
        # A process can fail more than once: only the nearest event that names it is this one's.
        others = [joined for joined in found[1:] if not joined.by_pid]
        return (found[:1] + others)[:_MAX_JOINED]


def _uptime(event: DriverEvent) -> int:
    return event.uptime_ns or 0


def _wall(event: DriverEvent) -> int:
    return event.wall_ns or 0


def _span(facts: Facts) -> int:
    """A stall's events may come at any time while it lasts."""
    return int(facts.stall_seconds * 1e9) if facts.kind == "stall" else 0


def _closeness(joined: Joined) -> tuple[bool, bool, int]:
    return not joined.is_certain, not joined.by_pid, abs(joined.offset_ns or 0)


def _match(facts: Facts, event: DriverEvent) -> Joined | None:
    process, device = facts.process, facts.device
    if event.boot_id and process.boot_id and _bare(event.boot_id) != _bare(process.boot_id):
        return None
    by_pid = event.pid is not None and event.pid == (facts.host_pid or process.pid)
    by_pci = bool(event.pci and device.pci)
    if by_pci and event.pci != device.pci:
        return None
    if not by_pci and not by_pid and not _could_drive(event.driver, facts):
        return None
    names_another = event.pid is not None and facts.host_pid is not None and not by_pid
    # Another process's fault stays within that process, unless more comes of it.
    if not event.kinds or (names_another and set(event.kinds) <= {"fault", "unknown"}):
        return None
    offset = _offset(facts, event, _NAMED_AFTER_NS if by_pid else AFTER_NS)
    if offset is None:
        # A saved log's clock can be hours off, so its pid alone counts, for less.
        if not by_pid or event.stamped_on_arrival or event.historic or not facts.on_device:
            return None
    elif not facts.on_device and not by_pid and offset > BEFORE_NS:
        return None  # a call that was refused beforehand owes nothing to it
    return Joined(event, by_pci, by_pid, names_another, offset)


def _bare(boot_id: str) -> str:
    return boot_id.replace("-", "")


def _could_drive(driver: str, facts: Facts) -> bool:
    vendor = facts.device.vendor.lower()
    is_gpu = facts.device.is_gpu or facts.device.pci is not None
    return is_gpu and any(
        driver in drivers for name, drivers in _DRIVERS_BY_VENDOR.items() if name in vendor
    )


def _offset(facts: Facts, event: DriverEvent, after: int) -> int | None:
    offsets = []
    if event.uptime_ns is not None and (event.wall_ns is None or event.boot_id):
        offsets.append(event.uptime_ns - facts.time_ns)
        if not event.stamped_on_arrival:
            offsets.append(offsets[0] - facts.process.raw_clock_offset_ns)
    if event.wall_ns is not None and not (event.stamped_on_arrival and offsets):
        offsets.append(event.wall_ns - facts.wall_ns)
    slack = 0 if event.stamped_on_arrival else _LOG_CLOCK_SLACK_NS
    earliest = facts.healthy_ns - facts.time_ns - BEFORE_NS - event.duration_ns - slack
    fitting = [offset for offset in offsets if earliest <= offset <= _span(facts) + after + slack]
    return min(fitting, key=abs, default=None)
