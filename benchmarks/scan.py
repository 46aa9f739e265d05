"""What the summaries add to CLTRACE_DEBUG, for kernels of 1 ms that each write 64 MiB."""

import subprocess
import sys
import tempfile
import time
from statistics import median

import numpy as np

from benchmarks.arms import traced
from benchmarks.common import Row, open_queue, show

VALUES, LAUNCHES, MOST_SECONDS, ROUNDS, TRIAL_TURNS = 2**24, 200, 5, 4, 64
SOURCE = """
kernel void stage(global const float *in, global float *out, int turns) {
    float value = in[get_global_id(0)];
    for (int i = 0; i < turns; i++) value = value * 0.75f + 0.3f;
    out[get_global_id(0)] = value + 1;
}"""
ARMS = {"every check": "1", "another kernel chosen": "another_kernel"}


def _seconds_a_launch(turns: int) -> float:
    import pyopencl as cl

    queue, host = open_queue(), np.random.default_rng(0).random(VALUES, np.float32)
    stage = cl.Program(queue.context, SOURCE).build().stage
    buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host) for _ in "abc"]
    times: list[float] = []
    for number in range(LAUNCHES):
        began = time.perf_counter()
        pair = buffers[number % 3], buffers[(number + 1) % 3]
        stage(queue, (VALUES,), None, *pair, np.int32(turns)).wait()
        times.append(time.perf_counter() - began)
        if sum(times[1:]) > MOST_SECONDS:
            break
    return median(times)


def _in_a_process(turns: int, **settings: str) -> float:
    with tempfile.TemporaryDirectory(prefix="cltrace-bench-") as folder:
        command = [sys.executable, "-m", "benchmarks.scan", str(turns)]
        return float(subprocess.check_output(command, env=traced(folder, **settings)))


def run() -> list[Row]:
    turns = TRIAL_TURNS
    for _ in range(3):
        turns = min(int(turns * 1e-3 / _seconds_a_launch(turns)), 20 * turns)
    rows = [(f"A kernel on {open_queue().device.name}", f"{_seconds_a_launch(turns) * 1e3:.2f} ms")]
    for arm, chosen in ARMS.items():
        rounds = [
            [_in_a_process(turns, CLTRACE_DEBUG=chosen, CLTRACE_SUMMARY_MB=mb) for mb in ("0", "")]
            for _ in range(ROUNDS)
        ]
        without, scanned = map(median, zip(*rounds, strict=True))
        added = f"{scanned * 1e3:.2f} ms, {scanned / without - 1:+.0%}"
        rows.append((f"  {arm}: {without * 1e3:.2f} ms without the scan", added))
    return rows


if __name__ == "__main__":
    if sys.argv[1:]:
        print(_seconds_a_launch(int(sys.argv[1])))
    else:
        show(run())
