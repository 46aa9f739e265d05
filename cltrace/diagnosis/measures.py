"""Whether a release costs more than an earlier one: for each run of a job, and as a whole."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from cltrace.detect.figures import Cost, CostKey, Costs, Figures, JobRuns, Runs
from cltrace.detect.workload import Bucket, Key
from cltrace.diagnosis import growth, load
from cltrace.diagnosis.comparison import FEWEST_LAUNCHES, LEAST_CHANGE, standard_margin
from cltrace.diagnosis.start_up import start_up_of
from cltrace.recording import apis

TIME = "time"
CPU_TIME = "cpu_time"
LAUNCHES = "launches"
BYTES = "bytes"
WAITS = "waits"
BUILDS = "builds"
PEAK_MEMORY = "peak_memory"
HOST = "work on the host"

# A smaller rise is no change, however large its ratio. The counts are means over runs.
_LEAST_RISE = {LAUNCHES: 0.1, WAITS: 0.1, BUILDS: 0.1, BYTES: 4096, PEAK_MEMORY: 4096}
_NEGLIGIBLE_SHARE_OF_PEAK = 0.05  # a job's rise in memory, against its process's peak
# The margin of a time that was taken too few times to show its spread.
_LONE_SHARE = 0.1
_LONE_SECONDS = 0.05
# Other processes share the caches and the clock rate, which no wait for a CPU shows.
_CPU_TIME_SHARE = 0.1

_AMOUNTS: dict[str, Callable[[CostKey, Cost], float]] = {
    TIME: lambda _, cost: cost.seconds,
    LAUNCHES: lambda key, cost: cost.calls * (key.role == apis.LAUNCH),
    BYTES: lambda key, cost: cost.bytes * (key.role == apis.TRANSFER),
    WAITS: lambda _, cost: cost.waits,
    BUILDS: lambda key, cost: cost.calls * (key.role == apis.BUILD),
}


class Release(NamedTuple):
    buckets: Mapping[Key, Bucket]
    usage: Figures

    @property
    def has_every_process(self) -> bool:
        """A store counts all processes, but has only the recordings of those with incidents."""
        counted = sum(b.attempts for key, b in growth.work_in(self.buckets) if not key.is_kernel)
        recorded = sum(
            cost.calls
            for key, cost in self.usage.costs.items()
            if key.is_device_work and key.role != apis.LAUNCH
        )
        return not self.usage.is_partial and (self.usage.lacks_costs or recorded >= 0.99 * counted)

    @property
    def is_whole(self) -> bool:
        return self.has_every_process and not self.usage.lacks_costs


class Part(NamedTuple):
    """The kernel, call or line that added most to a measure."""

    name: str
    where: str | None
    now: float
    before: float


@dataclass(frozen=True)
class Measure:
    job: str | None  # None for the whole run
    measure: str
    now: float
    before: float
    growth: float  # the factor that more inputs, or larger ones, explain
    least: float  # what is left of `now` without the noise
    most: float
    part: Part | None = None
    negligible: float = 0  # a rise that is no change here, beyond the measure's usual one

    @property
    def expected(self) -> float:
        return self.before * self.growth

    @property
    def ratio(self) -> float | None:
        return self.now / self.expected if self.expected else None

    @property
    def _least_change(self) -> float:
        return max(_LEAST_RISE.get(self.measure, 0), self.negligible)

    def exceeds(self, ratio: float) -> bool:
        rise = self.least - self.expected
        is_change = rise > max(self._least_change, LEAST_CHANGE * self.expected)
        return is_change and self.least > ratio * self.expected

    def could_hide(self, ratio: float) -> bool:
        return self.least <= ratio * self.expected < self.now

    @property
    def change(self) -> str:
        if self.exceeds(1):
            return "more"
        if self.most < (1 - LEAST_CHANGE) * self.before - self._least_change:
            return "less"
        return "same" if self.least == self.most else "within_noise"


@dataclass(frozen=True)
class Measures:
    rows: list[Measure]
    runs: dict[str, tuple[int, int]]  # of each job that both ran: now, and before
    inputs: float  # how many times as many there were; at least 1
    size: float  # likewise, how many times as large the kernels' data was
    unjudged: list[str]  # jobs that only the new release ran


class _Time(NamedTuple):
    seconds: float
    margin: float


def measure(new: Release, old: Release) -> Measures:
    jobs = {name: runs for name, runs in new.usage.jobs.items() if runs.count}
    old_jobs = {name: runs for name, runs in old.usage.jobs.items() if runs.count}
    shared = sorted(jobs.keys() & old_jobs.keys(), key=lambda name: (-jobs[name].seconds, name))
    size = growth.of_size(new.buckets, old.buckets)
    rows: list[Measure] = []
    for name in shared:
        rows += _of_job(name, new.usage, old.usage, size)
    if shared:
        inputs = max(1, *(jobs[name].count / old_jobs[name].count for name in shared))
        size = max(size, *(growth.of_job_size(jobs[name], old_jobs[name]) or 1 for name in shared))
        if not (new.has_every_process and old.has_every_process):
            inputs = growth.of_inputs(new.buckets, old.buckets)
    else:
        inputs = growth.of_inputs(new.buckets, old.buckets)
        rows += _whole_times(new, old, inputs * size)
    if all(any(growth.work_in(each.buckets)) for each in (new, old)):  # an empty run is no baseline
        rows += _whole_counts(new, old, inputs, size)
    return Measures(
        rows=[row for row in rows if row.now or row.before],
        runs={name: (jobs[name].count, old_jobs[name].count) for name in shared},
        inputs=inputs,
        size=size,
        unjudged=sorted(jobs.keys() - old_jobs.keys()),
    )


_Parts = dict[tuple[str, str | None], float]  # by name and line


def _parts(what: str, costs: Costs, runs: int = 1) -> _Parts:
    parts: _Parts = defaultdict(float)
    for key, cost in costs.items():
        parts[key.name, None if what == TIME else key.line.where] += (
            _AMOUNTS[what](key, cost) / runs
        )
    return parts


def _largest_rise(now: _Parts, before: _Parts, factor: float) -> Part | None:
    """Lines move between releases, so the call is chosen by its name, and then its line."""

    def amounts(name: str) -> tuple[float, float]:
        new, old = (sum(n for key, n in each.items() if key[0] == name) for each in (now, before))
        return new, old

    rises = {name: new - factor * old for name in dict(now.keys()) for new, old in [amounts(name)]}
    name = max(rises, key=rises.__getitem__, default=None)
    if name is None or rises[name] <= 0:
        return None
    lines = [key for key in now if key[0] == name]
    _, where = max(lines, key=lambda key: now[key] - factor * before.get(key, 0))
    return Part(name, where, *amounts(name))


def _counted(job: str | None, what: str, now: _Parts, before: _Parts, factor: float) -> Measure:
    row = _exact(job, what, sum(now.values()), sum(before.values()), factor)
    return replace(row, part=_largest_rise(now, before, factor))


def _exact(job: str | None, what: str, now: float, before: float, factor: float) -> Measure:
    return Measure(job, what, now, before, factor, least=now, most=now)


def _of_job(name: str, new: Figures, old: Figures, kernels_size: float) -> Iterator[Measure]:
    """A process's first run also sets things up, so it counts only where there is no other."""
    job, old_job = new.jobs[name], old.jobs[name]
    by_first = not (job.later.count and old_job.later.count) and job.first.count > 0
    runs, costs = _chosen_runs(name, job, new.costs, by_first)
    old_runs, old_costs = _chosen_runs(name, old_job, old.costs, by_first)
    size = growth.of_job_size(job, old_job) or kernels_size
    walls = _mean_times(runs, costs, by_first), _mean_times(old_runs, old_costs, by_first)
    parts = _parts(TIME, costs, runs.count), _parts(TIME, old_costs, old_runs.count)
    for each, usage_job, (wall, _) in zip(parts, (job, old_job), walls, strict=True):
        if not usage_job.inner_seconds:  # else an inner job's row tells
            each[HOST, None] = max(wall.seconds - sum(each.values()), 0)
    part = None if job.inner_seconds else _largest_rise(*parts, size)
    yield from _timed(name, new, old, *walls, size, part)
    for what in (LAUNCHES, BYTES, WAITS, BUILDS):
        now, before = _parts(what, costs, runs.count), _parts(what, old_costs, old_runs.count)
        yield _counted(name, what, now, before, size)
    # Its results may stay on the device, and the peak follows its largest input.
    kept = max(job.count / old_job.count, 1)
    largest = job.largest_size / old_job.largest_size if old_job.largest_size else 1
    peak = _exact(name, PEAK_MEMORY, job.peak_bytes, old_job.peak_bytes, kept * max(size, largest))
    yield replace(peak, negligible=_NEGLIGIBLE_SHARE_OF_PEAK * _peak(old))


