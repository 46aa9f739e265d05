"""Incidents that are one verdict to a reader, as when several workers retry one bad input."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from cltrace.detect.facts import JobItem
from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.incident import Incident

# With its unit, and not within a name such as blur3.
_FIGURE = re.compile(r"\b\d[\da-f,.:]*( ?([KMGT]iB|B|bytes?|[nµum]?s|min|h)\b)?")
_FOLDER = re.compile(r"(?<!\S)/\S*/")


def _verdict(incident: Incident, with_figures: bool) -> Hashable:
    """Without folders, since a scheduler may give each job one of its own."""
    summary = _FOLDER.sub("", incident.summary)
    suspects = tuple(
        (each.kernel, each.bytes, each.work_items) if with_figures else each.kernel
        for each in incident.suspects
    )
    # With suspects, a summary can differ by a run time alone.
    subject = suspects or (summary if with_figures else _FIGURE.sub("", summary))
    judged = (incident.cause, incident.confidence, incident.recovered)
    return (
        incident.app,
        incident.kind,
        *judged,
        incident.api,
        incident.code,
        *(site and site.rpartition("/")[2] for site in (incident.site, incident.user_site)),
        subject,
        incident.source and (incident.source.argument, incident.source.line),
    )


def by_verdict(incidents: Iterable[Incident]) -> list[list[Incident]]:
    """Each verdict's occurrences, in the order given. What fails alike on several nodes is one
    verdict, though each node had its own input, devices and pids."""
    incidents = list(incidents)
    nodes: dict[Hashable, set[str]] = defaultdict(set)
    for incident in incidents:
        nodes[_verdict(incident, False)].update(nodes_of([incident]))
    alike: dict[Hashable, list[Incident]] = defaultdict(list)
    for incident in incidents:
        is_local = len(nodes[_verdict(incident, False)]) < 2
        alike[is_local, _verdict(incident, is_local)].append(incident)
    return list(alike.values())


def leading_with(incident: Incident, is_wanted: Callable[[JobItem], bool]) -> Incident:
    """For a list that was filtered by job or item, which must name the one that was asked for."""
    own = JobItem(incident.job, incident.item)
    hit = [own, *incident.repeated_in, *(JobItem(x.job, x.item) for x in incident.suspects)]
    wanted = next(filter(is_wanted, hit), own)
    if wanted == own:
        return incident
    others = [each for each in (own, *incident.repeated_in) if each != wanted]
    return replace(incident, job=wanted.job, item=wanted.item, repeated_in=others)


def nodes_of(incidents: Iterable[Incident]) -> list[str]:
    return sorted({each.node for each in incidents if each.node})


def place_of(found: Incident | Hazard) -> str:
    """The node, and the process's own name for its host where that is another."""
    return found.host if found.node in (None, found.host) else f"{found.host} (node {found.node})"
