"""The arguments that the commands which read evidence have in common."""

import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

from cltrace.commands.progress import ReadingBar
from cltrace.detect.detector import STALL_SECONDS
from cltrace.diagnosis.silence import Silence
from cltrace.errors import CltraceError
from cltrace.evidence.evidence import Evidence
from cltrace.plain import to_plain
from cltrace.recording import blind_spots
from cltrace.recording.folder import default_folder
from cltrace.text import listed, plural, printable


class _Positive(click.ParamType):  # type: ignore[type-arg]
    name = "number"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = click.FLOAT.convert(value, param, ctx)
        if not 0 < number <= 1e9:  # also refuses NaN, which a FloatRange lets through
            self.fail(f"{value!r} is not a positive number (up to 1e9)", param, ctx)
        return float(number)


POSITIVE = _Positive()
_BLIND_SPOTS_SHOWN = 20

GATE_TRIPPED = 3
PATH_HELP = (
    "PATH is a recording, a bundle, a folder of either, or the exporter's state folder. "
    "Several are read as one. "
    "Without it, the folder that `cltrace run` writes to by default is read."
)


def _or_default(_: click.Context, __: click.Parameter, paths: tuple[Path, ...]) -> Sequence[Path]:
    if paths:
        return paths
    folder = default_folder()
    if not os.path.exists(folder):
        raise CltraceError(
            f"{folder}, the default folder, does not exist: nothing has been recorded there. "
            "Give the PATH that `cltrace run --dir` wrote to."
        )
    complain(f"reading {folder}")
    return [Path(folder)]


path_argument = click.argument(
    "path", type=click.Path(path_type=Path, readable=False), nargs=-1, callback=_or_default
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def complain(message: str) -> None:
    click.echo(f"cltrace: {printable(message)}", err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(to_plain(value), indent=2))


@contextmanager
def opened(
    path: Path | Sequence[Path], *, with_bar: bool = True, **options: Any
) -> Iterator[Evidence]:
    """Says on stderr what the evidence is known to lack."""
    bar = ReadingBar("Reading")
    if with_bar:
        options["on_progress"] = bar.show
    with closing(bar), Evidence(path, complain, **options) as evidence:
        if evidence.is_empty:
            given = listed(list(map(str, evidence.paths)))
            complain(f"{given}: holds no recording yet. Possible reasons:")
            for reason in blind_spots.NO_RECORDING:
                click.echo(f"  - {reason}", err=True)
        lines = blind_spots.describe(evidence.blind_spots.values())
        for line in lines[:_BLIND_SPOTS_SHOWN]:
            complain(line)
        if rest := lines[_BLIND_SPOTS_SHOWN:]:
            complain(f"and {plural(len(rest), 'more blind spot')}")
        yield evidence


def gate(trips: bool, silence: Silence) -> None:
    if trips:
        raise SystemExit(GATE_TRIPPED)
    if obstacle := silence.obstacle:
        raise CltraceError(f"cannot check for failures, because {obstacle}")


def with_evidence(function: Callable[..., None]) -> Callable[..., None]:
    """Adds PATH and the diagnosis's options, and passes `function` the opened Evidence."""

    @path_argument
    @click.option(
        "--kernel-log",
        type=click.Path(path_type=Path, readable=False, allow_dash=True),
        metavar="FILE",
        help="A saved kernel log (dmesg, journalctl -k, kern.log) to join with the failures.",
    )
    @click.option(
        "--watchdog-seconds",
        type=POSITIVE,
        envvar="CLTRACE_WATCHDOG_SECONDS",
        show_envvar=True,
        help="The driver's limit on a kernel's run time. Default: learned from confirmed hangs.",
    )
    @click.option(
        "--stall-seconds",
        type=POSITIVE,
        default=STALL_SECONDS,
        envvar="CLTRACE_STALL_SECONDS",
        show_default=True,
        show_envvar=True,
        help="Work without progress for this long is a stall. A store's stalls stay as found.",
    )
    @functools.wraps(function)
    def run(
        path: Sequence[Path],
        kernel_log: Path | None,
        watchdog_seconds: float | None,
        stall_seconds: float,
        **others: Any,
    ) -> None:
        with opened(
            path,
            kernel_log=kernel_log,
            watchdog_seconds=watchdog_seconds,
            stall_seconds=stall_seconds,
        ) as evidence:
            function(evidence, **others)

    return run