def _peak(usage: Figures) -> int:
    return max((use.memory.peak for use in usage.memory), default=0)


def _chosen_runs(name: str, job: JobRuns, costs: Costs, by_first: bool) -> tuple[Runs, Costs]:
    is_first = (by_first and job.first.count > 0) or not job.later.count
    own = {key: cost for key, cost in costs.items() if key.job == name}
    chosen = {key: cost for key, cost in own.items() if key.is_first_run == is_first}
    return job.first if is_first else job.later, chosen


def _compiling_seconds(costs: Costs) -> float:
    """It follows the state of the driver's cache, and not the program."""
    once = (key for key in costs if key.role == apis.BUILD or key.is_first_launch)
    return sum(costs[key].host_seconds for key in once)


def _mean_times(runs: Runs, costs: Costs, by_first: bool) -> tuple[_Time, _Time]:
    """By the clock, and of the CPU."""
    compiling = _compiling_seconds(costs) if by_first else 0

    def mean(seconds: float, squared: float) -> _Time:
        each = max(seconds - compiling, 0) / runs.count
        if runs.count < FEWEST_LAUNCHES:
            return _lone(each, runs.count)
        return _Time(each, standard_margin(runs.count, seconds, squared))

    return mean(runs.seconds, runs.squared_seconds), mean(
        runs.cpu_seconds, runs.squared_cpu_seconds
    )


