"""`cltrace explain`: each incident, with its cause."""

from dataclasses import replace

import click

from cltrace.commands.findings import Shown, findings_in, ignore_option, verbose_option
from cltrace.commands.inputs import PATH_HELP, gate, json_option, print_json, with_evidence
from cltrace.commands.work import WorkFilter, work_options
from cltrace.diagnosis.ignoring import Ignored
from cltrace.doctor.loader import with_load_errors
from cltrace.evidence.evidence import Evidence
from cltrace.reporters.occurrences import leading_with
from cltrace.reporters.terminal import verdicts


@click.command(epilog=PATH_HELP)
@with_evidence
@work_options
@ignore_option
@click.option(
    "--fail",
    is_flag=True,
    help="Exit with 3 on an incident, unless recovered from, or a hazard above possible.",
)
@verbose_option
@json_option
def command(
    evidence: Evidence, work: WorkFilter, ignored: Ignored, fail: bool, verbose: bool, as_json: bool
) -> None:
    """Say why each failure in PATH happened, and what to do."""
    found = findings_in(evidence, work, ignored)
    if as_json:
        print_json(with_load_errors(found.incidents))
        found.qualify_json()
    else:
        as_asked = [leading_with(each, work.has) for each in found.incidents]
        print_verdicts(replace(found, incidents=as_asked), verbose)
    if fail:
        trips = bool(found.notable_hazards) or not all(x.recovered for x in found.incidents)
        gate(trips, found.silence)


def print_verdicts(found: Shown, verbose: bool) -> None:
    verdicts.print_verdicts(
        with_load_errors(found.incidents), found.notable_hazards, found.events, verbose
    )
    verdicts.print_last_line(found.last_line)
