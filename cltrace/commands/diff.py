"""`cltrace diff`: where two runs part."""

import sqlite3
from contextlib import closing
from pathlib import Path

import click

from cltrace.capsule.numbers import DEFAULT_TOLERANCE
from cltrace.commands.inputs import GATE_TRIPPED, json_option, print_json
from cltrace.diff.comparison import Comparison
from cltrace.diff.folders import choose_runs
from cltrace.diff.pairing import Pairing
from cltrace.diff.report import DiffReport
from cltrace.diff.run import Run
from cltrace.errors import CltraceError
from cltrace.text import plural

_FOLDER = click.Path(path_type=Path, readable=False)


def _parse_tolerance(_: click.Context, __: click.Parameter, given: str | None) -> float | None:
    if given is None:
        return None
    text = given.strip()
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        number = -1
    if not 0 <= number < 1:
        raise click.BadParameter(f"{given!r} is not a share from 0 to below 1, such as 1e-3 or 2%")
    return number


def _compare(a: Run, b: Run, tolerance: float | None, as_json: bool) -> int:
    """Gives the exit status."""
    with closing(Pairing(a, b)) as pairing:
        for run, launches in zip((a, b), pairing.launches, strict=True):
            if run.is_cut and not pairing.pairs:
                after = f"after {plural(launches, 'launch', 'launches')}"
                raise CltraceError(
                    f"{run.folder}: its summaries are cut short {after}, so nothing can be compared"
                )
        if not pairing.pairs:
            raise CltraceError("the two runs have no launch in common, so nothing can be compared")
        limit = DEFAULT_TOLERANCE if tolerance is None else tolerance
        comparison = Comparison(a, b, pairing, limit, is_default=tolerance is None)
        comparison.run()
        report = DiffReport(comparison)
        if as_json:
            print_json(report.plain())
        else:
            click.echo("\n".join(report.lines()))
    return GATE_TRIPPED if comparison.first_beyond else int(not comparison.is_whole)


@click.command()
@click.argument("first", metavar="A", type=_FOLDER)
@click.argument("second", metavar="B", type=_FOLDER)
@click.option(
    "--tolerance",
    metavar="R",
    callback=_parse_tolerance,
    help=f"The relative difference that is taken for rounding. Default: {DEFAULT_TOLERANCE:g}, "
    "and more for half floats.",
)
@json_option
def command(first: Path, second: Path, tolerance: float | None, as_json: bool) -> None:
    """Name the first launch whose output differs between two runs, and say why it does.

    A and B are folders of `cltrace debug --dir`. The latest run in each is taken, or the last
    two of a folder that is given twice. It exits with 3 if an output is beyond the tolerance,
    or else with 1 if some launches could not be compared.
    """
    one, other = choose_runs(first, second)
    with closing(Run(one, "A")) as a, closing(Run(other, "B")) as b:
        try:
            status = _compare(a, b, tolerance, as_json)
        except sqlite3.OperationalError as error:
            raise CltraceError(f"cannot sort the launches in TMPDIR ({error})") from error
    if status:
        raise SystemExit(status)
