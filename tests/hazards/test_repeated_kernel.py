"""A kernel object that is made anew for every launch."""

import pytest

from cltrace.hazards.base import HazardCall
from cltrace.hazards.repeated_kernel import RepeatedKernel
from cltrace.recording.model import Line
from tests.hazards.found import hazards, source_at

TIMES = 3000


@pytest.mark.parametrize(
    ("make", "subject"),
    [
        ("blur = program.blur", "Kernel blur was"),
        ("blur = single.all_kernels()[0]", "All kernels of a program were"),
    ],
)
def test_a_kernel_for_each_launch_is_told_with_its_line_and_count(lab, make, subject):
    program = f"""
        single = cl.Program(context, "kernel void blur(global int *a) {{}}").build()
        for _ in range({TIMES}):
            {make}
            blur(queue, (1,), None, data)
        queue.finish()
    """
    lab.run(program)

    (found,) = hazards(lab)

    assert (found["cause"], found["count"]) == ("repeated_kernel", TIMES)
    assert source_at(*found["sites"]) == make
    assert found["summary"].startswith(f"{subject} made anew 3,000 times")
    assert found["summary"].endswith("% of the run.")


def test_a_kept_kernel_a_few_new_ones_and_expected_ones_are_quiet(lab):
    program = f"""
        for _ in range({TIMES}): launch("blur")
        for _ in range(99): program.warp
        with cltrace.expected_errors():
            for _ in range(1000): program.blur
        queue.finish()
    """
    lab.run(program)

    assert hazards(lab) == []


@pytest.mark.parametrize(("making_seconds", "is_hazard"), [(4.9, False), (5.1, True)])
def test_it_must_cost_a_twentieth_of_the_run(making_seconds, is_hazard):
    call = HazardCall(0, "clCreateKernel", "blur", Line("app.py:3", None), 0, 0, False, 0)
    common = dict.fromkeys(
        ("id", "recording", "process", "device", "time_ns", "wall_ns", "last_ns")
    )
    hazard = RepeatedKernel(
        **common,
        confidence="confirmed",
        count=100,
        calls=[call],
        making_seconds=making_seconds,
        process_seconds=100,
    )

    assert (hazard.words(None) is not None) == is_hazard
