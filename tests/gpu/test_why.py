"""`cltrace.why` on a real NVIDIA GPU, within its own second. One test makes one bad store."""

import json

import pytest

from tests.gpu.test_nvidia import ON_THE_GPU

pytestmark = pytest.mark.gpu

ASKING = """
import dataclasses, json

def ask(error):
    began = time.monotonic()
    verdict = cltrace.why(error)
    seconds = time.monotonic() - began
    print(json.dumps({**dataclasses.asdict(verdict), "code": error.code, "seconds": seconds}))
"""


def verdicts_of(lab, program):
    done = lab.run(ON_THE_GPU + ASKING + program, prelude=False)
    print(done.stdout)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_full_device_means_shrink_and_a_smaller_batch_then_works(lab):
    program = """
def work(count):
    buffers = []
    for _ in range(count):
        buffers.append(allocate(queue.device.global_mem_size // 8))
        launch("load", 1, buffers[-1]).wait()

for count in (12, 12, 3):
    try:
        with cltrace.job("batch", size=count, item=count):
            work(count)
    except cl.Error as error:
        ask(error)
"""
    first, repeat = verdicts_of(lab, program)

    assert (first["cause"], first["action"]) == ("memory_exhausted", "shrink")
    assert first["id"] == repeat["id"] == lab.explain()[0]["id"]


def test_a_stray_write_means_restart(lab):
    program = """
try:
    with cltrace.job("frame", item="bad.tif"):
        launch("crash")
        cl.enqueue_copy(queue, host, data)
except cl.Error as error:
    ask(error)
"""
    (verdict,) = verdicts_of(lab, program)

    assert (verdict["cause"], verdict["action"]) == ("kernel_fault", "restart")
    assert (verdict["kernel"], verdict["item"]) == ("crash", "bad.tif")
