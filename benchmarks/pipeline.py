"""A pipeline's step: write 1 MiB, run five kernels of 1 ms each, read 1 MiB. Both transfers block.

On a virtual host, two processes copy 1 MiB at speeds that differ by more than tracing costs. So
there are many of each arm, and one process also runs with tracing off and on in turns.
"""

from statistics import median, quantiles

from benchmarks.arms import compare, traced, worker
from benchmarks.common import Row, scratch_folder, show

STEPS, ROUNDS, GENERATIONS, SWITCHES = 16, 5, 25, 200


def _added_in_one_process(stages: list[int]) -> list[float]:
    added = []
    with scratch_folder() as folder, worker(traced(folder)) as pipeline:
        for turn in range(SWITCHES):
            seconds = {}
            for is_on in (True, False) if turn % 2 else (False, True):
                pipeline.do("trace", is_on)
                pipeline.do("pipeline", 1, stages)  # the recorder meets the objects anew
                seconds[is_on] = pipeline.do("pipeline", STEPS, stages)
            added.append(seconds[True] - seconds[False])
    return added


def run() -> list[Row]:
    with worker() as untraced:
        device, stages = untraced.do("device"), [untraced.do("turns_per_millisecond")] * 5
    base, added = compare(("pipeline", STEPS, stages), ROUNDS, generations=GENERATIONS)
    switched = _added_in_one_process(stages)
    added["cltrace against uninstall(), in one process"] = median(switched)
    low, _, high = quantiles(switched)
    return [
        (f"Pipeline on {device}", f"{base / STEPS * 1e3:.2f} ms"),
        *(
            (f"  {arm}", f"{1 + cost / base:.4f}x ({cost / STEPS * 1e6:+.1f} µs)")
            for arm, cost in added.items()
        ),
        ("    its standard error", f"{(high - low) / SWITCHES**0.5 / STEPS * 1e6:.1f} µs"),
    ]


if __name__ == "__main__":
    show(run())
