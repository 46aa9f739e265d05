"""Ten times the records, processes or incidents: the time and memory of the readers.

The times include the command's start. The processes and incidents are written without OpenCL.
`explain` holds every incident in memory, since each verdict draws on the others.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import Row, show
from benchmarks.ingest import record_pipeline
from tests.support.programs import Lab
from tests.support.synthetic import Synthetic

_READERS = ("explain", "profile", "report")


def _processes(lab: Lab, count: int) -> None:
    for _ in range(count):
        process = Synthetic(lab.folder)
        for _ in range(20):
            process.launch("blur")
        process.finish()
        process.end()


def _incidents(lab: Lab, count: int) -> None:
    process = Synthetic(lab.folder, ring_mb=20)
    for _ in range(count):
        for end in (process.finish, process.fault):
            for kernel in ("load", "blur", "store"):
                process.launch(kernel)
            end()
    process.end()


def _cost(reader: str, folder: Path) -> tuple[float, float]:
    """The least CPU seconds of three runs, and the peak resident MB."""
    runs = []
    output = ["-o", f"{folder}.html"] if reader == "report" else ["--json"]
    for _ in range(3):
        command = [sys.executable, "-m", "cltrace", reader, str(folder), *output]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        assert process.returncode == 0
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3))
    return min(runs)


def run() -> list[Row]:
    makers: dict[str, tuple[Callable[[Lab, int], object], int]] = {
        "records": (record_pipeline, 400_000),
        "processes": (_processes, 200),
        "incidents": (_incidents, 200),
    }
    rows = []
    with tempfile.TemporaryDirectory() as place:
        nothing = Lab(Path(place, "nothing")).folder
        start_up = {reader: _cost(reader, nothing)[0] for reader in _READERS}
        for what, (make, count) in makers.items():
            labs = {factor: Lab(Path(place, f"{what}-{factor}")) for factor in (1, 10)}
            for factor, lab in labs.items():
                make(lab, count * factor)
            for reader in _READERS if what == "records" else _READERS[:1]:
                (time, memory), (more, more_memory) = (
                    _cost(reader, lab.folder) for lab in labs.values()
                )
                net = (more - start_up[reader]) / (time - start_up[reader])
                measured = f"{more / time:.1f}x, or {net:.1f}x less the start-up"
                measured += f"; {memory:.0f} to {more_memory:.0f} MB"
                rows.append((f"{reader}, from {count:,} to {10 * count:,} {what}", measured))
    return rows


if __name__ == "__main__":
    show(run())
