"""What a running process has done between two looks at its recording."""

from dataclasses import dataclass, field

from cltrace.detect.figures import Cost, Costs, JobRuns
from cltrace.diagnosis.jobs import quantile
from cltrace.recording import apis


@dataclass(frozen=True)
class Look:
    """A process's lasting figures at one moment."""

    at_ns: int
    work: dict[tuple[str, bool], Cost] = field(default_factory=dict)  # by name, and if a kernel
    jobs: dict[str, JobRuns] = field(default_factory=dict)
    costs: Costs = field(default_factory=dict)


# The field names of the classes below are public, as JSON.


@dataclass(frozen=True)
class WorkRate:
    name: str
    per_second: float
    bytes_per_second: float
    busy: float  # the share of the time in which it ran; above 1 on several queues at once
    seconds_each: float | None


@dataclass(frozen=True)
class JobRate:
    job: str
    running: int
    per_second: float  # of the runs that ended
    failures: int
    p50_seconds: float | None
    p99_seconds: float | None
    device_busy: float
    transfers_busy: float
    oldest_item: str | None  # of its longest run that still goes on, if that has made a call
    oldest_seconds: float | None


@dataclass(frozen=True)
class OpenRun:
    item: str | None
    seconds: float


@dataclass(frozen=True)
class OldestCommand:
    name: str
    seconds: float  # since it was enqueued
    where: str | None
    job: str | None
    item: str | None
    unfinished: int  # it, and all later ones


@dataclass(frozen=True)
class Activity:
    app: str
    pid: int
    seconds: float  # over which the rates were taken
    jobs: list[str]  # the names of those in `by_job`
    launches_per_second: float
    live_bytes: int
    peak_bytes: int
    busy: float
    oldest_command: OldestCommand | None
    by_job: list[JobRate]
    kernels: list[WorkRate]
    transfers: list[WorkRate]


def work_rates(earlier: Look, later: Look, kernels: bool) -> list[WorkRate]:
    """The busiest first."""
    window = seconds_between(earlier, later)
    rates = []
    for (name, is_kernel), now in later.work.items():
        before = earlier.work.get((name, is_kernel), Cost())
        calls = max(now.calls - before.calls, 0)
        seconds = max(now.seconds - before.seconds, 0)
        if is_kernel == kernels and (calls or seconds):
            rate = WorkRate(
                name=name,
                per_second=calls / window,
                bytes_per_second=max(now.bytes - before.bytes, 0) / window,
                busy=seconds / window,
                seconds_each=seconds / calls if calls and seconds else None,
            )
            rates.append(rate)
    return sorted(rates, key=lambda rate: (-rate.busy, -rate.per_second, rate.name))


def job_rates(earlier: Look, later: Look, oldest: dict[str, OpenRun]) -> list[JobRate]:
    """Of the jobs that are running or have just run, the busiest first."""
    window = seconds_between(earlier, later)
    busy: dict[tuple[str | None, bool], float] = {}
    for key, cost in later.costs.items():
        subject = key.job, key.role == apis.TRANSFER
        added = max(cost.seconds - earlier.costs.get(key, Cost()).seconds, 0)
        busy[subject] = busy.get(subject, 0) + added / window
    rates = []
    for name, now in later.jobs.items():
        before = earlier.jobs.get(name, JobRuns())
        ended = JobRuns(durations=now.durations - before.durations)
        run = oldest.get(name) if now.running else None
        if now.running or ended.durations:
            rate = JobRate(
                job=name,
                running=now.running,
                per_second=ended.durations.total() / window,
                failures=max(now.failures - before.failures, 0),
                p50_seconds=quantile(ended, 0.5),
                p99_seconds=quantile(ended, 0.99),
                device_busy=busy.get((name, False), 0.0),
                transfers_busy=busy.get((name, True), 0.0),
                oldest_item=run.item if run else None,
                oldest_seconds=run.seconds if run else None,
            )
            rates.append(rate)
    return sorted(rates, key=lambda x: (-x.device_busy - x.transfers_busy, -x.per_second, x.job))


def seconds_between(earlier: Look, later: Look) -> float:
    return max(later.at_ns - earlier.at_ns, 1) / 1e9
