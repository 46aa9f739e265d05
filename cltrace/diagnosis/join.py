"""Which driver events belong to an incident: by device, by process and by time.

If either PCI address is unknown, the event must name the process or come from the device vendor's
driver, which is how a Mali, an Adreno or a VideoCore is joined. A mere fault that names another
process is that process's own.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from cltrace.detect.facts import Death, Error, Facts, Stall
from cltrace.driverlog.boot import same_boot
from cltrace.driverlog.drivers import DRIVERS
from cltrace.driverlog.event import DriverEvent
from cltrace.recording import codes
from cltrace.recording.model import Device, Identity

_SECOND = 1_000_000_000
BEFORE_NS = 2 * _SECOND
AFTER_NS = 10 * _SECOND
_NAMED_AFTER_NS = 30 * _SECOND
_LOG_CLOCK_SLACK_NS = 3 * _SECOND
_LONGEST_BURST_NS = 60 * _SECOND
_MAX_JOINED = 4
_MAKERS = {driver.name: driver.maker for driver in DRIVERS}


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
        if not facts.may_involve_driver:
            return []
        before = facts.time_ns - facts.work.healthy_ns + _LONGEST_BURST_NS
        after = _span(facts) + 2 * _NAMED_AFTER_NS
        nearby = [event for number in _ids(facts) for event in self._by_pid.get(number, ())]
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
        others = [j for j in found[1:] if not j.by_pid or _sort_of(j) != _sort_of(found[0])]
        return (found[:1] + others)[:_MAX_JOINED]


def knows_driver_of(device: Device) -> bool:
    """Whether the kernel's messages about this GPU would be understood."""
    # Qualcomm's own OpenCL can run on kgsl, and the VideoCore IV has vc4.
    if "qualcomm" in device.platform.lower() or "VideoCore IV" in device.name:
        return False
    return any(map(device.is_gpu_of, _MAKERS.values()))


def is_elsewhere(event: DriverEvent, process: Identity) -> bool:
    """Whether it is known to be of another boot, or of another machine."""
    is_same_boot = same_boot(event.boot_id, process.boot_id)
    # A host's own name need not be what its exporter calls it.
    node = process.node if is_same_boot else process.machine
    return is_same_boot is False or bool(node and event.node and node != event.node)


def log_window(facts: Facts) -> tuple[int, int]:
    """The first and the last time since the boot at which a driver could have told of it."""
    return facts.work.healthy_ns - BEFORE_NS, facts.time_ns + _span(facts) + AFTER_NS


def _uptime(event: DriverEvent) -> int:
    return event.uptime_ns or 0


def _wall(event: DriverEvent) -> int:
    return event.wall_ns or 0


def _span(facts: Facts) -> int:
    """A stall's events may come at any time while it lasts."""
    return int(facts.seconds * 1e9) if isinstance(facts, Stall) else 0


def _sort_of(joined: Joined) -> tuple[bool, bool]:
    return joined.event.is_minor, not joined.event.is_gpu


def _closeness(joined: Joined) -> tuple[bool, bool, bool, int]:
    distance = abs(joined.offset_ns or 0)
    return joined.event.is_minor, not joined.is_certain, not joined.by_pid, distance


def _ids(facts: Facts) -> set[int]:
    """The process's own on the host, and its threads' if they are the host's too."""
    pid = facts.host_pid or facts.process.pid
    return {pid, *(facts.work.threads if pid == facts.process.pid else ())}


def _is_about(facts: Facts, event: DriverEvent, by_pid: bool) -> bool:
    device = facts.device
    if not event.is_gpu:
        return isinstance(facts, Death) and by_pid
    if isinstance(facts, Error) and facts.code in codes.NO_DEVICE_CODES and not facts.on_device:
        return "setup" in event.kinds or "lost" in event.kinds
    if "setup" in event.kinds and len(event.kinds) == 1:
        return False
    if event.pci and device.pci:
        return device.is_at(event.pci)
    maker = _MAKERS.get(event.driver)
    return by_pid or (maker is not None and device.is_gpu_of(maker))


def _match(facts: Facts, event: DriverEvent) -> Joined | None:
    by_pid = event.pid == (facts.host_pid or facts.process.pid) or (
        event.pid_may_be_thread and event.pid in _ids(facts)
    )
    if is_elsewhere(event, facts.process) or not _is_about(facts, event, by_pid):
        return None
    names_another = event.pid is not None and facts.host_pid is not None and not by_pid
    # Another process's fault stays within that process, unless more comes of it.
    if not event.kinds or (names_another and set(event.kinds) <= {"fault", "unknown"}):
        return None
    offset = _offset(facts, event, _NAMED_AFTER_NS if by_pid else AFTER_NS)
    if offset is None:
        # A saved log's clock can be hours off, so its pid alone counts, for less.
        is_lasting = facts.on_device or "setup" in event.kinds
        if not (by_pid and is_lasting) or event.stamped_on_arrival or event.historic:
            return None
    elif not facts.on_device and not by_pid and offset > BEFORE_NS:
        return None  # a call that was refused beforehand owes nothing to it
    return Joined(event, bool(event.pci and facts.device.pci), by_pid, names_another, offset)


def _offset(facts: Facts, event: DriverEvent, after: int) -> int | None:
    offsets = []
    if event.uptime_ns is not None and (event.wall_ns is None or event.boot_id):
        offsets.append(event.uptime_ns - facts.time_ns)
        if not event.stamped_on_arrival:
            offsets.append(offsets[0] - facts.process.raw_clock_offset_ns)
    if event.wall_ns is not None and not (event.stamped_on_arrival and offsets):
        offsets.append(event.wall_ns - facts.wall_ns)
    slack = 0 if event.stamped_on_arrival else _LOG_CLOCK_SLACK_NS
    earliest = facts.work.healthy_ns - facts.time_ns - BEFORE_NS - event.duration_ns - slack
    fitting = [offset for offset in offsets if earliest <= offset <= _span(facts) + after + slack]
    return min(fitting, key=abs, default=None)
