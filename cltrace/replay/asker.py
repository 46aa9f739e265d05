"""The program that asks a device's compiler about macros. None of the user's source is built."""

import os
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pyopencl as cl

from cltrace.replay.inside import say, take_job
from cltrace.replay.runner import reason_for

_ROOM = 2**16
_QUESTION = """\
#ifdef {0}
"{0}=" CLTRACE_EXPANDED({0}) "\\n"
#endif
"""
_SOURCE = """\
#define CLTRACE_TEXT(x) #x
#define CLTRACE_EXPANDED(x) CLTRACE_TEXT(x)
__constant char answers[] =
{questions}"";
__kernel void answer(__global char *out) {{
    for (size_t i = 0; i < sizeof(answers) && i < {room}; i++) out[i] = answers[i];
}}
"""


def _find_device(compiler: list[str]) -> cl.Device | None:
    with suppress(cl.Error):  # there is no platform
        for platform in cl.get_platforms():
            with suppress(cl.Error):  # or it has no device
                for device in platform.get_devices():
                    names = (device.name, platform.name, device.driver_version)
                    if [each.strip() for each in names] == compiler:
                        return device
    return None


def _defined(device: cl.Device, flags: list[str], names: list[str]) -> dict[str, str]:
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    source = _SOURCE.format(questions="".join(map(_QUESTION.format, names)), room=_ROOM)
    no_cache: Any = False
    program = cl.Program(context, source).build(flags, cache_dir=no_cache)
    answers = np.zeros(_ROOM, np.uint8)
    buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, _ROOM)
    cl.Kernel(program, "answer")(queue, (1,), None, buffer)
    cl.enqueue_copy(queue, answers, buffer)
    text, end, _ = answers.tobytes().decode(errors="replace").partition("\0")
    if not end:
        raise ValueError("the answer is too long")
    return {name: value for name, _, value in (x.partition("=") for x in text.splitlines())}


def main() -> None:
    warnings.simplefilter("ignore")
    job = take_job()
    try:
        if device := _find_device(job["compiler"]):
            say(defined=_defined(device, job["flags"], job["names"]))
        else:
            say(is_absent=True)
    except (cl.Error, MemoryError, ValueError) as error:
        say(refused=reason_for(error))
    os._exit(0)


if __name__ == "__main__":
    main()
