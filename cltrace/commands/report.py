"""`cltrace report`: one HTML file that says what happened."""

from pathlib import Path

import click

from cltrace.commands.inputs import PATH_HELP, with_evidence
from cltrace.evidence.evidence import Evidence
from cltrace.reporters.html import write_report
from cltrace.text import printable


@click.command(epilog=PATH_HELP)
@with_evidence
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE.html",
    help="Where to write the report.",
)
@click.option(
    "--incident",
    metavar="ID",
    help="Open on this incident; the start of its id is enough. Default: the gravest.",
)
def command(evidence: Evidence, output: Path, incident: str | None) -> None:
    """Write a report on PATH: one HTML file, which needs no network."""
    write_report(evidence, output, incident)
    click.echo(f"Wrote {printable(str(output))}", err=True)
