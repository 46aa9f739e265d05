"""The worst case for a tracer: a loop that launches an empty kernel."""

import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from statistics import median

import pyopencl as cl
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from benchmarks.common import Row, added, interleave, open_queue, scratch_folder, show, traced
from cltrace.shim import scopes

LAUNCHES, ROUNDS = 5000, 31


class _Discard(SpanExporter):
    def export(self, spans: Sequence[object]) -> SpanExportResult:
        return SpanExportResult.SUCCESS


@contextmanager
def _traced_as_if_without_opentelemetry() -> Iterator[None]:
    """It is imported here only for the comparison; most applications do not have it."""
    with traced():
        scopes.stop_following_spans()
        yield


def run() -> list[Row]:
    queue = open_queue()
    kernel = cl.Program(queue.context, "kernel void empty(global int *a) {}").build().empty
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4096)
    status = cl.event_info.COMMAND_EXECUTION_STATUS
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(_Discard(), max_queue_size=2 * LAUNCHES))
    tracer = provider.get_tracer("benchmark")

    def launch() -> None:
        for _ in range(LAUNCHES):
            kernel(queue, (1,), None, buffer)
        queue.finish()

    def launch_in_spans() -> None:
        for _ in range(LAUNCHES):
            attributes = {"kernel": "empty", "bytes": 4096, "work_items": 1}
            with tracer.start_as_current_span("launch", attributes=attributes):
                kernel(queue, (1,), None, buffer)
        queue.finish()

    ring, pack = bytearray(64), struct.Struct("<QQ").pack_into

    def launch_with_the_least_record() -> None:
        """No hook, arguments or call site: two stamped writes, and each status read later."""
        events = []
        for step in range(LAUNCHES):
            pack(ring, 0, step, time.monotonic_ns())
            events.append(kernel(queue, (1,), None, buffer))
            pack(ring, 16, step, time.monotonic_ns())
        queue.finish()
        for event in events:
            event.get_info(status)

    @contextmanager
    def flushed() -> Iterator[None]:
        yield
        provider.force_flush()

    with scratch_folder():
        times = interleave(
            {
                "untraced": (nullcontext, launch),
                "traced": (_traced_as_if_without_opentelemetry, launch),
                "following spans": (traced, launch),
                "floor": (nullcontext, launch_with_the_least_record),
                "span": (flushed, launch_in_spans),
            },
            ROUNDS,
        )
    base = median(times["untraced"]) / LAUNCHES * 1e6
    shim, following, floor, span = (
        added(times, arm) / LAUNCHES * 1e6 for arm in ("traced", "following spans", "floor", "span")
    )
    return [
        (f"Empty launch on {queue.device.name}", f"{base:.1f} µs untraced", ""),
        ("  traced against untraced", f"{1 + shim / base:.2f}x (+{shim:.2f} µs)", "1.35x on a GPU"),
        ("  added cost against an SDK span's", f"{shim / span:.3f} (span: +{span:.1f} µs)", "0.1"),
        ("  the same, with OpenTelemetry imported", f"{following / span:.3f}", ""),
        ("  the same, for the least record", f"{floor / span:.3f} (+{floor:.2f} µs)", ""),
    ]


if __name__ == "__main__":
    show(run())
