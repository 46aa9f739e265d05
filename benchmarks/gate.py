"""Whether `profile --fail-above 1.2` stops slower releases, and passes unchanged ones."""

import os
import subprocess
import sys
import time
from contextlib import nullcontext

import numpy as np
import pyopencl as cl

import cltrace
from benchmarks.arms import traced
from benchmarks.common import Row, open_queue, scratch_folder, show
from cltrace.commands.inputs import GATE_TRIPPED

SLOWER = ("kernel", "launches", "renamed", "upload", "sync")
UNCHANGED_RUNS = 10
_FRAME_SECONDS = 0.004
_KERNEL = """
kernel void {name}(global float *a, int turns) {{
    float x = a[get_global_id(0)];
    for (int i = 0; i < turns; i++) x = sin(x) + 0.1f;
    a[get_global_id(0)] = x;
}}
"""


def release(mode: str, frames: int, turns: int, has_jobs: bool) -> float:
    """Gives the seconds of a frame."""
    queue = open_queue()
    names = ("prepare", "smooth" if mode == "renamed" else "denoise")
    program = cl.Program(queue.context, "".join(_KERNEL.format(name=n) for n in names)).build()
    prepare, denoise = (cl.Kernel(program, name) for name in names)
    frame, weights = np.ones(2**14, np.float32), np.ones(2**22, np.float32)
    on_device, weights_on_device = (
        cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
        for host in (frame, weights)
    )
    denoising = np.int32(turns * (8 if mode in ("kernel", "renamed") else 2))
    for kernel in (prepare, denoise):
        kernel(queue, frame.shape, None, on_device, np.int32(1)).wait()
    began = time.perf_counter()
    for number in range(frames):
        with cltrace.job("frame", item=number) if has_jobs else nullcontext():
            prepare(queue, frame.shape, None, on_device, np.int32(turns))
            for _ in range(4 if mode == "launches" else 1):
                denoise(queue, frame.shape, None, on_device, denoising)
            for _ in range(5 * (mode == "upload")):
                cl.enqueue_copy(queue, weights_on_device, weights)
            for _ in range(300 * (mode == "sync")):
                cl.enqueue_copy(queue, frame[:1], on_device)
            cl.enqueue_copy(queue, frame, on_device)
    return (time.perf_counter() - began) / frames


def _verdicts(folder: str, turns: int, has_jobs: bool) -> list[Row]:
    def record(name: str, mode: str = "base", frames: int = 120) -> str:
        path = os.path.join(folder, name)
        arguments = (mode, str(frames), str(turns), str(int(has_jobs)))
        command = [sys.executable, "-m", "benchmarks.gate", *arguments]
        subprocess.run(command, env=traced(path), check=True)
        return path

    def trips(path: str) -> bool:
        options = ("--against", os.path.join(folder, "old"), "--fail-above", "1.2")
        command = [sys.executable, "-m", "cltrace", "profile", path, *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode not in (0, GATE_TRIPPED):
            raise SystemExit(done.stderr)
        if done.returncode and os.path.basename(path) not in SLOWER:
            print(done.stderr, file=sys.stderr)
        return done.returncode == GATE_TRIPPED

    record("old")
    stopped = [mode for mode in SLOWER if trips(record(mode, mode))]
    false_alarms = sum(trips(record(f"again-{run}")) for run in range(UNCHANGED_RUNS))
    more = trips(record("more", frames=360))
    return [
        (f"The gate, {'with' if has_jobs else 'without'} jobs", ""),
        ("  slower releases stopped", f"{len(stopped)} of {len(SLOWER)}: {', '.join(stopped)}"),
        ("  unchanged runs stopped", f"{false_alarms} of {UNCHANGED_RUNS}"),
        ("  three times the inputs", "stopped" if more else "passed"),
    ]


def run() -> list[Row]:
    turns = 20
    for _ in range(3):
        turns = max(round(turns * _FRAME_SECONDS / release("base", 30, turns, False)), 1)
    rows = []
    for has_jobs in (True, False):
        with scratch_folder() as folder:
            rows += _verdicts(folder, turns, has_jobs)
    return rows


if __name__ == "__main__" and sys.argv[1:]:
    release(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), bool(int(sys.argv[4])))
elif __name__ == "__main__":
    show(run())
