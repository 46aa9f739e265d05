"""`cltrace hazards`: the mistakes that have brought no error yet."""

import click

from cltrace.commands.inputs import PATH_HELP, gate, json_option, print_json, with_evidence
from cltrace.commands.work import WorkFilter, work_options
from cltrace.diagnosis.hazards import Hazard
from cltrace.evidence.evidence import Evidence
from cltrace.reporters.terminal.hazards import print_hazards
from cltrace.reporters.terminal.incidents import print_count
from cltrace.text import plural


@click.command(epilog=PATH_HELP)
@with_evidence
@click.option(
    "--all", "show_all", is_flag=True, help="Also print those that are only possible, as JSON does."
)
@work_options
@click.option("--fail", is_flag=True, help="Exit with 3 on a hazard above possible.")
@json_option
def command(
    evidence: Evidence, show_all: bool, work: WorkFilter, fail: bool, as_json: bool
) -> None:
    """Name the mistakes in PATH that have brought no error yet, such as races."""
    hazards = evidence.casebook.hazard_verdicts(work.has)
    doubts = work.tell_of_doubts(evidence)
    if as_json:
        print_json(hazards)
    else:
        _print(evidence, hazards, show_all, work.scope)
    if fail:
        gate(evidence, any(each.is_above_possible for each in hazards), doubts)


def _print(evidence: Evidence, hazards: list[Hazard], show_all: bool, scope: str) -> None:
    shown = [each for each in hazards if show_all or each.is_above_possible]
    print_hazards(shown)
    count = (plural(len(shown), "hazard") if shown else "No hazards") + scope
    if hidden := len(hazards) - len(shown):
        count += f", apart from {plural(hidden, 'possible one')} that --all shows"
    print_count(count, len(evidence.unreadable), evidence.is_empty)
