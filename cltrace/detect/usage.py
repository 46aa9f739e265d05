"""Reads off a recording's tables where its time and its devices' memory went."""

from cltrace.detect.costs import costs_in
from cltrace.detect.facts import IdleTime, MemoryLine, MemoryUse
from cltrace.detect.figures import Cost, Figures, JobRuns, RunTime
from cltrace.detect.jobs import jobs_in
from cltrace.recording import layout
from cltrace.recording.model import Line
from cltrace.recording.reader import Recording


class Usage(Figures):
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
        _add_time(self.time, recording)


def _add_time(time: RunTime, recording: Recording) -> None:
    cells = recording.cells
    if not (began := cells[layout.FIRST_LAUNCH_AT]):
        return
    time.processes += 1
    time.start_up_seconds += max(began - recording.identity.started_ns, 0) / 1e9
    time.seconds += max(cells[layout.HEARTBEAT] - began - cells.stops.total_ns, 0) / 1e9
    cpu_ns = cells[layout.CPU_AT_HEARTBEAT] - cells[layout.CPU_AT_FIRST_LAUNCH]
    time.cpu_seconds += max(cpu_ns, 0) / 1e9
    time.cpu_waited_seconds += cells[layout.CPU_WAITED_NS] / 1e9
    time.is_on_cpu &= not any(device.is_gpu for device in recording.names.devices.values())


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
