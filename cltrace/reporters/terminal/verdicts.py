"""Incidents and hazards together, with their count, for a terminal."""

from collections.abc import Sequence

from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.incident import Incident
from cltrace.driverlog.event import DriverEvent
from cltrace.reporters.terminal.hazards import print_hazards
from cltrace.reporters.terminal.incidents import print_count, print_incidents
from cltrace.text import plural


def print_verdicts(
    incidents: list[Incident],
    hazards: list[Hazard],
    events: Sequence[DriverEvent] = (),
    *,
    scope: str = "",
    unreadable: int = 0,
    is_empty: bool = False,
) -> None:
    print_incidents(incidents, events)
    print_hazards(hazards)
    count = plural(len(incidents), "incident") if incidents else "No incidents"
    if hazards:
        count += f"{' and' if incidents else ', but'} {plural(len(hazards), 'hazard')}"
    print_count(count + scope, unreadable, is_empty)
