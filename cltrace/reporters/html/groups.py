"""Which incidents tell the same story, and which story matters most."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from cltrace.diagnosis.facts import ERROR
from cltrace.diagnosis.incident import CONFIRMED, LIKELY, Incident
from cltrace.errors import CltraceError

# A stall comes before a death, which is often only someone ending the stall.
_GRAVEST_FIRST = (
    "hardware_error",
    "kernel_fault",
    "watchdog_timeout",
    "device_reset",
    "memory_exhausted",
    "buffer_too_large",
    "undetermined",
    "long_running",
    "process_died",
    "used_after_fork",
    "launch_limits",
    "build_failure",
    "failed_dependency",
    "invalid_call",
)
_GRAVITY = {cause: -place for place, cause in enumerate(_GRAVEST_FIRST, -len(_GRAVEST_FIRST))}


@dataclass
class Group:
    cause: str
    kernel: str | None
    incidents: list[Incident]  # the most telling first

    @property
    def latest(self) -> str:
        return max(incident.time for incident in self.incidents)


def grouped(incidents: list[Incident]) -> list[Group]:
    """By cause and first suspect; the gravest first, then the latest."""
    alike: dict[tuple[str, str | None], list[Incident]] = defaultdict(list)
    for incident in sorted(incidents, key=_telling, reverse=True):
        kernel = incident.suspects[0].kernel if incident.suspects else None
        alike[incident.cause, kernel].append(incident)
    groups = [Group(cause, kernel, members) for (cause, kernel), members in alike.items()]
    return sorted(groups, key=lambda g: (_GRAVITY.get(g.cause, 0), g.latest), reverse=True)


def _telling(incident: Incident) -> tuple[bool, bool, bool, str]:
    sure = incident.confidence
    return sure == CONFIRMED, sure == LIKELY, incident.kind == ERROR, incident.time


def to_show_in_full(groups: list[Group], lead_id: str | None, most: int) -> list[Incident]:
    """The lead, then one of each group before a second of any."""
    rounds = zip_longest(*(group.incidents[:most] for group in groups[:most]))
    chosen = list(islice(filter(None, chain.from_iterable(rounds)), most))
    if lead_id is None:
        return chosen
    found = [i for group in groups for i in group.incidents if i.id.startswith(lead_id)]
    if len(found) != 1:
        how_many = "more than one incident has" if found else "no incident has"
        raise CltraceError(f"{how_many} the id {lead_id!r}; `cltrace explain` lists the ids")
    return [*found, *(incident for incident in chosen if incident is not found[0])][:most]
