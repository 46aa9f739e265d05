"""The `cltrace` command."""

import importlib
import sys

import click

from cltrace._version import __version__
from cltrace.commands import closed_pipe
from cltrace.errors import CltraceError
from cltrace.text import printable

_SUBCOMMANDS = (
    "run",
    "debug",
    "calls",
    "explain",
    "hazards",
    "replay",
    "diff",
    "sizes",
    "top",
    "profile",
    "memory",
    "driver-log",
    "report",
    "export",
    "health",
    "doctor",
    "fetch",
    "demo",
)
# These may have much more to print, and no verdict in their status. They end with their reader.
_STREAMING = ("calls", "top")


class _LazyGroup(click.Group):
    """Imports only the subcommand in use, so that `cltrace run` does not wait for NumPy."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUBCOMMANDS:
            return None
        module = importlib.import_module(f"cltrace.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except CltraceError as error:
            raise click.ClickException(printable(str(error))) from error
        except BrokenPipeError:
            # `cltrace calls | head` is no failure; keep the interpreter's last flush quiet too.
            closed_pipe.discard_the_rest(sys.stdout)
            return None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cltrace")
@click.pass_context
def main(context: click.Context) -> None:
    """Trace OpenCL programs, and say why they failed."""
    if context.invoked_subcommand not in _STREAMING:
        context.with_resource(closed_pipe.carrying_on())
