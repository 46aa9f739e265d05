"""What labels say of an incident or a driver event, and the `_info` metrics on the latest."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.detect.facts import Error, Facts, Stall
from cltrace.diagnosis.causes import CAUSES
from cltrace.diagnosis.incident import Incident
from cltrace.driverlog.actions import gravest
from cltrace.driverlog.event import DriverEvent
from cltrace.driverlog.xids import describe_xid
from cltrace.text import format_bytes, listed, plural
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.series import Labels, SeriesSet, as_served

_MOST = 100
_MINUTE_NS = 60 * 10**9
# Each incident shown is a new series in Prometheus, so one speaks for all of its period.
_PERIOD_NS = 10 * _MINUTE_NS
_GRAVEST_OF_NS = 20 * _MINUTE_NS
_NOT_ITS_DOING = ("device_reset", "hardware_error")


class Judged(NamedTuple):
    facts: Facts
    incident: Incident


def incident_info(judged: Iterable[Judged], series: SeriesSet) -> list[Labels]:
    alike: dict[Labels, list[Judged]] = defaultdict(list)
    for each in sorted(judged, key=lambda each: -each.facts.last_wall_ns):
        alike[each.incident.app, each.incident.device, each.incident.cause].append(each)
    served: dict[Labels, Labels] = {}
    for given, newest_first in list(alike.items())[:_MOST]:
        key = series.labels(metric.INCIDENTS, given)
        if key not in served:
            served[key] = (*key, *describe(_example(newest_first)))
    return list(served.values())


def _example(newest_first: Sequence[Judged]) -> Judged:
    """The first of the latest period, unless another of the last minutes is graver."""
    since = newest_first[0].facts.last_wall_ns - _PERIOD_NS
    return max(
        (each for each in newest_first if each.facts.last_wall_ns >= since or _goes_on(each)),
        key=lambda each: (
            _goes_on(each) or is_fatal(each),
            not each.incident.recovered,
            each.facts.last_wall_ns // _PERIOD_NS,
            -each.facts.wall_ns,
        ),
    )


def _goes_on(judged: Judged) -> bool:
    return isinstance(judged.facts, Stall) and judged.facts.ended is None


def is_fatal(judged: Judged) -> bool:
    facts = judged.facts
    return _kills_context(judged.incident.cause) or (isinstance(facts, Error) and facts.dead)


def _kills_context(cause: str) -> bool:
    """An overrun lands in a guard zone, and the driver never hears of it."""
    return CAUSES[cause].is_on_device and cause != "buffer_overrun"


def describe(judged: Judged) -> Labels:
    """Its id, confidence, kernel, size, Xids, and whether it was fatal."""
    incident = judged.incident
    is_hardware = incident.cause == "hardware_error"
    events = [event for event in incident.driver_events if is_hardware or not event.is_minor]
    told = (
        incident.id,
        incident.confidence,
        listed(incident.first_suspects, "or", most=3),
        _size(judged),
        _xids(events),
        str(is_fatal(judged)).lower(),
    )
    return as_served(told)


def _size(judged: Judged) -> str:
    """Of the first suspect launch, or else of the call that failed."""
    facts, suspects = judged.facts, judged.incident.suspects
    if not suspects:
        refused = None if facts.on_device else facts.call
        return format_bytes(refused.bytes) if refused and refused.bytes else ""
    first = suspects[0]
    job_size = next((call.job_size for call in facts.calls_named if call.id == first.call), None)
    parts = (
        first.work_items and plural(first.work_items, "work-item"),
        first.bytes and f"{format_bytes(first.bytes)} of buffers",
        job_size and f"job size {job_size:,.15g}",
    )
    return ", ".join(part for part in parts if part)


def _xids(events: Iterable[DriverEvent]) -> str:
    return ", ".join(dict.fromkeys(str(xid) for event in events for xid in event.xids))


def driver_event_info(
    events: Iterable[DriverEvent], judged: Iterable[Judged], series: SeriesSet
) -> list[Labels]:
    alike: dict[Labels, list[DriverEvent]] = defaultdict(list)
    for event in sorted(events, key=lambda event: -(event.wall_ns or 0)):
        for kind in () if event.historic else event.kinds:
            alike[event.pci or "unknown", event.driver, kind].append(event)
    hit: dict[str, list[Incident]] = defaultdict(list)
    for _, incident in judged:
        for event in incident.driver_events:
            hit[event.id].append(incident)
    info = []
    for key, newest_first in list(alike.items())[:_MOST]:
        event = _gravest(newest_first, series.now()) if key[2] == "hardware" else newest_first[0]
        app = cause = ""
        if blamed := culprit(hit[event.id]):
            app, _, cause = series.labels(metric.INCIDENTS, (blamed.app, "", blamed.cause))
        labels = series.labels(metric.DRIVER_EVENTS, key)
        info.append((*labels, *describe_event(event), app, cause))
    return info


def describe_event(event: DriverEvent) -> Labels:
    """Its Xids, reason, action and process."""
    reason = event.reason or (describe_xid(event.xids[0]) if event.xids else "")
    action = event.action.value if event.action else ""
    return as_served((_xids([event]), reason, action, event.process or ""))


def _gravest(newest_first: Sequence[DriverEvent], now: float) -> DriverEvent:
    """A harmless error must not hide an earlier, grave one."""
    since = now * 1e9 - _GRAVEST_OF_NS
    recent = [event for event in newest_first if (event.wall_ns or 0) >= since] or newest_first[:1]
    grave = [event for event in recent if not event.is_minor] or recent
    action = gravest(event.action for event in grave)
    return next(event for event in grave if event.action == action)


def culprit(hit: Sequence[Incident]) -> Incident | None:
    """Of the incidents that came with one event. None where the evidence fits several apps."""
    blamed = [e for e in hit if _kills_context(e.cause) and e.cause not in _NOT_ITS_DOING]
    for confidence in (CONFIRMED, LIKELY):
        if found := {each.app: each for each in blamed if each.confidence == confidence}:
            return found.popitem()[1] if len(found) == 1 else None
    return None
