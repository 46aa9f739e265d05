"""`cltrace top`: what the traced processes are doing now."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click
from rich.live import Live

from cltrace.commands.inputs import complain, json_option, path_argument, print_json
from cltrace.errors import CltraceError
from cltrace.evidence.live import Watch
from cltrace.recording.reader import Recording
from cltrace.reporters.terminal.printing import console, print_trimmed
from cltrace.reporters.terminal.top import describe_present
from cltrace.store.store import FILE_NAME

_REFRESH_SECONDS = 1


@click.command(
    epilog="PATH is a recording or a folder of them. Without it, the folder that `cltrace run` "
    "writes to by default is read. With --json, or into a pipe, it looks for a second and ends."
)
@path_argument
@json_option
def command(path: Sequence[Path], as_json: bool) -> None:
    """Watch the running processes: their jobs, kernels, transfers, memory and oldest command."""
    for each in path:
        _check(each)
    watch = Watch(path)
    out = console()
    if as_json:
        present = watch.present()
        for cause in present.unreadable:
            complain(cause)
        print_json(present.processes)
    elif not out.is_terminal or out.is_dumb_terminal:
        print_trimmed(out, describe_present(watch.present(), path))
    else:
        with (
            suppress(KeyboardInterrupt),
            Live(console=out, screen=True, auto_refresh=False) as live,
        ):
            while True:
                live.update(describe_present(watch.present(), path, out.height), refresh=True)
                time.sleep(_REFRESH_SECONDS)


def _check(path: Path) -> None:
    if os.path.exists(path / FILE_NAME):
        raise CltraceError(
            f"{path}: a state folder, where nothing runs; give the recordings' folder"
        )
    if not os.path.isdir(path):
        Recording(path).close()  # says what is wrong with it
