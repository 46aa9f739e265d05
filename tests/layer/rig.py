"""What the programs in test_layer.py start with. Importing it initialises OpenCL."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyopencl as cl

MIB = 1 << 20
COMPLETE = cl.command_execution_status.COMPLETE
SUBMITTED = cl.command_execution_status.SUBMITTED

SOURCE = """
kernel void good(global int *data) { data[0] += 1; }
kernel void stray(global int *data) { data[0] += 1; }
kernel void slow(global int *data) { data[0] += 1; }
kernel void tiled(global int *data, local int *tile) { tile[0] = 1; data[0] += tile[0]; }
"""

platform = next(p for p in cl.get_platforms() if p.name == "Portable Computing Language")
device = platform.get_devices()[0]
context = cl.Context([device])
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
host = np.zeros(1, np.int32)
small = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)


def launch(name: str, *args: object, on: cl.CommandQueue = queue, **options: object) -> cl.Event:
    return kernels[name](on, (1,), (1,), *(args or [small]), **options)


def read(buffer: cl.Buffer = small, **options: object) -> cl.Event:
    return cl.enqueue_copy(queue, host, buffer, **options)


def allocate(mib: int) -> cl.Buffer:
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, mib * MIB)


def status(event: cl.Event) -> int:
    return event.command_execution_status


def code_of(call: Callable[..., object], *args: object, **options: object) -> int:
    try:
        call(*args, **options)
    except cl.Error as error:
        return error.code
    return 0


def steer(**options: object) -> None:
    for name, value in options.items():
        os.environ[f"CLTRACE_LAYER_{name.upper()}"] = str(value)


def create_once_blocked(name: str) -> None:
    """Create a file once another thread has entered a wait. It needs counting in `counts`."""
    # Imported here, as it brings pytest along and most programs can do without.
    from tests.support.layer import read_counts

    while not read_counts(Path("counts"))["clWaitForEvents"]:
        time.sleep(0.01)
    Path(name).touch()


def assert_context_is_dead(event: cl.Event) -> None:
    assert code_of(read) == -5
    assert code_of(queue.finish) == -36
    assert code_of(event.wait) == -9999
    assert code_of(status, event) == -9999
    assert code_of(event.get_profiling_info, cl.profiling_info.END) == -9999
    assert code_of(cl.Context, [device]) == -9999
    assert code_of(launch, "good") == 0
    assert code_of(allocate, 1) == 0
    assert code_of(cl.CommandQueue, context) == 0
