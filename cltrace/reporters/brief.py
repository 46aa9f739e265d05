"""A verdict in about six lines: the cause, the user's line, the input and what to do."""

import re
import shlex
from collections.abc import Iterable

from cltrace import hazards
from cltrace.brief import Brief, describe_work
from cltrace.detect.facts import JobItem
from cltrace.diagnosis import causes
from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.source import ALSO
from cltrace.recording.source import SourcePlace
from cltrace.reporters.occurrences import nodes_of
from cltrace.text import listed, plural

_ADVICE = 2
_SUSPECTS = 3
_KERNEL_SOURCE = re.compile(r"line \d+\b|work-item \(")


def works_of(incidents: Iterable[Incident]) -> list[str]:
    hit = (each for x in incidents for each in (JobItem(x.job, x.item), *x.repeated_in))
    return [*filter(None, dict.fromkeys(describe_work(each.job, each.item) for each in hit))]


def brief_of(occurrences: list[Incident]) -> Brief:
    """Of incidents that share a verdict, the oldest first."""
    incident = occurrences[0]
    marks = [incident.cause, incident.confidence, *(["recovered"] if incident.recovered else [])]
    works = works_of(occurrences)
    others = f", and {plural(len(works) - 1, 'other')}" if works[1:] else ""
    return Brief(
        f"{causes.TITLES[incident.cause]} ({', '.join(marks)})",
        incident.summary,
        _source_lines(incident),
        {
            "Line": _lines(incident),
            "During": [works[0] + others] if works else [],
            "Where": [_where(occurrences)],
            "Do": incident.advice[:_ADVICE],
        },
    )


def brief_of_hazard(hazard: Hazard) -> Brief:
    work = describe_work(hazard.job, hazard.item)
    process = f"pid {hazard.pid} on {hazard.node or hazard.host}"
    is_placed = any(site in hazard.summary for site in hazard.sites)
    return Brief(
        f"Hazard: {hazards.TITLES[hazard.cause]} ({hazard.cause}, {hazard.confidence})",
        hazard.summary,
        [each for each in hazard.evidence if _KERNEL_SOURCE.match(each)],
        {
            "Line": [listed(hazard.sites)] if hazard.sites and not is_placed else [],
            "During": [f"{work}, when it was found"] if work else [],
            "Where": [f"{hazard.app}, {process}, at {hazard.time}, {how_often(hazard)}"],
            "Do": hazard.advice[:_ADVICE],
        },
    )


def how_often(hazard: Hazard) -> str:
    processes = f" in {hazard.processes:,} processes" if hazard.processes > 1 else ""
    return f"seen {plural(hazard.count, 'time')}{processes}"


def _source_lines(incident: Incident) -> list[str]:
    source = incident.source
    lines = []
    if source and source.line:
        place = SourcePlace(source.line, source.file, source.function)
        lines.append(f"{place}:  {source.text}" if source.text else str(place))
    if source:
        launch = next(
            (each.where for each in incident.suspects if each.kernel == source.kernel), None
        )
        item = f"work-item ({', '.join(map(str, source.work_item))})" if source.work_item else ""
        lines.append("; ".join(filter(None, (item, launch and f"launched at {launch}"))))
    lines += [each for each in incident.evidence if each.startswith(ALSO)]
    if incident.capsule:
        lines.append(f"to run it again: cltrace replay {shlex.quote(incident.capsule)}")
    return list(filter(None, lines))


def _lines(incident: Incident) -> list[str]:
    """A fault shows late, so the launch matters more than the call that failed."""
    launched = [each for each in incident.suspects if each.where]
    if incident.source and any(each.kernel == incident.source.kernel for each in launched):
        return []  # it stands under the line of kernel source
    if not launched:
        return [incident.where] if incident.where else []
    lines = [f"{each.where} launched {each.kernel}" for each in launched[:_SUSPECTS]]
    if others := len(incident.suspects) - len(lines):
        lines[-1] += f", and there {'are' if others > 1 else 'is'} {plural(others, 'more suspect')}"
    return lines


def count_and_nodes(occurrences: list[Incident], most: int) -> str:
    count = plural(len(occurrences), "occurrence")
    nodes = nodes_of(occurrences)
    return f"{count} on {len(nodes):,} nodes ({listed(nodes, most=most)})" if nodes[1:] else count


def _where(occurrences: list[Incident]) -> str:
    latest = occurrences[-1]
    process = f"pid {latest.pid} on {latest.node or latest.host}"
    owner = f" ({latest.owner.words})" if latest.owner.words else ""
    if occurrences[1:]:
        count = count_and_nodes(occurrences, most=3)
        return f"{latest.app}, {count}, the latest in {process}{owner}, at {latest.time}"
    often = f"{latest.repeats:,} times " if latest.repeats > 1 else ""
    when = f"from {latest.time} to {latest.last_time}" if latest.went_on else f"at {latest.time}"
    return f"{latest.app}, {process}{owner}, {often}{when}"
