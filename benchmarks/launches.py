"""The worst case for a tracer: a loop that launches an empty kernel with two buffers."""

from benchmarks.arms import GENERATIONS, compare, worker
from benchmarks.common import Row, show

LAUNCHES, ROUNDS, SPAN = 5000, 11, "an OpenTelemetry span"


def run() -> list[Row]:
    with worker() as untraced:
        device, is_cpu = untraced.do("device"), untraced.do("is_cpu")
    # A launch on PoCL takes half as long again whenever its threads catch up and fall asleep.
    generations = 6 * GENERATIONS if is_cpu else GENERATIONS
    in_spans = {SPAN: ("launches_in_spans", LAUNCHES)}
    base, added = compare(("launches", LAUNCHES), ROUNDS, in_spans, generations=generations)
    of_a_span = f"{added['cltrace'] / added[SPAN]:.3f}"
    return [
        *_rows(f"Empty launch on {device}", base, added),
        ("  what cltrace adds against what a span adds", of_a_span),
        *_rows("On four queues in turn", *compare(("launches_on_four_queues", LAUNCHES), ROUNDS)),
    ]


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