def _lone(seconds: float, count: int = 1) -> _Time:
    return _Time(seconds, _LONE_SHARE * seconds + _LONE_SECONDS / count)


def _timed(
    job: str | None,
    new: Figures,
    old: Figures,
    times: tuple[_Time, _Time],
    old_times: tuple[_Time, _Time],
    factor: float,
    part: Part | None,
) -> Iterator[Measure]:
    (wall, cpu), (old_wall, old_cpu) = times, old_times
    margin = math.hypot(wall.margin, factor * old_wall.margin)
    least = wall.seconds / load.allowance(new.time, old.time) - margin
    most = wall.seconds * load.allowance(old.time, new.time) + margin
    yield Measure(job, TIME, wall.seconds, old_wall.seconds, factor, max(least, 0), most, part)
    if new.time.is_on_cpu and old.time.is_on_cpu:
        # This shows a slowdown on a busy machine too. But more threads in less time are none.
        margin = math.hypot(cpu.margin, factor * old_cpu.margin, _CPU_TIME_SHARE * cpu.seconds)
        old_unloaded = old_wall.seconds / load.stretch(old.time)
        by_clock = old_cpu.seconds * wall.seconds / old_unloaded if old_unloaded else math.inf
        least = max(min(cpu.seconds - margin, by_clock), 0)
        most = cpu.seconds + margin
        yield Measure(job, CPU_TIME, cpu.seconds, old_cpu.seconds, factor, least, most, part)


def _whole_times(new: Release, old: Release, factor: float) -> Iterator[Measure]:
    if not (new.usage.time.processes and old.usage.time.processes):
        return
    if not (new.is_whole and old.is_whole):
        return
    times, parts = [], []
    for release in (new, old):
        once = start_up_of(release.usage)
        compiling = once.later_build_seconds + sum(
            cost.host_seconds for key, cost in release.usage.costs.items() if key.is_first_launch
        )
        time = release.usage.time
        wall = _lone(max(time.seconds - compiling, 0))
        times.append((wall, _lone(max(time.cpu_seconds - compiling, 0))))
        by_name = _from_buckets(release, lambda _, bucket: bucket.seconds)
        parts.append(by_name | {(HOST, None): max(wall.seconds - sum(by_name.values()), 0)})
    part = _largest_rise(parts[0], parts[1], factor)
    yield from _timed(None, new.usage, old.usage, times[0], times[1], factor, part)


def _from_buckets(release: Release, amount: Callable[[Key, Bucket], float]) -> _Parts:
    parts: _Parts = defaultdict(float)
    for key, bucket in growth.work_in(release.buckets):
        parts[key.kernel, None] += amount(key, bucket)
    return parts


def _whole_counts(new: Release, old: Release, inputs: float, size: float) -> Iterator[Measure]:
    factor = inputs * size

    def from_buckets(what: str, amount: Callable[[Key, Bucket], float]) -> Measure:
        return _counted(None, what, _from_buckets(new, amount), _from_buckets(old, amount), factor)

    def from_costs(what: str, factor: float) -> Measure:
        now, before = _parts(what, new.usage.costs), _parts(what, old.usage.costs)
        return _counted(None, what, now, before, factor)

    yield from_buckets(LAUNCHES, lambda key, bucket: bucket.attempts * key.is_kernel)
    if new.is_whole and old.is_whole:
        workers = new.usage.time.processes / (old.usage.time.processes or 1)
        yield from_costs(BYTES, max(factor, workers))
        yield from_costs(WAITS, max(factor, workers))
        yield from_costs(BUILDS, max(inputs, workers))
    else:
        yield from_buckets(BYTES, lambda key, bucket: bucket.bytes * (not key.is_kernel))
    now, before = _peak(new.usage), _peak(old.usage)
    if now and before and new.has_every_process and old.has_every_process:
        yield _exact(None, PEAK_MEMORY, now, before, factor)
