"""`cltrace fetch`: a CPU driver or the simulator, with no root and no change to any program."""

import shlex

import click

from cltrace.commands.inputs import complain
from cltrace.fetch import oclgrind, pocl


@click.command()
@click.argument("what", type=click.Choice(["pocl", "oclgrind"], case_sensitive=False))
def command(what: str) -> None:
    """Download the CPU driver PoCL or the simulator Oclgrind into ~/.cache/cltrace.

    No program sees either of them by itself. To run this shell's programs on PoCL:

    \b
        eval "$(cltrace fetch pocl)"
    """
    if what == "oclgrind":
        click.echo(f"Oclgrind is at {oclgrind.provide_library(complain)}")
        return
    for name, value in pocl.environment(pocl.POCL.fetch(complain)).items():
        click.echo(f"export {name}={shlex.quote(value)}")
