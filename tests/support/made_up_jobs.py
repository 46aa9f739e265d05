"""Gives a Synthetic process jobs and costs, so that rules can be tested on exact times."""

import math
from bisect import bisect_left

import numpy as np

from cltrace.recording import apis, layout
from cltrace.recording.jobs import COST, DURATION_BOUNDS_NS, JOB
from tests.support.synthetic import LAUNCH, SAMPLE_SECONDS, Synthetic


class WithJobs(Synthetic):
    """`waited` is the seconds that its threads wait for a CPU, for each second that they run."""

    def __init__(self, folder, waited=0.0, is_gpu=False, **others):
        super().__init__(folder, device={"is_gpu": is_gpu}, **others)
        self._jobs, self._costs = np.zeros(8, JOB), np.zeros(64, COST)
        self._rows, self._entries, self._lines = {}, {}, {}
        self._waited, self._ns, self._cpu_ns = waited, 0, 0

    def work(self, name, count=1, size=4096, seconds=0.0, line=1, job=0, flags=0):
        """Launches of a kernel, or else blocking calls of that name, which take `seconds` each."""
        api = apis.NUMBERS.get(name, LAUNCH)
        for _ in range(count):
            self.enqueue(api, name if api == LAUNCH else None, size, sampled=seconds)
        self.retire()
        if line not in self._lines:
            self._lines[line] = self.define("site", file="app.py", line=line)
        subject = (self._kernels[name], 0) if api == LAUNCH else (self._lines[line],) * 2
        key = (job, api, flags, b"\0", *subject)
        cost = self._costs[self._entries.setdefault(key, len(self._entries) + 1)]
        cost["key"] = key
        cost["calls"] += count
        cost["waits"] += count * (apis.role(api) in (apis.TRANSFER, apis.WAIT))
        cost["bytes"] += count * size
        cost["smallest"] = cost["largest"] = size
        cost["sampled_ns"] += round(count * seconds * 1e9)
        cost["samples"] += round(count * seconds / SAMPLE_SECONDS)

    def run(self, job, work, host=0.001, asleep=0.0, size=math.nan, peak=0, threads=1):
        """One run of a job, or with None of no job. `work` has the arguments of `work()`."""
        if job is not None and job not in self._rows:
            self._rows[job] = self.define("job", name=job)
        row = self._rows.get(job, 0)
        entry = self._jobs[row]
        is_first = bool(row and not entry["begun"])
        stretch = 1 + self._waited
        for name, count, each_size, seconds, *line in work:
            flags = layout.FIRST_RUN * is_first
            self.work(name, count, each_size, seconds * stretch, *line, job=row, flags=flags)
        busy = host + sum(count * seconds for _, count, _, seconds, *_ in work)
        ns, cpu_ns = round((busy * stretch + asleep) * 1e9), round(busy * threads * 1e9)
        self._ns += ns
        self._cpu_ns += cpu_ns
        if row:
            sums = entry["first" if is_first else "later"]
            is_sized = not math.isnan(size)
            added = (1, ns, cpu_ns, ns**2, cpu_ns**2, is_sized, size if is_sized else 0)
            for field, amount in zip(sums.dtype.names, added, strict=True):
                sums[field] += amount
            entry["begun"] += 1
            entry["durations"][bisect_left(DURATION_BOUNDS_NS, ns)] += 1
            entry["peak_bytes"] = max(peak, entry["peak_bytes"])

    def write_tables(self):
        self.put_section("jobs", self._jobs.tobytes())
        self.put_section("costs", self._costs.tobytes())
        self.cells[layout.JOBS_USED] = len(self._rows) + 1
        self.cells[layout.COSTS_USED] = len(self._entries) + 1

    def end(self):
        self.write_tables()
        self.cells[layout.FIRST_LAUNCH_AT] = self.cells[layout.HEARTBEAT]
        self.cells[layout.HEARTBEAT] += self._ns
        self.cells[layout.CPU_AT_HEARTBEAT] = self._cpu_ns
        self.cells[layout.CPU_WAITED_NS] = round(self._cpu_ns * self._waited)
        self.cells[layout.STATE] = layout.EXITED
        return super().end(clean=False)
