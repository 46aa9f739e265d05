"""Reads off a recording what its commands, waits and builds cost, by job and line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cltrace.recording import apis, layout
from cltrace.recording.model import Line
from cltrace.recording.reader import Recording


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


def costs_in(recording: Recording) -> Iterator[tuple[CostKey, Cost]]:
    """A key can come twice, since two numbers may stand for one name."""
    table = recording.costs()
    recording.refresh()  # for names that came meanwhile
    names = recording.names
    for key, calls, waits, size, host_ns, sampled_ns, device_ns, *others in table.tolist():
        job, api, flags, _, kernel_or_site, user_site = key
        if not calls:
            continue
        role = apis.role(api)
        is_launch = role == apis.LAUNCH
        named = CostKey(
            job=names.job_in_row(job),
            name=names.kernel(kernel_or_site) if is_launch else names.api(api),
            role=role,
            line=Line() if is_launch else Line(names.site(kernel_or_site), names.site(user_site)),
            is_first_launch=bool(flags & layout.FIRST_LAUNCH),
            is_first_run=bool(flags & layout.FIRST_RUN),
            is_start_up=bool(flags & layout.START_UP),
        )
        seconds = (ns / 1e9 for ns in (host_ns, sampled_ns, device_ns))
        yield named, Cost(calls, waits, size, *seconds, *others)
