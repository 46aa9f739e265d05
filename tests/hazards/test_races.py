import textwrap

import pytest

from tests.hazards.found import hazards, source_at, verdicts
from tests.support.cases import said

SET_UP = """
flags, copy = cl.mem_flags, cl.enqueue_copy
other, third = cl.CommandQueue(context), cl.CommandQueue(context)
loose = cl.CommandQueue(context, None, cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
def on(queue, name="blur", *buffers, **options):
    return kernels[name](queue, (1,), None, *(buffers or [data]), **options)
def fill(queue, buffer=data, start=0, size=4096, **options):
    return cl.enqueue_fill_buffer(queue, buffer, np.int32(1), start, size, **options)
def filled(access=flags.READ_WRITE):
    return cl.Buffer(context, access | flags.COPY_HOST_PTR, hostbuf=host)
"""
RACE = """
    result = filled()
    kernels["warp"](queue, (1,), None, result)
    {between}
    copy(other, host, result)
"""


def run(lab, program, **options):
    ending = "\nfor each in (queue, other, third, loose): each.finish()"
    lab.run(SET_UP + textwrap.dedent(program) + ending, **options)


@pytest.mark.parametrize(
    "between", ["", "queue.flush(); time.sleep(0.3)"], ids=["at once", "sleep"]
)
def test_a_read_on_another_queue_is_named_with_its_lines_and_its_mend(lab, between):
    run(lab, RACE.format(between=between))

    (race,) = hazards(lab)

    assert (race["cause"], race["confidence"], race["count"]) == ("missing_dependency", "likely", 1)
    assert race["kernels"] == ["warp"]
    writer, reader, maker = map(source_at, race["sites"])
    assert ("warp" in writer, "copy(other" in reader, "cl.Buffer" in maker) == (True, True, True)
    assert "wait_for=[event]" in said(race, "advice")
    assert lab.explain() == []


def test_a_race_outlives_many_laps_of_the_ring_and_is_counted_once_for_its_lines(lab):
    program = """
        for step in range(30_000):
            if step % 1000 == 0 and step < 5000:
                on(queue); copy(other, host, data); queue.finish()
            launch("store")
            if step % 100 == 99: queue.finish()
    """
    run(lab, program, env={"CLTRACE_RING_MB": 0.5})

    assert [(each["kernels"], each["count"]) for each in hazards(lab)] == [(["blur"], 5)]


@pytest.mark.parametrize(
    ("program", "confidence"),
    [
        ("fill(queue); copy(other, host, data)", "confirmed"),
        ("on(queue); fill(other)", "confirmed"),
        ("fill(loose); fill(loose)", "confirmed"),
        ("fill(queue, data[1024:2048], size=1024); fill(other, start=2044, size=8)", "confirmed"),
        ("fill(loose); e = cl.enqueue_marker(loose); copy(loose, host, data)", "confirmed"),
        ("e = fill(queue); fill(queue); copy(other, host, data, wait_for=[e])", "confirmed"),
        ("on(queue); on(other)", "likely"),
        ("o = filled(flags.WRITE_ONLY); on(queue, 'three', data, o, data); copy(other, host, o)",
         "likely"),
        ("o = allocate(4096); on(queue, 'three', data, o, data); copy(other, host, o)", "likely"),
        ("a = filled(); on(queue, 'three', data, a, data); copy(other, host, a)", "possible"),
        ("on(queue); fill(other, start=2048, size=2048)", "possible"),
        ("on(queue); on(other, global_offset=(512,))", "possible"),
        (
            "import pyopencl.array; a = cl.array.to_device(queue, host)\n"
            "a[:512].fill(1); a.events.clear(); a[512:].with_queue(other).fill(2)",
            "possible",
        ),
    ],
)  # fmt: skip
def test_a_race_s_confidence_goes_by_what_is_known_of_its_writer(lab, program, confidence):
    run(lab, program)

    assert verdicts(lab) == [("missing_dependency", confidence)]


def test_pinpoint_s_own_waits_are_no_order(lab):
    run(lab, "on(queue); copy(other, host, data)", env={"CLTRACE_PINPOINT": 1})

    assert verdicts(lab) == [("missing_dependency", "likely")]


ORDERED = {
    "one queue": "fill(queue); copy(queue, host, data)",
    "a wait list": "copy(other, host, data, wait_for=[fill(queue)])",
    "a third queue": "e = cl.enqueue_marker(third, [fill(queue)]); fill(other, wait_for=[e])",
    "a later command": "fill(queue); fill(other, wait_for=[on(queue, 'blur', filled())])",
    "a marker": "fill(loose); fill(other, wait_for=[cl.enqueue_marker(loose)])",
    "a barrier": "fill(loose); cl.enqueue_barrier(loose); fill(loose)",
    "a barrier's list": "cl.enqueue_barrier(loose, [fill(queue)]); fill(loose)",
    "finish": "fill(loose); loose.finish(); fill(other)",
    "a wait": "fill(queue).wait(); fill(other)",
    "another thread's wait": "t = threading.Thread(target=fill(queue).wait)\n"
    "t.start(); t.join(); fill(other)",
    "a polled status": "e = fill(queue); queue.flush()\n"
    "while e.command_execution_status: pass\nfill(other)",
    "a callback": "done = threading.Event(); fill(queue).set_callback(0, lambda _: done.set())\n"
    "queue.flush(); done.wait(); fill(other)",
    "a blocking transfer": "fill(queue); copy(queue, host, filled()); fill(other)",
    "a dropped transfer": "copy(queue, data, host, is_blocking=False); fill(other)",
    "a map": "fill(queue); m, _ = cl.enqueue_map_buffer(queue, filled(), 1, 0, 4, np.int32)\n"
    "fill(other); del m",
    "a user event": "gate = cl.UserEvent(context); e = fill(queue); fill(other, wait_for=[gate])\n"
    "e.wait(); gate.set_status(0)",
    "two readers": "r = filled(flags.READ_ONLY); on(queue, 'three', r, r, filled())\n"
    "on(other, 'three', r, r, filled()); copy(third, host, r)",
    "separate ranges": "fill(queue, size=2048); fill(other, start=2048, size=2048)",
    "separate sub-buffers": "on(queue, 'blur', data[:2048]); on(other, 'blur', data[2048:])",
    "expected": "fill(queue)\nwith cltrace.expected_errors(): fill(other)",
}


def test_what_is_ordered_or_apart_is_quiet(lab):
    """One program, with a line for each case, so that a false alarm names its own."""
    settle = "\nfor each in (queue, other, third, loose): each.finish()\n"
    run(lab, settle.join(ORDERED.values()))

    assert [each["summary"] for each in hazards(lab)] == []


@pytest.mark.parametrize(
    ("second_start", "second_scale", "confidence"), [(512, 1, "possible"), (0, 2, "likely")]
)
def test_two_kernels_may_split_a_buffer_by_a_32_bit_offset(
    lab, second_start, second_scale, confidence
):
    program = f"""
        body = "a[start + get_global_id(0)] = scale;"
        source = "kernel void part(float scale, int start, global int *a) {{%s}}" % body
        part, other = cl.Program(context, source).build().part, cl.CommandQueue(context)
        part(queue, (512,), None, np.float32(1), np.int32(0), data)
        part(other, (512,), None, np.float32({second_scale}), np.int32({second_start}), data)
        queue.finish(), other.finish()
    """
    lab.run(program)

    assert verdicts(lab) == [("missing_dependency", confidence)]
