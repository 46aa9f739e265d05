"""The shim's memory over ten million calls: resident size, the mapped ring included."""

import resource

import numpy as np
import pyopencl as cl

from benchmarks.common import Row, open_queue, scratch_folder, show, traced


def _resident_mb() -> float:
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * resource.getpagesize() / 1e6


def run() -> list[Row]:
    queue = open_queue()
    kernel = cl.Program(queue.context, "kernel void empty(global int *a) {}").build().empty
    host = np.zeros(16, np.int32)

    def make_calls(count: int) -> None:
        for step in range(count // 100):
            buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 64 + step)
            for _ in range(97):
                kernel(queue, (1 + step % 16,), (1,), buffer)
            cl.enqueue_copy(queue, host, buffer)

    make_calls(1_000_000)
    before = _resident_mb()
    with scratch_folder(), traced():
        make_calls(1_000_000)
        early = _resident_mb() - before
        make_calls(9_000_000)
        late = _resident_mb() - before
    return [
        ("Shim's memory after 1 and 10 million calls", f"{early:.1f} MB, {late:.1f} MB", "20 MB")
    ]


if __name__ == "__main__":
    show(run())
