"""`cltrace export`: a timeline for Perfetto, or a bundle for a ticket."""

from pathlib import Path

import click

from cltrace.commands.inputs import PATH_HELP, complain, with_evidence
from cltrace.evidence.evidence import Evidence
from cltrace.output import replacing
from cltrace.recording.reader import Recording
from cltrace.reporters.perfetto import Timeline
from cltrace.text import plural


def _write_perfetto(evidence: Evidence, target: Path) -> None:
    casebook = evidence.casebook
    with target.open("wb") as file:
        timeline = Timeline(file)

        def add(recording: Recording) -> None:
            if lost := timeline.add_recording(recording):
                complain(f"{recording.shown_as}: {plural(lost, 'record')} overwritten or damaged")

        evidence.each_recording(add)
        if left_out := timeline.add_diagnosis(casebook, evidence.calls_before):
            complain(f"left out {plural(left_out, 'driver event')} whose time cannot be told")


@click.command(epilog=PATH_HELP)
@with_evidence
@click.option(
    "--format",
    "form",
    type=click.Choice(["perfetto", "bundle"]),
    required=True,
    help="A trace for Perfetto's viewer, or one file that every cltrace command opens.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    required=True,
    help="The file to write.",
)
@click.option(
    "--capsules",
    "with_capsules",
    is_flag=True,
    help="Put the capsules in the bundle too. They hold kernels' source and inputs.",
)
def command(evidence: Evidence, form: str, output: Path, with_capsules: bool) -> None:
    """Write what PATH holds as a timeline or as a bundle."""
    if with_capsules and form != "bundle":
        raise click.UsageError("--capsules needs --format bundle")
    with replacing(output, evidence.paths, private=with_capsules) as partial:
        if form == "bundle":
            evidence.write_bundle(partial, with_capsules)
        else:
            _write_perfetto(evidence, partial)
