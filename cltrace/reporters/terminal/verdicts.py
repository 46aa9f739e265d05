"""Incidents and hazards together, with their count, for a terminal."""

from collections.abc import Sequence

from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.incident import Incident
from cltrace.driverlog.event import DriverEvent
from cltrace.reporters.terminal.hazards import print_hazards
from cltrace.reporters.terminal.incidents import print_incidents
from cltrace.reporters.terminal.printing import console
from cltrace.text import plural, printable


def print_verdicts(
    incidents: list[Incident],
    hazards: list[Hazard],
    events: Sequence[DriverEvent] = (),
    verbose: bool = False,
) -> None:
    print_incidents(incidents, events, verbose)
    print_hazards(hazards, verbose)
    if (incidents or hazards) and not verbose:
        console().print("Add -v to see the evidence and all the advice.", style="dim")


def count_of(incidents: list[Incident], hazards: list[Hazard]) -> str:
    count = plural(len(incidents), "incident") if incidents else "No incidents"
    if hazards:
        count += f"{' and' if incidents else ', but'} {plural(len(hazards), 'hazard')}"
    return count


def print_last_line(line: str) -> None:
    console().print(printable(line), soft_wrap=True)
