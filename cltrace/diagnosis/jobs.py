"""Which job is slow: its runs, their quantiles, and where their time went."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from cltrace.detect.figures import Cost, Costs, JobRuns, SlowRun
from cltrace.recording import apis
from cltrace.recording.jobs import DURATION_BOUNDS_NS


@dataclass(frozen=True)
class JobEntry:
    """Its field names are public, as JSON. The seconds and counts are sums over all runs."""

    job: str
    count: int  # of the runs that have ended
    failures: int
    running: int
    unfinished: int
    p50_seconds: float | None
    p99_seconds: float | None
    seconds: float
    device_seconds: float
    transfer_seconds: float
    inner_seconds: float
    idle_seconds: float
    launches: int
    transferred_bytes: int
    waits: int
    builds: int
    peak_bytes: int
    slowest: list[SlowRun]

    def share(self, seconds: float) -> float:
        """A job that does not wait for its commands can be shorter than they are."""
        whole = self.device_seconds + self.transfer_seconds + self.inner_seconds + self.idle_seconds
        return seconds / whole if whole else 0.0


def job_entries(jobs: Mapping[str, JobRuns], costs: Costs) -> list[JobEntry]:
    """The one with the most time first."""
    by_role: dict[str | None, dict[str, Cost]] = defaultdict(lambda: defaultdict(Cost))
    for key, cost in costs.items():
        by_role[key.job][key.role].add(cost)
    entries = [_entry(name, runs, by_role[name]) for name, runs in jobs.items()]
    return sorted(entries, key=lambda entry: (-entry.seconds, entry.job))


def _entry(name: str, runs: JobRuns, by_role: dict[str, Cost]) -> JobEntry:
    device_seconds = by_role[apis.LAUNCH].seconds + by_role[apis.COMMAND].seconds
    transfers = by_role[apis.TRANSFER]
    accounted_for = device_seconds + transfers.seconds + runs.inner_seconds
    return JobEntry(
        job=name,
        count=runs.count,
        failures=runs.failures,
        running=runs.running,
        unfinished=runs.unfinished,
        p50_seconds=quantile(runs, 0.5),
        p99_seconds=quantile(runs, 0.99),
        seconds=runs.seconds,
        device_seconds=device_seconds,
        transfer_seconds=transfers.seconds,
        inner_seconds=runs.inner_seconds,
        idle_seconds=max(runs.seconds - accounted_for, 0.0),
        launches=by_role[apis.LAUNCH].calls,
        transferred_bytes=transfers.bytes,
        waits=sum(cost.waits for cost in by_role.values()),
        builds=by_role[apis.BUILD].calls,
        peak_bytes=runs.peak_bytes,
        slowest=runs.slowest,
    )


def quantile(runs: JobRuns, share: float) -> float | None:
    """The duration that this share of the runs did not exceed. It is exact among the slowest
    runs, and else lies in the right class, which is at most 15% wide."""
    count = runs.durations.total()
    if not count:
        return None
    rank = math.ceil(share * count)
    if count - rank < len(runs.slowest):
        return runs.slowest[count - rank].seconds
    for at, within in sorted(runs.durations.items()):
        if rank <= within and at < len(DURATION_BOUNDS_NS):
            low = DURATION_BOUNDS_NS[at - 1] / 1e9 if at else 0.0
            high = DURATION_BOUNDS_NS[at] / 1e9
            if low < runs.shortest_seconds <= high:
                low = runs.shortest_seconds
            if runs.slowest and low <= runs.slowest[-1].seconds < high:
                high = runs.slowest[-1].seconds
            return low + (high - low) * (rank - 0.5) / within
        rank -= within
    return DURATION_BOUNDS_NS[-1] / 1e9
