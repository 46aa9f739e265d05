"""A pipeline's step: write 1 MiB, run kernels of 1 ms each, read 1 MiB. Both transfers block."""

import time
from contextlib import nullcontext
from functools import partial
from statistics import median

import numpy as np
import pyopencl as cl

from benchmarks.common import Row, added, interleave, open_queue, scratch_folder, show, traced

KERNELS, ROUNDS = 40, 101
_SOURCE = """
kernel void work(global float *a, int turns) {
    float x = a[get_global_id(0)];
    for (int i = 0; i < turns; i++) x = x * 0.999f + 0.5f;
    a[get_global_id(0)] = x;
}
"""


def run() -> list[Row]:
    queue = open_queue()
    kernel = cl.Program(queue.context, _SOURCE).build().work
    host = np.ones(2**18, np.float32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)

    def kernel_seconds(turns: int) -> float:
        began = time.perf_counter()
        kernel(queue, (1,), None, buffer, np.int32(turns)).wait()
        return time.perf_counter() - began

    turns = np.int32(2e6 * 1e-3 / median(kernel_seconds(2_000_000) for _ in range(9)))

    def steps(stages: int, kernels: int = KERNELS) -> None:
        for _ in range(kernels // stages):
            cl.enqueue_copy(queue, buffer, host)
            for _ in range(stages):
                kernel(queue, (1,), None, buffer, turns)
            cl.enqueue_copy(queue, host, buffer)

    rows = []
    with scratch_folder():
        for stages in (5, 1):
            work = partial(steps, stages)
            arms = {"untraced": (nullcontext, work), "again": (nullcontext, work)}
            times = interleave({**arms, "traced": (traced, work)}, ROUNDS, partial(steps, 1, 5))
            base, count = median(times["untraced"]), KERNELS // stages
            cost, noise = added(times, "traced"), added(times, "again")
            rows += [
                (
                    f"Pipeline of {stages} a step on {queue.device.name}",
                    f"{base / count * 1e3:.2f} ms a step",
                    "",
                ),
                (
                    "  slower when traced",
                    f"{cost / base:.2%} (+{cost / count * 1e6:.0f} µs a step)",
                    "1%",
                ),
                ("  noise: untraced against untraced", f"{noise / base:.2%}", ""),
            ]
    return rows


if __name__ == "__main__":
    show(run())
