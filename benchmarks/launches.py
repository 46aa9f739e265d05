"""The worst case for a tracer: a loop that launches an empty kernel with two buffers.

The span that it is compared with is `start_as_current_span`, with three attributes and a batch
processor.

With each part switched off in turn on an H200, the dearest was holding the event until its status
is read (0.3 µs). Statuses, suspects and sampled time all come from those events, so none is let go
early. The time-stamp counter would save under 0.1 µs over the clock, and would need calibrating
against the clock by which the kernel's log is joined.
"""

from benchmarks.arms import GENERATIONS, compare, worker
from benchmarks.common import Row, show

LAUNCHES, ROUNDS, SPAN = 5000, 11, "an OpenTelemetry span"
CTYPES_CALLS = 200_000


def run() -> list[Row]:
    with worker() as untraced:
        device, is_cpu = untraced.do("device"), untraced.do("is_cpu")
    # A launch on PoCL takes half as long again whenever its threads catch up and fall asleep.
    generations = 6 * GENERATIONS if is_cpu else GENERATIONS
    in_spans = {SPAN: ("launches_in_spans", LAUNCHES)}
    base, added = compare(("launches", LAUNCHES), ROUNDS, in_spans, generations=generations)
    of_a_span = f"{added['cltrace'] / added[SPAN]:.3f}"
    _, to_ctypes = compare(("ctypes_calls", CTYPES_CALLS), ROUNDS)
    return [
        *_rows(f"Empty launch on {device}", base, added),
        ("  what cltrace adds against what a span adds", of_a_span),
        *_rows("On four queues in turn", *compare(("launches_on_four_queues", LAUNCHES), ROUNDS)),
        *_rows("Under 40 frames of a package", *_in_package(lines_before=0)),
        *_rows("The same after 20,000 distinct lines", *_in_package(lines_before=20_000)),
        ("A ctypes call that is not OpenCL's, under those 40 frames", ""),
        *((f"  {arm}", f"{cost / CTYPES_CALLS * 1e9:+.0f} ns") for arm, cost in to_ctypes.items()),
    ]


def _in_package(lines_before: int) -> tuple[float, dict[str, float]]:
    return compare(("launches_in_package", LAUNCHES, lines_before), ROUNDS)


def _rows(title: str, base: float, added: dict[str, float]) -> list[Row]:
    return [
        (title, f"{base / LAUNCHES * 1e6:.1f} µs"),
        *(
            (f"  {arm}", f"{1 + cost / base:.3f}x ({cost / LAUNCHES * 1e6:+.2f} µs)")
            for arm, cost in added.items()
        ),
    ]


if __name__ == "__main__":
    show(run())
