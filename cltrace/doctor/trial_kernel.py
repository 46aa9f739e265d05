"""A program that builds one trivial kernel, runs it, and checks what it wrote.

Usage: python -m cltrace.doctor.trial_kernel PLATFORM:DEVICE

It prints a JSON line as it begins each step, and one with the driver's words if a step fails.
"""

import json
import random
import resource
import sys
from typing import Any

import numpy as np
import pyopencl

cl: Any = pyopencl  # its annotations differ between versions


def _say(**fields: str) -> None:
    print(json.dumps(fields), flush=True)


def _try(place: str) -> None:
    platform, index = map(int, place.split(":"))
    context = cl.Context([cl.get_platforms()[platform].get_devices()[index]])
    queue = cl.CommandQueue(context)
    _say(step="build a kernel")
    # A new source each time, since a driver's cache would hide a compiler that has broken.
    number = random.getrandbits(30)
    source = f"kernel void trial(global int *a) {{ a[0] = {number}; }}"
    kernel = cl.Kernel(cl.Program(context, source).build(cache_dir=False), "trial")
    _say(step="run a kernel")
    result = np.zeros(1, np.int32)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=result)
    kernel(queue, (1,), None, buffer).wait()
    cl.enqueue_copy(queue, result, buffer)
    if result[0] != number:
        _say(error=f"it wrote {result[0]} in place of {number}")


def main(place: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        _try(place)
    except cl.Error as error:
        _say(error=str(error))


if __name__ == "__main__":
    main(sys.argv[1])
