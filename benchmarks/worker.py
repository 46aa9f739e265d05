"""A process that does the work named on each line of its input, and answers with a number."""

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import median
from typing import Any, cast

import numpy as np
import pyopencl as cl

import cltrace
from benchmarks.common import open_queue

STAGES = ("first", "second", "third", "fourth", "fifth")
_SPIN = """
kernel void {name}(global float *a, int turns) {{
    float x = a[get_global_id(0)];
    for (int i = 0; i < turns; i++) x = x * 0.999f + 0.5f;
    a[get_global_id(0)] = x;
}}
"""
_CHAINED = """
kernel void chained(global const float *in, global float *out, int turns) {
    float x = in[0];
    for (int i = 0; i < turns; i++) x = x * 0.999f + 0.5f;
    out[0] = x;
}
"""
_SOURCE = (
    _CHAINED
    + "kernel void empty(global int *a, global int *b) {}"
    + "".join(_SPIN.format(name=name) for name in STAGES)
)

_PACKAGE = "/opt/venv/lib/python3/site-packages/imaging"
_LAUNCHING = """
def step(count, queue, empty, a, b):
    for _ in range(count):
        empty(queue, (1,), None, a, b)
"""
_CALLING = """
def step(count, function):
    for _ in range(count):
        function(1)
"""


def _within_package(source: str) -> Callable[..., None]:
    """The function `step` of that source, under 39 others, each in a file of its own."""
    step: Any = None
    for depth in range(40):
        names = {"inner": step}
        exec(compile(source, f"{_PACKAGE}/module_{depth}.py", "exec"), names)
        step, source = names["step"], "def step(*arguments): inner(*arguments)"
    return cast(Callable[..., None], step)


class Work:
    def __init__(self) -> None:
        self.queue = open_queue()
        program = cl.Program(self.queue.context, _SOURCE).build()
        self.empty, self.chained = program.empty, program.chained
        self.stages = [cl.Kernel(program, name) for name in STAGES]
        self.launching, self.calling = _within_package(_LAUNCHING), _within_package(_CALLING)
        self.lines_run = 0
        self.host = np.ones(2**18, np.float32)
        self.buffers = [
            cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=self.host)
            for _ in range(2)
        ]

    def device(self) -> str:
        return str(self.queue.device.name)

    def is_cpu(self) -> bool:
        return bool(self.queue.device.type & cl.device_type.CPU)

    def trace(self, is_on: bool) -> None:
        (cltrace.install if is_on else cltrace.uninstall)()

    def launches(self, count: int) -> float:
        queue, empty, (a, b) = self.queue, self.empty, self.buffers
        began = time.perf_counter()
        for _ in range(count):
            empty(queue, (1,), None, a, b)
        queue.finish()
        return time.perf_counter() - began

    def launches_in_package(self, count: int, lines_before: int) -> float:
        for line in range(self.lines_run, lines_before):
            exec(compile("queue.flush()", f"/srv/rules/rule_{line}.py", "exec"), vars(self))
        self.lines_run = lines_before
        began = time.perf_counter()
        self.launching(count, self.queue, self.empty, *self.buffers)
        self.queue.finish()
        return time.perf_counter() - began

    def ctypes_calls(self, count: int) -> float:
        function = ctypes.CDLL(None).abs
        began = time.perf_counter()
        self.calling(count, function)
        return time.perf_counter() - began

    @cached_property
    def _four_queues(self) -> list[tuple[Any, ...]]:
        """Each has an output of its own, and all share an input."""
        context = self.queue.context
        return [
            (cl.CommandQueue(context), self.buffers[0], cl.Buffer(context, 0, 4096))
            for _ in range(4)
        ]

    def launches_on_four_queues(self, count: int) -> float:
        empty, turns = self.empty, self._four_queues
        began = time.perf_counter()
        for _ in range(count // 4):
            for queue, a, b in turns:
                empty(queue, (1,), None, a, b)
        for queue, _, _ in turns:
            queue.finish()
        return time.perf_counter() - began

    @cached_property
    def _spans(self) -> Any:
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
        from opentelemetry.sdk.trace.export import SpanExportResult as Result

        class Discard(SpanExporter):
            def export(self, spans: Sequence[object]) -> Result:
                return Result.SUCCESS

        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(Discard(), max_queue_size=2**16))
        return provider

    def launches_in_spans(self, count: int) -> float:
        queue, empty, (a, b) = self.queue, self.empty, self.buffers
        tracer = self._spans.get_tracer("benchmark")
        began = time.perf_counter()
        for _ in range(count):
            attributes = {"kernel": "empty", "bytes": 4096, "work_items": 1}
            with tracer.start_as_current_span("launch", attributes=attributes):
                empty(queue, (1,), None, a, b)
        queue.finish()
        seconds = time.perf_counter() - began
        self._spans.force_flush()
        return seconds

    def turns_per_millisecond(self) -> int:
        def seconds() -> float:
            began = time.perf_counter()
            self.stages[0](self.queue, (1,), None, self.buffers[0], np.int32(2_000_000)).wait()
            return time.perf_counter() - began

        return int(2e3 / median(seconds() for _ in range(9)))

    def pipeline(self, steps: int, turns: list[int]) -> float:
        """A step writes 1 MiB, runs a kernel for each of `turns`, and reads 1 MiB."""
        queue, buffer = self.queue, self.buffers[0]
        stages = list(zip(self.stages, map(np.int32, turns), strict=False))
        began = time.perf_counter()
        for _ in range(steps):
            cl.enqueue_copy(queue, buffer, self.host)
            for kernel, count in stages:
                kernel(queue, (1,), None, buffer, count)
            cl.enqueue_copy(queue, self.host, buffer)
        return time.perf_counter() - began

    @cached_property
    def _large_buffers(self) -> list[cl.Buffer]:
        flags, host = cl.mem_flags.COPY_HOST_PTR, np.ones(2**24, np.float32)
        return [cl.Buffer(self.queue.context, flags, hostbuf=host) for _ in range(3)]

    def large_pipeline(self, steps: int, turns: int) -> float:
        """Each kernel reads the 64 MiB that the last one wrote. No transfer hides the cost."""
        a, b, c = self._large_buffers
        began = time.perf_counter()
        for source, target in [(a, b), (b, c), (c, a)] * steps:
            self.chained(self.queue, (1,), None, source, target, np.int32(turns))
        self.queue.finish()
        return time.perf_counter() - began


if __name__ == "__main__":
    work = Work()
    # Cores differ by more than tracing does. The threads that are running by now stay free.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(work, name)(*arguments)), flush=True)
