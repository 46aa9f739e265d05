"""Builds, handles and memory. The windows of a trend are shortened from 30 s."""

import pytest

from tests.diagnosis.test_deaths import log_about
from tests.hazards.found import hazards, source_at, verdicts
from tests.support.cases import GIB, gpu, said

QUICK = {"_CLTRACE_TREND_SECONDS": 0.12}
# Twice the time that a trend needs.
FOR_A_WHILE = """
kept, began, step = [], time.monotonic(), 0
while time.monotonic() < began + 3 or step < 100:
    step += 1
    {}
    time.sleep(0.01)
"""
KEEP_TRANSFERS = """
    large, same, kept = allocate(4 * MIB), np.ones(100 * MIB, np.int32), []
    for step in range(100):
        kept.append(cl.enqueue_copy(queue, large, {array}, is_blocking=False))
        {then}
    print(os.getpid(), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize(
    ("times", "options", "is_hazard"),
    [(12, "[]", True), (9, "[]", False), (12, "[f'-DN={n}']", False)],
)
def test_ten_builds_of_one_source_with_the_same_options(lab, times, options, is_hazard):
    build = f"cl.Program(context, 'kernel void k() {{}}').build({options})"
    lab.run(f"for n in range({times}):\n    {build}")

    found = [(each["cause"], each["count"], source_at(*each["sites"])) for each in hazards(lab)]

    assert found == ([("repeated_build", 12, build)] if is_hazard else [])
    assert all("% of the run" in each["summary"] for each in hazards(lab))


def test_builds_with_a_header_that_may_have_changed_are_only_possible(lab):
    program = f"""
        for n in range(10):
            with open("{lab.place}/size.h", "w") as header:
                header.write(f"#define SIZE {{n}}")
            source = '#  include "size.h"\\nkernel void k() {{}}'
            cl.Program(context, source).build("-I {lab.place}")
    """
    lab.run(program)

    (found,) = hazards(lab)

    assert (found["cause"], found["confidence"]) == ("repeated_build", "possible")
    assert "may have changed" in said(found)


def test_a_build_for_each_of_many_contexts_is_only_possible(lab):
    lab.run("for _ in range(10): cl.Program(cl.Context(context.devices), SOURCE).build()")

    assert verdicts(lab) == [("repeated_build", "possible")]


def test_kept_transfer_events_that_pin_their_arrays_explain_an_oom_kill(lab):
    program = KEEP_TRANSFERS.format(array="np.ones(MIB, np.int32)", then="queue.finish()")
    log_about(lab, "killed-for-memory.log", int(lab.run(program, exit_code=-9).stdout))

    (hazard,), (death,) = hazards(lab), lab.explain(with_log=True)

    assert hazard["cause"] == "growing_handles"
    assert source_at(*hazard["sites"]).startswith("kept.append")
    assert (death["cause"], "growing_handles" in said(death)) == ("host_memory_exhausted", True)


@pytest.mark.parametrize(
    ("array", "then"),
    [
        ("np.ones(MIB, np.int32)", "kept[-1].wait()"),
        ("same[:MIB]", "queue.finish()"),
        ("same[step * MIB : (step + 1) * MIB]", "queue.finish()"),
    ],
    ids=["waited for", "one array", "its slices"],
)
def test_kept_transfer_events_that_pin_nothing_more_are_quiet(lab, array, then):
    lab.run(KEEP_TRANSFERS.format(array=array, then=then), exit_code=-9)

    assert verdicts(lab) == []


def trends(lab):
    """The loops that make kernels may also spend enough on that to be told so."""
    return [each for each in hazards(lab) if each["cause"] != "repeated_kernel"]


def test_handles_and_memory_that_only_pile_up_are_named_with_their_lines(lab):
    leaks = {
        "Events": "kept += [cl.enqueue_marker(queue) for _ in range(400)]; queue.finish()",
        "Queues": "kept.append(cl.CommandQueue(context))",
        "Contexts": "kept.append(cl.Context(context.devices))",
        "Programs": "kept += [cl._cl._Program(context, SOURCE) for _ in range(3)]",
        "Kernels": "kept += program.all_kernels() + program.all_kernels()",
        "Live": "kept.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, MIB))",
    }
    lab.run(
        FOR_A_WHILE.format("\n    ".join(leaks.values())),
        env=gpu(lab, global_memory=64 * GIB) | QUICK,
    )

    found = {each["summary"].split()[0]: each for each in trends(lab)}

    assert {what: source_at(each["sites"][0]) for what, each in found.items()} == leaks
    assert all("a minute" in each["summary"] for each in found.values())
    assert (found["Live"]["cause"], found["Events"]["cause"]) == (
        "growing_memory",
        "growing_handles",
    )
    assert "the device is full in" in found["Live"]["summary"]


def test_a_warm_up_a_pool_and_a_profiling_loop_are_quiet(lab):
    steps = (
        "if time.monotonic() < began + 0.6: kept += [allocate(8 * MIB), cl.CommandQueue(context)]",
        "pool.allocate(step * 16384)",
        "allocate(step * MIB), cl.CommandQueue(context), program.all_kernels()",
        "if step <= 250: kept += [launch('blur') for _ in range(40)]; queue.finish()",
    )
    pool = "import pyopencl.tools; pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))"
    lab.run(pool + FOR_A_WHILE.format("\n    ".join(steps)), env=QUICK)

    assert trends(lab) == []
