"""Reads off a recording the runs of each job: their count, their durations and the slowest."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from cltrace.detect.figures import JobRuns, Runs, SlowRun
from cltrace.recording import layout
from cltrace.recording.model import UNNAMED
from cltrace.recording.reader import Recording


def jobs_in(recording: Recording) -> Iterator[tuple[str, JobRuns]]:
    table = recording.jobs()
    if not len(table):
        return
    state = recording.refresh()[layout.STATE]
    is_running = recording.is_alive() or state == layout.SNAPSHOT
    for row, entry in enumerate(table):
        runs = JobRuns(
            failures=int(entry["failures"]),
            shortest_seconds=int(entry["shortest_ns"]) / 1e9 or math.inf,
            inner_seconds=int(entry["inner_ns"]) / 1e9,
            peak_bytes=int(entry["peak_bytes"]),
            largest_size=_amount(entry["largest_size"]),
            first=_runs(entry["first"]),
            later=_runs(entry["later"]),
            durations=Counter({at: n for at, n in enumerate(entry["durations"].tolist()) if n}),
            slowest=[_slow_run(recording, run) for run in entry["slowest"] if run["ns"]],
        )
        still_open = max(int(entry["begun"]) - runs.count, 0)
        runs.running = still_open if is_running else 0
        runs.unfinished = still_open - runs.running
        if row and (runs.count or still_open):
            yield recording.names.job_in_row(row) or UNNAMED, runs


def _amount(stored: Any) -> float:
    """A damaged file can hold any float."""
    return float(stored) if 0 <= stored < 1e100 else 0.0


def _runs(sums: Any) -> Runs:
    return Runs(
        count=int(sums["runs"]),
        seconds=int(sums["ns"]) / 1e9,
        cpu_seconds=int(sums["cpu_ns"]) / 1e9,
        squared_seconds=_amount(sums["squared_ns"]) / 1e18,
        squared_cpu_seconds=_amount(sums["squared_cpu_ns"]) / 1e18,
        sized=int(sums["sized"]),
        size=_amount(sums["size"]),
    )


def _slow_run(recording: Recording, run: Any) -> SlowRun:
    return SlowRun(
        item=run["item"].decode(errors="replace") or None,
        seconds=int(run["ns"]) / 1e9,
        size=float(run["size"]) if math.isfinite(run["size"]) else None,
        failed=bool(run["raised"]),
        is_first=bool(run["is_first"]),
        pid=recording.identity.pid,
        ended_wall_ns=int(run["ended"]) + recording.cells.wall_offset_ns,
    )
