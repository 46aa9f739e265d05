"""Where a traced launch's time goes: the empty-kernel loop again, with parts of the shim off."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from unittest.mock import patch

import pyopencl as cl

from benchmarks.common import Row, added, interleave, open_queue, scratch_folder, show, traced
from benchmarks.launches import LAUNCHES, ROUNDS
from cltrace.shim import events, scopes


@contextmanager
def _traced_without(*parts: str) -> Iterator[None]:
    with traced(), ExitStack() as off:
        scopes.stop_following_spans()
        if "arguments" in parts:
            unhooked = cl.Kernel._set_arg_multi.__wrapped__
            off.enter_context(patch.object(cl.Kernel, "_set_arg_multi", unhooked))
        if "statuses" in parts:
            off.enter_context(patch.object(events, "poll", lambda lane, *_: lane.pending.clear()))
        yield


def run() -> list[Row]:
    queue = open_queue()
    kernel = cl.Program(queue.context, "kernel void empty(global int *a) {}").build().empty
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4096)

    def launch() -> None:
        for _ in range(LAUNCHES):
            kernel(queue, (1,), None, buffer)
        queue.finish()

    arms = {
        "untraced": (nullcontext, launch),
        "whole": (_traced_without, launch),
        "no statuses": (partial(_traced_without, "statuses"), launch),
        "hook alone": (partial(_traced_without, "statuses", "arguments"), launch),
    }
    with scratch_folder():
        times = interleave(arms, ROUNDS)
    parts = {
        "the launch hook and its two records": ("hook alone", "untraced"),
        "the sizes of the arguments": ("no statuses", "hook alone"),
        "reading and recording the status": ("whole", "no statuses"),
    }
    return [
        (f"Of a traced launch: {part}", f"{added(times, *pair) / LAUNCHES * 1e6:.1f} µs", "")
        for part, pair in parts.items()
    ]


if __name__ == "__main__":
    show(run())
