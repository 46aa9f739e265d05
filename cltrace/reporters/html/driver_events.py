"""Puts driver events on a process's clock, where that can be done truthfully."""

from collections.abc import Iterable
from dataclasses import dataclass

from cltrace.detect.facts import Facts
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.join import EventIndex, Joined, is_elsewhere
from cltrace.driverlog.boot import same_boot
from cltrace.driverlog.event import DriverEvent
from cltrace.reporters.html.digest import Digest
from cltrace.text import iso_time

_MAX_UNRELATED = 20


@dataclass(frozen=True)
class EventMarker:
    event: DriverEvent
    time_ns: int | None  # None if the log's clock disagrees with the process's
    joined: bool


def joined_to(facts: Facts, incident: Incident) -> list[EventMarker]:
    times = {j.event.id: _time_of(j, facts) for j in EventIndex(incident.driver_events).join(facts)}
    return [
        EventMarker(event, times.get(event.id), joined=True) for event in incident.driver_events
    ]


def _time_of(joined: Joined, facts: Facts) -> int | None:
    if joined.offset_ns is None:
        return None
    time_ns, event = facts.time_ns + joined.offset_ns, joined.event
    # The join allows for drift. A drawing must not show a fault before the work that made it.
    too_early = facts.on_device and time_ns + event.duration_ns < facts.work.healthy_ns
    return None if too_early and not event.stamped_on_arrival else time_ns


def during(
    digest: Digest, events: Iterable[DriverEvent], but: list[EventMarker]
) -> list[EventMarker]:
    """Other events while the process ran. Only those stamped on arrival share its clock."""
    boot, known = digest.identity.boot_id, {marker.event.id for marker in but}
    last = max((max(c.start_ns, c.end_ns or 0) for c in digest.calls.values()), default=0)
    return [
        EventMarker(event, event.uptime_ns, joined=False)
        for event in events
        if event.stamped_on_arrival
        and event.id not in known
        and event.is_gpu
        and same_boot(event.boot_id, boot)
        and not is_elsewhere(event, digest.identity)
        and digest.identity.started_ns <= (event.uptime_ns or 0) <= last
    ][-_MAX_UNRELATED:]


def strays(events: Iterable[DriverEvent], incidents: Iterable[Incident]) -> list[DriverEvent]:
    """Those that hit no traced process, in reverse order."""
    joined = {event.id for incident in incidents for event in incident.driver_events}
    return [event for event in events if event.is_gpu and event.id not in joined][::-1]


def event_title(event: DriverEvent) -> str:
    xids = "".join(f", Xid {xid}" for xid in event.xids[:4])
    return f"{event.driver} {', '.join(event.kinds) or 'message'}{xids}"


def event_time(event: DriverEvent) -> str:
    if event.wall_ns:
        return readable_time(iso_time(event.wall_ns))
    if event.uptime_ns is None:
        return "no time given"
    return f"{event.uptime_ns / 1e9:.1f} s after boot"


def readable_time(iso: str) -> str:
    return f"{iso[:10]} {iso[11:19]} UTC"
