"""The program that runs a launch again on a real device, to see where its NaN or Inf is made."""

from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from cltrace.capsule.file import Capsule
from cltrace.instrument.errors import NotRewritable
from cltrace.instrument.notes import NOTES_BYTES, notes_in
from cltrace.instrument.strays import REPORT_BYTES, site_fields
from cltrace.replay.checker import run_twin
from cltrace.replay.inside import say
from cltrace.replay.program import as_written, prepare
from cltrace.replay.runner import Bench, build, main
from cltrace.replay.values import values_of


def _count(
    capsule: Capsule,
    queue: cl.CommandQueue,
    at: int,
    left_out: Container[str] = (),
    overwritten: Container[int] = (),
) -> int:
    launch, program = capsule.launch, prepare(capsule)
    flags = [
        x for x in program.options.for_platform(queue.device.platform.name) if x not in left_out
    ]
    bench = Bench(capsule, queue, build(queue, program.text(), flags, launch.kernel))
    bench.start(overwritten)
    bench.save_outputs(Path())
    return sum(int(np.count_nonzero(~np.isfinite(each))) for each in values_of(launch, Path(), at))


def _run(job: dict[str, Any], capsule: Capsule, queue: cl.CommandQueue) -> None:
    at = job["position"]
    if job["fast_math"]:
        say(
            with_fast_math=_count(capsule, queue, at),
            without_fast_math=_count(capsule, queue, at, left_out=job["fast_math"]),
        )
    if job["blank"]:
        say(with_ordinary_numbers=_count(capsule, queue, at, overwritten=job["blank"]))
    try:
        twin, report = run_twin(capsule, queue, REPORT_BYTES + NOTES_BYTES, follows_values=True)
    except NotRewritable as error:
        say(obstacle=str(error))
        return
    program, dimensions = as_written(capsule), len(capsule.launch.global_size)
    say(
        notes={
            name: {**site_fields(program, twin.sites[site]), "work_item": item[:dimensions]}
            for name, (site, item) in notes_in(report[REPORT_BYTES:]).items()
        }
    )


if __name__ == "__main__":
    main(_run)
