"""How long `cltrace diff` takes for two runs of a million launches, and in how much memory.

The runs are written here, by repeating the records of a real one with other keys and values.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import Row, show
from cltrace.diff import records
from cltrace.diff.folders import files_of, runs_in
from cltrace.diff.records import RECORD_HEAD, SUMMARY, Kind

SIZES = 100_000, 1_000_000
AT_ONCE = 10_000
ONE_LAUNCH = """
import numpy as np, pyopencl as cl
from benchmarks.common import open_queue
queue = open_queue()
source = "kernel void grow(global float *data) { data[get_global_id(0)] *= 1.5f; }"
values = np.linspace(1, 2, 4096, dtype=np.float32)
data = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
cl.Program(queue.context, source).build().grow(queue, values.shape, None, data).wait()
"""


def _real_records(folder: Path) -> tuple[bytes, bytes, bytes]:
    """All that comes before the launch's output, that output's summary, and the launch."""
    command = [sys.executable, "-m", "cltrace", "run", "--dir", str(folder), "--", sys.executable]
    subprocess.run(
        [*command, "-c", ONE_LAUNCH], env=os.environ | {"CLTRACE_DEBUG": "1"}, check=True
    )
    whole = files_of(runs_in(folder)[0])[0].read_bytes()
    at = records.FILE_HEAD.size
    while (head := RECORD_HEAD.unpack_from(whole, at))[1] != Kind.LAUNCH:
        at += head[0]
    return whole[: at - SUMMARY.itemsize], whole[at - SUMMARY.itemsize : at], whole[at:]


def _write_run(
    folder: Path,
    real: tuple[bytes, bytes, bytes],
    launches: int,
    *,
    rounding: float,
    is_mixed: bool,
) -> None:
    start, summary, launch = real
    keys = ("time", "name", "item", "inputs", "lineage", "outputs", "written_outputs")
    names = (*keys, "kernel", "number", "count", "before", "after")
    fields = [("summary", SUMMARY), ("head", "V8"), *((name, "<u8") for name in names)]
    step = np.dtype([*fields, ("json", f"V{len(launch) - 8 - 8 * len(names)}")])
    order = np.random.default_rng(0).permutation(launches) if is_mixed else np.arange(launches)
    folder.mkdir()
    with open(folder / f"0{records.SUFFIX}", "wb") as file:
        file.write(start)
        for first in range(0, launches, AT_ONCE):
            steps = np.frombuffer(bytearray((summary + launch) * AT_ONCE), step)
            places = np.arange(first, first + AT_ONCE, dtype=np.uint64)
            work = (order[first : first + AT_ONCE].astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
            steps["time"] = steps["number"] = places + 1
            steps["after"] = len(start) + places * step.itemsize
            steps["lineage"] = work
            for name in ("inputs", "outputs", "written_outputs"):
                steps[name] = work + bool(rounding)
            steps["summary"]["checksum"] = steps["outputs"]
            for name in ("blocks", "below"):
                steps["summary"][name] *= 1 + rounding
            file.write(steps.tobytes())


def _diff(a: Path, b: Path) -> str:
    began = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "cltrace", "diff", a, b], stdout=subprocess.PIPE
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"cltrace diff ended with {status}")
    seconds, busy = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s ({busy:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MiB"


def run() -> list[Row]:
    others = {
        "identical": (0.0, False),
        "each output differs by rounding": (1e-6, False),
        "that, and in a random order": (1e-6, True),
    }
    rows: list[Row] = []
    with tempfile.TemporaryDirectory(prefix="cltrace-bench-") as folder:
        real = _real_records(Path(folder))
    for launches in SIZES:
        rows.append((f"`cltrace diff` of two runs of {launches:,} launches", ""))
        with tempfile.TemporaryDirectory(prefix="cltrace-bench-") as first:
            _write_run(a := Path(first, "a"), real, launches, rounding=0, is_mixed=False)
            for title, (rounding, is_mixed) in others.items():
                with tempfile.TemporaryDirectory(prefix="cltrace-bench-") as second:
                    b = Path(second, "b")
                    _write_run(b, real, launches, rounding=rounding, is_mixed=is_mixed)
                    rows.append((f"  {title}", _diff(a, b)))
    return rows


if __name__ == "__main__":
    show(run())
