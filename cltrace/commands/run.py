"""`cltrace run`: becomes the command, with the recorder on its PYTHONPATH and OPENCL_LAYERS."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from cltrace.attach import stderr
from cltrace.attach.environment import BOOT_FOLDER, with_own_layer
from cltrace.errors import CltraceError
from cltrace.recording.folder import default_folder, make_folder
from cltrace.text import printable


def traced_environment(environment: dict[str, str]) -> dict[str, str]:
    if os.pathsep in BOOT_FOLDER:
        raise CltraceError(f"{BOOT_FOLDER} cannot go on PYTHONPATH: its name holds a colon")
    entries = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    entries = [entry for entry in entries if not entry.endswith("/cltrace/shim/boot")]
    traced = {**environment, "PYTHONPATH": os.pathsep.join([BOOT_FOLDER, *entries])}
    if layers := with_own_layer(environment.get("OPENCL_LAYERS", "")):
        traced["OPENCL_LAYERS"] = layers
    return traced


def _inherited_environment() -> dict[str, str]:
    """In the C locale Python adds LC_CTYPE to its own environment; the command must not get it."""
    environment = dict(os.environ)
    initial = Path("/proc/self/environ")
    if os.access(initial, os.R_OK) and b"\0LC_CTYPE=" not in b"\0" + initial.read_bytes():
        environment.pop("LC_CTYPE", None)
    return environment


def environment_for(app: str | None, folder: str | None) -> dict[str, str]:
    environment = traced_environment(_inherited_environment())
    environment[stderr.VARIABLE] = stderr.identity()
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


def cannot_run(subcommand: str, program: str, error: Exception) -> NoReturn:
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
    # Python ignores these two, and an ignored signal stays ignored across exec.
    for name in ("SIGPIPE", "SIGXFSZ"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, environment)
    except (OSError, ValueError) as error:
        cannot_run("run", argv[0], error)
