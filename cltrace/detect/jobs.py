"""Reads off a recording the runs of each job: their count, their durations and the slowest."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cltrace.recording import layout
from cltrace.recording.model import UNNAMED
from cltrace.recording.reader import Recording


@dataclass
class Runs:
    count: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # of the whole process, while they ran
    squared_seconds: float = 0.0
    squared_cpu_seconds: float = 0.0
    sized: int = 0  # those that were given a size
    size: float = 0.0

    def add(self, other: "Runs") -> None:
        for name, amount in vars(other).items():
            setattr(self, name, getattr(self, name) + amount)


@dataclass(frozen=True)
class SlowRun:
    """Its field names are public, as JSON."""

    item: str | None
    seconds: float
    size: float | None
    failed: bool
    is_first: bool  # in its process, and so with whatever that sets up on first use
    pid: int
    ended_wall_ns: int


@dataclass
class JobRuns:
    running: int = 0
    unfinished: int = 0  # their process ended first
    failures: int = 0
    shortest_seconds: float = math.inf
    inner_seconds: float = 0.0  # of the jobs within it
    peak_bytes: int = 0
    largest_size: float = 0.0
    first: Runs = field(default_factory=Runs)  # one in each process
    later: Runs = field(default_factory=Runs)
    durations: Counter[int] = field(default_factory=Counter)  # by class
    slowest: list[SlowRun] = field(default_factory=list)

    @property
    def count(self) -> int:
        return self.first.count + self.later.count

    @property
    def seconds(self) -> float:
        return self.first.seconds + self.later.seconds

    def add(self, other: "JobRuns") -> None:
        self.running += other.running
        self.unfinished += other.unfinished
        self.failures += other.failures
        self.shortest_seconds = min(self.shortest_seconds, other.shortest_seconds)
        self.inner_seconds += other.inner_seconds
        self.peak_bytes = max(self.peak_bytes, other.peak_bytes)
        self.largest_size = max(self.largest_size, other.largest_size)
        self.first.add(other.first)
        self.later.add(other.later)
        self.durations.update(other.durations)
        slowest = sorted([*self.slowest, *other.slowest], key=lambda run: -run.seconds)
        self.slowest = slowest[: layout.SLOWEST_RUNS]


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
