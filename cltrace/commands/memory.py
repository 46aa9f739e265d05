"""`cltrace memory`: what holds the devices' memory."""

from collections.abc import Sequence
from pathlib import Path

import click

from cltrace.commands.inputs import (
    PATH_HELP,
    complain,
    json_option,
    opened,
    path_argument,
    print_json,
)
from cltrace.commands.work import job_named, job_option
from cltrace.diagnosis.memory import memory, of_job
from cltrace.reporters.terminal.memory import print_memory


@click.command(epilog=PATH_HELP)
@path_argument
@click.option(
    "--by",
    type=click.Choice(["line", "job"], case_sensitive=False),
    default="line",
    show_default=True,
    help="A row for each line that allocated, or for each job that did.",
)
@job_option
@json_option
def command(path: Sequence[Path], by: str, job: str | None, as_json: bool) -> None:
    """Show what holds device memory, live and at the peak, by the line that allocated it."""
    with opened(path) as evidence:
        if evidence.is_state_folder:
            complain("a state folder has the memory only of the processes that had incidents")
        usage = evidence.usage
    if job is None:
        uses = memory(usage.memory, by_job=by == "job")
    else:
        uses = of_job(usage.memory, job_named(job, usage), by_job=by == "job")
    if as_json:
        print_json([entry for use in uses for entry in use.entries])
    elif job is not None and not uses:
        click.echo("That job allocated no memory.")
    elif not evidence.is_empty:
        print_memory(uses, by_job=by == "job")
