"""`cltrace memory`: what holds the devices' memory."""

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
from cltrace.diagnosis.memory import memory
from cltrace.reporters.terminal.memory import print_memory


@click.command(epilog=PATH_HELP)
@path_argument
@json_option
def command(path: Path, as_json: bool) -> None:
    """Show what holds device memory, live and at the peak, by the line that allocated it."""
    with opened(path) as evidence:
        if evidence.is_state_folder:
            complain("a state folder has the memory only of the processes that had incidents")
        uses = memory(evidence.usage.memory)
    if as_json:
        print_json([entry for use in uses for entry in use.entries])
    elif not evidence.is_empty:
        print_memory(uses)
