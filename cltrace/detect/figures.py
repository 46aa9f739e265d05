"""The lasting figures of recordings, as they add up over processes: costs, jobs and time."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from cltrace.detect.facts import IdleTime, MemoryUse
from cltrace.recording import apis, layout
from cltrace.recording.model import Line


class CostKey(NamedTuple):
    job: str | None
    name: str  # the kernel, or else the call
    role: str  # one of those in `apis`
    line: Line = Line()  # a launch has none
    is_first_launch: bool = False  # of its kernel, in its process
    is_first_run: bool = False  # of its job, in its process
    is_start_up: bool = False  # before its process's first launch

    @property
    def is_device_work(self) -> bool:
        return self.role == apis.LAUNCH or apis.is_device_work(apis.NUMBERS.get(self.name, 0))


@dataclass
class Cost:
    calls: int = 0
    waits: int = 0  # calls that blocked
    bytes: int = 0
    host_seconds: float = 0.0  # inside the calls, and while the driver compiled their kernel
    sampled_seconds: float = 0.0
    device_seconds: float = 0.0
    samples: int = 0
    smallest: int = 0  # in bytes
    largest: int = 0

    @property
    def seconds(self) -> float:
        """For which the commands ran."""
        return self.sampled_seconds + self.device_seconds

    def add(self, other: "Cost") -> None:
        if other.calls:
            self.smallest = min(self.smallest, other.smallest) if self.calls else other.smallest
        self.largest = max(self.largest, other.largest)
        self.calls += other.calls
        self.waits += other.waits
        self.bytes += other.bytes
        self.host_seconds += other.host_seconds
        self.sampled_seconds += other.sampled_seconds
        self.device_seconds += other.device_seconds
        self.samples += other.samples


Costs = dict[CostKey, Cost]


def total_of(costs: Iterable[Cost]) -> Cost:
    total = Cost()
    for cost in costs:
        total.add(cost)
    return total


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


@dataclass
class RunTime:
    """Of the processes that launched anything: from the first launch on, but for `start_up`."""

    processes: int = 0
    start_up_seconds: float = 0.0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    cpu_waited_seconds: float = 0.0  # for which their threads were ready to run, and had no CPU
    is_on_cpu: bool = True  # none of them used a GPU


@dataclass
class Figures:
    is_partial: bool = False  # only some of the processes are here
    lacks_costs: bool = False  # a recording is older than that table, and than jobs' figures
    memory: list[MemoryUse] = field(default_factory=list)
    idle: list[IdleTime] = field(default_factory=list)
    jobs: dict[str, JobRuns] = field(default_factory=dict)
    costs: Costs = field(default_factory=dict)
    time: RunTime = field(default_factory=RunTime)

    def costs_of(self, job: str) -> Costs:
        return {key: cost for key, cost in self.costs.items() if key.job == job}
