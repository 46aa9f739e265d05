"""`cltrace run`: becomes the command, with the recorder on its PYTHONPATH and OPENCL_LAYERS."""

import errno
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn, TypeVar

import click

from cltrace.attach import stderr
from cltrace.attach.environment import BOOT_FOLDER, PYTHON_VARIABLE, with_own_layer
from cltrace.commands import inherited
from cltrace.errors import CltraceError
from cltrace.recording.folder import default_folder, make_folder
from cltrace.text import printable

_Started = TypeVar("_Started")


def traced_environment(environment: dict[str, str]) -> dict[str, str]:
    if os.pathsep in BOOT_FOLDER:
        raise CltraceError(f"{BOOT_FOLDER} cannot go on PYTHONPATH: its name holds a colon")
    entries = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    entries = [entry for entry in entries if not entry.endswith("/cltrace/shim/boot")]
    traced = {**environment, "PYTHONPATH": os.pathsep.join([BOOT_FOLDER, *entries])}
    if layers := with_own_layer(environment.get("OPENCL_LAYERS", "")):
        traced["OPENCL_LAYERS"] = layers
    return traced


def environment_for(app: str | None, folder: str | None) -> dict[str, str]:
    environment = traced_environment(inherited.environment())
    environment[stderr.VARIABLE] = stderr.identity()
    environment[PYTHON_VARIABLE] = sys.executable
    environment.pop("_CLTRACE_ONLY_PID", None)  # of a parent's `install()`
    if app:
        environment["CLTRACE_APP"] = app
    folder = folder or environment.get("CLTRACE_DIR")
    if folder:
        environment["CLTRACE_DIR"] = os.path.abspath(folder)  # the command may change directory
    # So that a run which records nothing can be told from a mistyped path. The recorder says
    # itself if it cannot write there.
    with suppress(OSError):
        make_folder(environment.get("CLTRACE_DIR") or default_folder())
    return environment


def start_command(
    subcommand: str, argv: Sequence[str], start: Callable[[Sequence[str]], _Started]
) -> _Started:
    """As a shell would: a script that names no interpreter is for /bin/sh."""
    try:
        return start(argv)
    except OSError as error:
        if error.errno == errno.ENOEXEC and (script := _shell_script(argv[0])):
            return start(["/bin/sh", script, *argv[1:]])
        _cannot_run(subcommand, argv[0], error)
    except ValueError as error:
        _cannot_run(subcommand, argv[0], error)


def _shell_script(program: str) -> str | None:
    path = shutil.which(program)
    if not path or path.endswith(".py"):
        return None
    with suppress(OSError), open(path, "rb") as file:
        return None if b"\0" in file.readline(80) else path
    return None


def _cannot_run(subcommand: str, program: str, error: Exception) -> NoReturn:
    cause = getattr(error, "strerror", None) or str(error)
    hint = f" (try: cltrace {subcommand} -- python {program})" if program.endswith(".py") else ""
    click.echo(printable(f"cltrace: cannot run {program!r}: {cause}{hint}"), err=True)
    raise SystemExit(127 if isinstance(error, FileNotFoundError) else 126) from None


app_option = click.option(
    "--app", metavar="NAME", help="The app label. Default: the script's name."
)
folder_option = click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False),
    help="Where recordings go. Default: $CLTRACE_DIR, /run/cltrace or /tmp/cltrace-UID.",
)


@click.command(context_settings={"allow_interspersed_args": False})
@app_option
@folder_option
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(app: str | None, folder: str | None, argv: tuple[str, ...]) -> None:
    """Run a command, tracing OpenCL in it and in every process that it starts."""
    environment = environment_for(app, folder)
    inherited.signals().restore()
    start_command("run", argv, lambda words: os.execvpe(words[0], [*words], environment))
