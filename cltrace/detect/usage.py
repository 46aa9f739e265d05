"""Reads off a recording's tables where its time and its devices' memory went."""

from dataclasses import dataclass, field

from cltrace.detect.costs import Cost, Costs, costs_in
from cltrace.detect.facts import IdleTime, MemoryLine, MemoryUse
from cltrace.detect.jobs import JobRuns, jobs_in
from cltrace.recording import layout
from cltrace.recording.model import Line
from cltrace.recording.reader import Recording


@dataclass
class RunTime:
    """Of the processes that launched anything: from the first launch on, but for `start_up`."""

    processes: int = 0
    start_up_seconds: float = 0.0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    cpu_waited_seconds: float = 0.0  # for which their threads were ready to run, and had no CPU
    is_on_cpu: bool = True  # none of them used a GPU

    def add(self, recording: Recording) -> None:
        cells = recording.cells
        if not (began := cells[layout.FIRST_LAUNCH_AT]):
            return
        self.processes += 1
        self.start_up_seconds += max(began - recording.identity.started_ns, 0) / 1e9
        self.seconds += max(cells[layout.HEARTBEAT] - began - cells.stops.total_ns, 0) / 1e9
        cpu_ns = cells[layout.CPU_AT_HEARTBEAT] - cells[layout.CPU_AT_FIRST_LAUNCH]
        self.cpu_seconds += max(cpu_ns, 0) / 1e9
        self.cpu_waited_seconds += cells[layout.CPU_WAITED_NS] / 1e9
        self.is_on_cpu &= not any(device.is_gpu for device in recording.names.devices.values())


@dataclass
class Usage:
    is_partial: bool = False  # only some of the processes are here
    lacks_costs: bool = False  # a recording is older than that table, and than jobs' figures
    memory: list[MemoryUse] = field(default_factory=list)
    idle: list[IdleTime] = field(default_factory=list)
    jobs: dict[str, JobRuns] = field(default_factory=dict)
    costs: Costs = field(default_factory=dict)
    time: RunTime = field(default_factory=RunTime)

    @property
    def is_whole(self) -> bool:
        return not (self.is_partial or self.lacks_costs)

    def add(self, recording: Recording) -> None:
        self.lacks_costs |= "costs" not in recording.sections
        jobs = list(jobs_in(recording))
        peaks = {name: runs.peak_bytes for name, runs in jobs if runs.peak_bytes}
        self.memory += _memory_uses(recording, peaks)
        self.idle += _idle_times(recording)
        for name, runs in jobs:
            self.jobs.setdefault(name, JobRuns()).add(runs)
        for key, cost in costs_in(recording):
            self.costs.setdefault(key, Cost()).add(cost)
        self.time.add(recording)

    def costs_of(self, job: str) -> Costs:
        return {key: cost for key, cost in self.costs.items() if key.job == job}


def _memory_uses(recording: Recording, job_peaks: dict[str, int]) -> list[MemoryUse]:
    names = recording.names
    lines = recording.memory_by_line()
    return [
        MemoryUse(
            process=recording.identity,
            device=names.device(number),
            memory=memory,
            is_running=recording.is_alive(),
            job_peaks=job_peaks,
            lines=[
                MemoryLine(
                    *(names.site(line.site), names.site(line.user_site)),
                    *(line.buffers, line.live, line.pooled, line.at_peak),
                    names.job_in_row(line.job),
                )
                for line in lines
                if line.device == number
            ],
        )
        for number in range(layout.MAX_DEVICES)
        if (memory := recording.cells.memory(number)).peak
    ]


def _idle_times(recording: Recording) -> list[IdleTime]:
    names = recording.names
    return [
        IdleTime(
            after=Line(names.site(gap.after_site), names.site(gap.after_user_site)),
            until=Line(names.site(gap.site), names.site(gap.user_site)),
            seconds=gap.ns / 1e9,
        )
        for gap in recording.gaps()
        if not (gap.is_start_up and recording.cells[layout.FIRST_LAUNCH_AT])
    ]
