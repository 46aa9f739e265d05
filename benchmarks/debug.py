"""What CLTRACE_DEBUG costs 1 ms kernels on 64 MiB buffers, and how soon a line comes."""

import subprocess
import sys
import tempfile
import time

from benchmarks.arms import compare, worker
from benchmarks.common import Row, show

STEPS, ROUNDS = 8, 3
OFF_BY_ONE = """
import numpy as np, pyopencl as cl
from benchmarks.common import open_queue
queue, image = open_queue(), np.ones((4096, 4096), np.float32)
source = '''kernel void blur(global const float *in, global float *out) {
    size_t at = get_global_id(1) * 4096 + get_global_id(0);
    out[at] = in[at] + in[at + 1]; }'''
buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=image) for _ in "ab"]
cl.Program(queue.context, source).build().blur(queue, image.shape, None, *buffers).wait()
"""


def _seconds_to_the_line(folder: str) -> float:
    command = [sys.executable, "-m", "cltrace", "debug", "--dir", folder, "--"]
    began = time.perf_counter()
    done = subprocess.run([*command, sys.executable, "-c", OFF_BY_ONE], capture_output=True)
    if b"line 3, in blur:" not in done.stdout:
        raise SystemExit(f"no line was found: {(done.stdout + done.stderr).decode()}")
    return time.perf_counter() - began


def run() -> list[Row]:
    with worker() as untraced:
        device, turns = untraced.do("device"), untraced.do("turns_per_millisecond")
    with tempfile.TemporaryDirectory(prefix="cltrace-bench-") as on_disk:
        settings = {
            "guard zones": {"CLTRACE_DEBUG": "another_kernel"},
            "every check, and inputs saved": {"CLTRACE_DEBUG": "1", "CLTRACE_CAPSULE_DIR": on_disk},
        }
        base, added = compare(("large_pipeline", STEPS, turns), ROUNDS, traced_too=settings)
    rows = [(f"A kernel on 64 MiB buffers on {device}", f"{base / STEPS / 3 * 1e3:.2f} ms")]
    rows += [(f"  {arm}", f"{1 + cost / base:.2f}x") for arm, cost in added.items()]
    with tempfile.TemporaryDirectory(prefix="cltrace-bench-") as on_disk:
        seconds = _seconds_to_the_line(on_disk)
    return [*rows, ("`cltrace debug` on an off-by-one at 4096 x 4096", f"{seconds:.1f} s")]


if __name__ == "__main__":
    show(run())
