"""Runs kernels plain and checked on a real driver, in a process of their own."""

import json
import os
import subprocess
import sys
from dataclasses import asdict

import numpy as np

from cltrace.capsule.strays import findings_among
from cltrace.instrument import macros
from cltrace.instrument.kernels import ParsedProgram
from cltrace.instrument.program import File, program_of
from cltrace.instrument.strays import REPORT_BYTES, strays_in
from cltrace.plain import from_plain
from cltrace.recording.source import Stray

WORDS, LOCAL_WORDS, WORK_ITEMS, GROUP = 64, 16, 16, 8
# Every kernel is named `k`, and has these. `choice` and `by` are given for each run.
PARAMETERS = (
    "global int *a, global int *b, constant int *table, local int *shared, int choice, int by"
)


def inputs():
    counting = np.arange(WORDS, dtype=np.int32)
    return {"a": counting * 7 % WORDS, "b": counting + 100, "table": counting * 3}


def run(jobs, environment=()):
    """A job has a `source`, `options` and `runs`, each a choice and a `by`.

    Gives for each run its findings, and whether its outputs are the plain kernel's. The plain
    kernel runs only where `by` is 0.
    """
    done = subprocess.run(
        [sys.executable, "-m", __spec__.name],
        input=json.dumps(jobs),
        env=os.environ | dict(environment),
        cwd=os.path.dirname(os.path.dirname(os.path.dirname(__file__))),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def _run_job(cl, queue, source, options, runs):
    def build(text, flags, name):
        return cl.Kernel(cl.Program(queue.context, text).build(flags, cache_dir=False), name)

    def launch(kernel, size, arrays, *rest):
        flags = cl.mem_flags.COPY_HOST_PTR
        given = [
            cl.Buffer(queue.context, flags, hostbuf=x) if isinstance(x, np.ndarray) else x
            for x in arrays
        ]
        kernel(queue, (size,), (min(size, GROUP),), *given, *rest)
        for array, buffer in zip(arrays, given, strict=True):
            if buffer is not array:
                cl.enqueue_copy(queue, array, buffer)
        return [bytes(each) for each in arrays]

    program = program_of([File("", source.encode(), {})], options)
    flags = [*program.options.as_given, "-w"]
    asking = build(macros.question(macros.names_to_ask(program)), flags, macros.KERNEL)
    (answer,) = launch(asking, 1, [np.zeros(macros.ANSWER_BYTES, np.uint8)])
    twin = ParsedProgram(program, macros.read_answer(answer.split(b"\0")[0].decode())).twin("k")
    plain, checked = build(source, f"{options} -w", "k"), build(twin.source, flags, "k")
    bounds = [np.array([0, 4 * x], np.uint64).tobytes() for x in (*[WORDS] * 3, LOCAL_WORDS)]
    for choice, by in runs:
        rest = cl.LocalMemory(4 * LOCAL_WORDS), np.int32(choice), np.int32(by)
        own = [np.zeros(REPORT_BYTES, np.uint8), *bounds]
        report, *outputs = launch(checked, WORK_ITEMS, [*own, *inputs().values()], *rest)
        strays = [from_plain(x, Stray, "it") for x in strays_in(report, twin, program, 1)]
        expected = None if by else launch(plain, WORK_ITEMS, [*inputs().values()], *rest)
        yield {
            "findings": [asdict(each) for each in findings_among(strays)],
            "is_same": outputs[len(bounds) :] == expected,
            "gaps": twin.gaps,
        }


def _main():
    import pyopencl as cl

    wanted = os.environ.get("PLATFORM", "")
    platform = next(each for each in cl.get_platforms() if wanted in each.name)
    context = cl.Context(platform.get_devices()[:1])
    queue = cl.CommandQueue(context)
    print(json.dumps([list(_run_job(cl, queue, **job)) for job in json.load(sys.stdin)]))


if __name__ == "__main__":
    _main()
