"""`cltrace calls`: what was recorded, a line for each call."""

import heapq
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import click
import numpy as np

from cltrace.commands.inputs import (
    PATH_HELP,
    complain,
    json_option,
    opened,
    path_argument,
)
from cltrace.commands.work import WorkFilter, work_options
from cltrace.recording import clock, records
from cltrace.recording.assembler import lists_of
from cltrace.recording.calls import Call, CallMaker
from cltrace.recording.reader import Recording
from cltrace.recording.stream import Stream, rows_in_order
from cltrace.reporters.terminal.calls import CALLS_HEADING, call_line
from cltrace.text import iso_time, plural

_STEP = 4096


def _kernels_called(typed: str, names: Mapping[int, str]) -> list[int]:
    """Two kernels' names may differ only in their letter case."""
    typed = typed.strip()
    exact = [number for number, name in names.items() if name == typed]
    return exact or [number for number, name in names.items() if name.lower() == typed.lower()]


def _chosen(
    recording: Recording, failed: bool, kernel: str | None, work: WorkFilter, last: int | None
) -> Iterator[Call]:
    stream = Stream(recording)
    maker = CallMaker(recording.identity.pid, recording.names)
    for words, lists in rows_in_order(stream):
        rows = records.rows_of(words)
        wanted = np.ones(len(rows), bool)
        if failed:
            wanted &= (rows["code"] != 0) | (rows["state"] == records.FAILED)
        if kernel is not None:
            numbers = _kernels_called(kernel, recording.names.kernels)
            wanted &= (rows["api"] == records.LAUNCH) & np.isin(rows["kernel"], numbers)
        if work.job is not None:
            numbers = [number for number, name in recording.names.jobs.items() if work.is_job(name)]
            wanted &= np.isin(rows["job"], numbers)
        if last is not None and work.item is None:
            wanted[np.flatnonzero(wanted)[: -last or None]] = False
        for start in range(0, len(words), _STEP):
            part = words[start : start + _STEP]
            calls = maker.make(part, lists_of(lists, part), wanted[start : start + _STEP])
            yield from calls if work.item is None else filter(work.has, calls)
    if stream.lost:
        complain(f"{recording.shown_as}: {plural(stream.lost, 'record')} overwritten or damaged")


@click.command(epilog=PATH_HELP)
@path_argument
@click.option("--failed", is_flag=True, help="Only calls that failed, or whose command did.")
@click.option("--kernel", metavar="NAME", help="Only launches of this kernel.")
@work_options
@click.option("--pid", type=int, help="Only this process.")
@click.option("--last", type=click.IntRange(min=0), metavar="N", help="Only the N latest.")
@json_option
def command(
    path: Sequence[Path],
    failed: bool,
    kernel: str | None,
    work: WorkFilter,
    pid: int | None,
    last: int | None,
    as_json: bool,
) -> None:
    """List the calls in PATH."""
    latest: list[tuple[int, int, str]] = []
    shown = 0

    def show(line: str) -> None:
        nonlocal shown
        if not shown and not as_json:
            click.echo(CALLS_HEADING)
        shown += 1
        sys.stdout.write(line + "\n")

    def read(recording: Recording) -> None:
        if pid is not None and pid not in (recording.identity.pid, recording.host_pid()):
            return
        for call in _chosen(recording, failed, kernel, work, last):
            wall_ns = clock.wall_ns(recording.cells, call.start_ns)
            if as_json:
                line = json.dumps(
                    {"time": iso_time(wall_ns), "app": recording.identity.app, **vars(call)},
                    default=vars,
                )
            else:
                line = call_line(call, wall_ns)
            if last is None:
                show(line)
            else:
                keep = heapq.heappush if len(latest) < last else heapq.heappushpop
                keep(latest, (wall_ns, call.id, line))

    with opened(path, with_bar=last is not None or not sys.stdout.isatty()) as evidence:
        evidence.each_recording(read)
        if not shown and not latest:
            for clause in work.unknown_job(evidence):
                complain(clause)
    for _, _, line in sorted(latest):
        show(line)
    sys.stdout.flush()
    if not shown and not as_json and not evidence.is_empty:
        click.echo(f"No calls{work.scope}.")
