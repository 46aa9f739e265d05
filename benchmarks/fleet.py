"""A node of 8 GPUs and 200 processes, and what the rules cost for 1,000 of them.

Each of 4 apps runs 13 kernels at 10 sizes on every GPU, with two jobs and their sizes, builds,
allocations and copies. Every series changes between scrapes.
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.common import Row, cpu_seconds, show
from benchmarks.rules import cost_of_rules
from cltrace.recording.apis import NUMBERS
from tests.support.exporter import Exporter, running_exporter
from tests.support.made_up_jobs import WithJobs
from tests.support.programs import Lab
from tests.support.synthetic import FINISH
from tests.support.waiting import wait_for

PROCESSES, GPUS, APPS, KERNELS, SIZES = 200, 8, 4, 13, 10
_ROUNDS, _IDLE_SECONDS = 21, 20
_LAUNCHES = "cltrace_launches_total"


def _bus(number: int) -> str:
    return f"0000:{number % GPUS + 1:02x}:00"


def _start(folder: Path, number: int) -> WithJobs:
    process = WithJobs(
        folder, app=f"app-{number // GPUS % APPS}", ring_mb=1, pci=_bus(number) + ".0"
    )
    for api in ("clBuildProgram", "clCreateBuffer"):
        process.end_call(process.begin(NUMBERS[api]))
    return process


def _work(processes: list[WithJobs]) -> None:
    """Those of one app on one GPU share its sizes."""
    sharing = PROCESSES // (GPUS * APPS)
    for number, process in enumerate(processes):
        for size in range(number // (GPUS * APPS) % sharing, SIZES, sharing):
            process.job_size = 100 << size
            for kernel in range(KERNELS):
                process.launch(f"kernel_{kernel}", 4096 << size, sampled=0.001)
        for api in ("clEnqueueWriteBuffer", "clEnqueueReadBuffer"):
            process.enqueue(NUMBERS[api], sampled=0.001)
        process.finish()
        for job in ("load", "compute"):
            process.run(job, [])
        process.write_tables()


def _fault_on_every_gpu(lab: Lab, processes: list[WithJobs]) -> None:
    with lab.kernel_log.open("a") as log:
        for number, process in enumerate(processes[:GPUS]):
            process.launch("kernel_0")
            stamp = f"4,{number + 1},{time.monotonic_ns() // 1000},-"
            log.write(f"{stamp};NVRM: Xid (PCI:{_bus(number)}): 31, pid={os.getpid()}, name=app\n")
            process.fail(process.begin(FINISH), FINISH, -5, dead=True)


def _count_series(page: str, name: str = "") -> int:
    return sum(line[0] != "#" and line.startswith(name) for line in page.splitlines())


def _scrape(exporter: Exporter) -> tuple[float, float]:
    """The seconds that it took on the clock and of the exporter's CPU."""
    began, cpu = time.perf_counter(), cpu_seconds(exporter.process.pid)
    exporter.get("/metrics")
    return time.perf_counter() - began, cpu_seconds(exporter.process.pid) - cpu


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as place:
        lab = Lab(place)
        processes = [_start(lab.folder, number) for number in range(PROCESSES)]
        with running_exporter(lab, "--watchdog-seconds", 5) as exporter:
            scrapes, delays = [], []
            for step in range(_ROUNDS):
                _work(processes)
                time.sleep(0.5 + step / 100)
                scrapes.append(_scrape(exporter))
            wait_for(lambda: len(exporter.samples(_LAUNCHES)) == APPS * KERNELS * SIZES * 3, "all")
            healthy = exporter.get("/metrics")
            _fault_on_every_gpu(lab, processes)
            exporter.wait_for("cltrace_failing", GPUS, cause="kernel_fault")
            failing = exporter.get("/metrics")
            for step in range(_ROUNDS):
                _work(processes)
                time.sleep(step / 100)
                processes[GPUS + step].refuse("kernel_0", code=-30 - step)
                began = time.perf_counter()
                while exporter.get("/metrics").count("\ncltrace_errors_total{") <= GPUS + step:
                    pass
                delays.append(time.perf_counter() - began)
            time.sleep(8)
            before = cpu_seconds(exporter.process.pid)
            time.sleep(_IDLE_SECONDS)
            idle = (cpu_seconds(exporter.process.pid) - before) / _IDLE_SECONDS
            resident = exporter.value("process_resident_memory_bytes") / 1e6
            assert not exporter.samples("cltrace_series_overflows_total")
    seconds, cpu = zip(*scrapes, strict=True)
    launches = _count_series(healthy, _LAUNCHES)
    return [
        ("Scrape of 8 GPUs and 200 live processes", f"{median(seconds) * 1e3:.0f} ms"),
        ("  exporter's CPU time meanwhile", f"{median(cpu) * 1e3:.0f} ms"),
        ("  series", f"{_count_series(healthy):,}, of which {launches:,} are launches"),
        ("  series while one app faults on every GPU", f"{_count_series(failing):,}"),
        ("  exporter's memory", f"{resident:.0f} MB"),
        ("  share of a core while they are idle", f"{idle:.1%}"),
        ("  failure to /metrics while all work, the slowest of 21", f"{max(delays):.2f} s"),
        *cost_of_rules(healthy, failing),
    ]


if __name__ == "__main__":
    show(run())
