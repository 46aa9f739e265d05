"""`cltrace hazards`: the mistakes that have brought no error yet."""

import click

from cltrace.commands.findings import Shown, hazards_in, ignore_option, verbose_option
from cltrace.commands.inputs import PATH_HELP, gate, json_option, print_json, with_evidence
from cltrace.commands.work import WorkFilter, work_options
from cltrace.diagnosis.ignoring import Ignored
from cltrace.evidence.evidence import Evidence
from cltrace.reporters.terminal.verdicts import print_last_line, print_verdicts
from cltrace.text import plural


@click.command(epilog=PATH_HELP)
@with_evidence
@click.option(
    "--all", "show_all", is_flag=True, help="Also print those that are only possible, as JSON does."
)
@work_options
@ignore_option
@click.option("--fail", is_flag=True, help="Exit with 3 on a hazard above possible.")
@verbose_option
@json_option
def command(
    evidence: Evidence,
    show_all: bool,
    work: WorkFilter,
    ignored: Ignored,
    fail: bool,
    verbose: bool,
    as_json: bool,
) -> None:
    """Name the mistakes in PATH that have brought no error yet, such as races."""
    found = hazards_in(evidence, work, ignored)
    if as_json:
        print_json(found.hazards)
        found.qualify_json()
    else:
        _print(found, show_all, verbose)
    if fail:
        gate(bool(found.notable_hazards), found.silence)


def _print(found: Shown, show_all: bool, verbose: bool) -> None:
    shown = found.hazards if show_all else found.notable_hazards
    print_verdicts([], shown, verbose=verbose)
    hidden = len(found.hazards) - len(shown)
    left_out = [f"{plural(hidden, 'possible one')} that --all shows"] if hidden else []
    print_last_line(
        found.ending(plural(len(shown), "hazard") if shown else "No hazards", *left_out)
    )
