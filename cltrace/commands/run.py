"""`cltrace run`: becomes the command, with the shim on its PYTHONPATH."""

import os
import signal
from pathlib import Path

import click

from cltrace.errors import CltraceError
from cltrace.text import printable

BOOT_FOLDER = Path(__file__).resolve().parents[1] / "shim" / "boot"


def traced_environment(environment: dict[str, str]) -> dict[str, str]:
    if os.pathsep in str(BOOT_FOLDER):
        raise CltraceError(f"{BOOT_FOLDER} cannot go on PYTHONPATH: its name holds a colon")
    entries = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    entries = [entry for entry in entries if not entry.endswith("/cltrace/shim/boot")]
    return {**environment, "PYTHONPATH": os.pathsep.join([str(BOOT_FOLDER), *entries])}


def _inherited_environment() -> dict[str, str]:
    """In the C locale Python adds LC_CTYPE to its own environment; the command must not get it."""
    environment = dict(os.environ)
    initial = Path("/proc/self/environ")
    if os.access(initial, os.R_OK) and b"\0LC_CTYPE=" not in b"\0" + initial.read_bytes():
        environment.pop("LC_CTYPE", None)
    return environment


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--app", metavar="NAME", help="The app label. Default: the script's name.")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False),
    help="Where recordings go. Default: $CLTRACE_DIR, /run/cltrace or /tmp/cltrace-UID.",
)
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(app: str | None, folder: str | None, argv: tuple[str, ...]) -> None:
    """Run a command, tracing pyopencl in it and in every Python that it starts."""
    environment = traced_environment(_inherited_environment())
    if app:
        environment["CLTRACE_APP"] = app
    folder = folder or environment.get("CLTRACE_DIR")
    if folder:
        environment["CLTRACE_DIR"] = os.path.abspath(folder)  # the command may change directory
    # Python ignores these two, and an ignored signal stays ignored across exec.
    for name in ("SIGPIPE", "SIGXFSZ"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, environment)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        hint = f" (try: cltrace run -- python {argv[0]})" if argv[0].endswith(".py") else ""
        click.echo(printable(f"cltrace: cannot run {argv[0]!r}: {cause}{hint}"), err=True)
        raise SystemExit(127 if isinstance(error, FileNotFoundError) else 126) from None
