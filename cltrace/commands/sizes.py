"""`cltrace sizes`: whether failures depend on the size of the work."""

import click

from cltrace.commands.inputs import PATH_HELP, json_option, print_json, with_evidence
from cltrace.evidence.evidence import Evidence
from cltrace.reporters.terminal.sizes import print_sizes


@click.command(epilog=PATH_HELP)
@with_evidence
@json_option
def command(evidence: Evidence, as_json: bool) -> None:
    """Show each kernel's failure rate by size, and the size that will reach the watchdog."""
    found = evidence.casebook.sizes()
    if as_json:
        print_json(found)
    elif not evidence.is_empty:
        print_sizes(found)
