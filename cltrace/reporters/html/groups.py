"""Which incidents tell the same story, and which story matters most."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest

from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.detect.facts import ERROR
from cltrace.diagnosis.causes import CAUSES
from cltrace.diagnosis.incident import Incident
from cltrace.errors import CltraceError
from cltrace.reporters.occurrences import by_verdict

_GRAVITY = {cause: len(CAUSES) - place for place, cause in enumerate(CAUSES)}


@dataclass
class Group:
    cause: str
    kernels: list[str]
    incidents: list[Incident]  # the most informative first

    @cached_property
    def verdicts(self) -> list[list[Incident]]:
        return by_verdict(self.incidents)

    @property
    def latest(self) -> str:
        return max(incident.time for incident in self.incidents)


def grouped(incidents: list[Incident]) -> list[Group]:
    """By cause and first suspects; the gravest first, then the latest."""
    alike: dict[tuple[str, frozenset[str]], list[Incident]] = defaultdict(list)
    for incident in sorted(incidents, key=_informative, reverse=True):
        alike[incident.cause, frozenset(incident.first_suspects)].append(incident)
    groups = [Group(own[0].cause, own[0].first_suspects, own) for own in alike.values()]
    return sorted(groups, key=lambda g: (_GRAVITY.get(g.cause, 0), g.latest), reverse=True)


def _informative(incident: Incident) -> tuple[bool, bool, bool, str]:
    sure = incident.confidence
    return sure == CONFIRMED, sure == LIKELY, incident.kind == ERROR, incident.time


def _in_turns(verdicts: list[list[Incident]], most: int) -> list[Incident]:
    return list(islice(filter(None, chain.from_iterable(zip_longest(*verdicts[:most]))), most))


def to_show_in_full(groups: list[Group], lead_id: str | None, most: int) -> list[Incident]:
    """The lead, then one of each group before a second of any, and likewise of its verdicts."""
    rounds = zip_longest(*(_in_turns(group.verdicts, most) for group in groups[:most]))
    chosen = list(islice(filter(None, chain.from_iterable(rounds)), most))
    if lead_id is None:
        return chosen
    found = [i for group in groups for i in group.incidents if i.id.startswith(lead_id)]
    if len(found) != 1:
        how_many = "more than one incident has" if found else "no incident has"
        raise CltraceError(f"{how_many} the id {lead_id!r}; `cltrace explain -v` lists the ids")
    return [*found, *(incident for incident in chosen if incident is not found[0])][:most]
