"""Incidents for a terminal."""

from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text

from cltrace.diagnosis.incident import Incident, Suspect
from cltrace.diagnosis.source import ALSO
from cltrace.driverlog.event import DriverEvent
from cltrace.reporters.brief import brief_of, count_and_nodes, works_of
from cltrace.reporters.occurrences import by_verdict, nodes_of, place_of
from cltrace.reporters.readings import describe_card, describe_readings
from cltrace.reporters.terminal.printing import (
    console,
    print_brief,
    print_sections,
)
from cltrace.text import iso_time

_STACK_LINES = 6
_LOG_LINES = 4
_OCCURRENCES = 10
_NODES = 100
_EVENTS = 200
_EVENTS_IN_BRIEF = 5


def _suspect_line(suspect: Suspect) -> str:
    line = f"{suspect.rank}. {suspect.kernel}{' (tied)' if suspect.tied else ''}"
    launched = f"launched at {suspect.where}" if suspect.where else ""
    return ", ".join(filter(None, (line, launched, suspect.size)))


def _occurrence_lines(incidents: list[Incident]) -> list[str]:
    if len(incidents) == 1:
        (one,) = incidents
        where = f"{one.app}, pid {one.pid} on {place_of(one)}, device {one.device}"
        return [where, f"{one.time}, {one.kind} {one.id}"]
    lines = [
        f"{each.time}, {each.kind} {each.id}, pid {each.pid} on {place_of(each)}, "
        f"device {each.device}"
        for each in incidents[-_OCCURRENCES:]
    ]
    latest = f", the latest {len(lines)}" if len(lines) < len(incidents) else ""
    return [f"{incidents[0].app}, {count_and_nodes(incidents, _NODES)}{latest}:", *lines]


def _job_lines(incidents: list[Incident]) -> list[str]:
    works = works_of(incidents)
    if earlier := len(works[:-_OCCURRENCES]):
        return [f"{earlier:,} earlier ones, which --json lists", *works[-_OCCURRENCES:]]
    return works


def _owner_lines(incidents: list[Incident]) -> list[str]:
    return list(filter(None, dict.fromkeys(each.owner.words for each in incidents[-_OCCURRENCES:])))


def _device_lines(incidents: list[Incident]) -> list[str]:
    """Of each device's latest occurrence."""
    latest = {(each.node or each.host, each.device): each for each in incidents[-_OCCURRENCES:]}
    lines = []
    for each in latest.values():
        if told := ", ".join(filter(None, (describe_card(each), describe_readings(each)))):
            device = f"{each.device} of {each.node}" if nodes_of(incidents)[1:] else each.device
            lines.append(f"{device} at {each.time}: {told}" if incidents[1:] else told)
    return lines


def _in_full(occurrences: list[Incident]) -> dict[str, list[str]]:
    incident = occurrences[0]
    return {
        "Where": _occurrence_lines(occurrences),
        "During": _job_lines(occurrences),
        "Owner": _owner_lines(occurrences),
        "Do": incident.advice,
        "Suspects": [_suspect_line(suspect) for suspect in incident.suspects],
        "Evidence": [each for each in incident.evidence if not each.startswith(ALSO)],
        "Unseen": incident.unseen,
        "Driver": [line for each in incident.driver_events for line in each.lines[:_LOG_LINES]],
        "Device": _device_lines(occurrences),
        "Stack": incident.stack[-_STACK_LINES:],
    }


def print_incidents(
    incidents: list[Incident], events: Sequence[DriverEvent], verbose: bool
) -> None:
    out = console()
    for occurrences in by_verdict(incidents):
        brief = brief_of(occurrences)
        print_brief(
            out, replace(brief, sections=_in_full(occurrences)) if verbose else brief, "red"
        )
    joined = {event.id for incident in incidents for event in incident.driver_events}
    others = [event for event in events if event.id not in joined]
    if others:
        out.print(Text("Driver events that hit no traced process", style="bold"))
        most = _EVENTS if verbose else _EVENTS_IN_BRIEF
        lines = [_event_line(event) for event in others[-most:]]
        if earlier := others[:-most]:
            lines.insert(0, f"{len(earlier):,} earlier ones, which cltrace driver-log lists")
        print_sections(out, {"": lines})
        out.print()


def _event_line(event: DriverEvent) -> str:
    when = (
        iso_time(event.wall_ns)
        if event.wall_ns
        else f"{(event.uptime_ns or 0) / 1e9:.1f} s after boot"
    )
    line = f"{when}  {event.driver} {event.pci or 'unknown device'}: {', '.join(event.kinds)}"
    line += "".join(f", Xid {xid}" for xid in event.xids)
    line += "" if event.pid is None else f", pid {event.pid}"
    return f"{line}, on {event.node}" if event.node else line
