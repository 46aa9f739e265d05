"""`cltrace explain`: each incident, with its cause."""

import click

from cltrace.commands.inputs import PATH_HELP, gate, json_option, print_json, with_evidence
from cltrace.commands.work import WorkFilter, work_options
from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.incident import Incident
from cltrace.doctor.loader import with_load_errors
from cltrace.evidence.evidence import Evidence
from cltrace.reporters.terminal import verdicts


@click.command(epilog=PATH_HELP)
@with_evidence
@work_options
@click.option(
    "--fail",
    is_flag=True,
    help="Exit with 3 on an incident, unless recovered from, or a hazard above possible.",
)
@json_option
def command(evidence: Evidence, work: WorkFilter, fail: bool, as_json: bool) -> None:
    """Say why each failure in PATH happened, and what to do."""
    every = evidence.casebook.incidents()
    incidents = with_load_errors(list(filter(work.has_incident, every)))
    hazards = _notable_hazards(evidence, work)
    doubts = work.tell_of_doubts(evidence, every)
    if as_json:
        print_json(incidents)
    else:
        _print(evidence, work, incidents, hazards)
    if fail:
        trips = bool(hazards) or not all(each.recovered for each in incidents)
        gate(evidence, trips, doubts)


def _notable_hazards(evidence: Evidence, work: WorkFilter) -> list[Hazard]:
    hazards = evidence.casebook.hazard_verdicts(work.has)
    return [each for each in hazards if each.is_above_possible]


def print_verdicts(evidence: Evidence) -> None:
    incidents = with_load_errors(evidence.casebook.incidents())
    _print(evidence, WorkFilter(), incidents, _notable_hazards(evidence, WorkFilter()))


def _print(
    evidence: Evidence, work: WorkFilter, incidents: list[Incident], hazards: list[Hazard]
) -> None:
    verdicts.print_verdicts(
        incidents,
        hazards,
        # With a filter, an event that hit another job would read as having hit nobody.
        [] if work.scope else evidence.casebook.gpu_events,
        scope=work.scope,
        unreadable=len(evidence.unreadable),
        is_empty=evidence.is_empty,
    )
