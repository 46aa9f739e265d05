"""Where the time went, and counts that outlive the ring."""

import json

import pytest

from tests.recorder.observing import launches, profile, run_beside_untraced
from tests.support.cases import gpu
from tests.support.layer import layer_env, read_counts
from tests.support.programs import cltrace

UNEVEN_STAGES = '''
    source = """
    kernel void slow_fill(global float *out, int rounds) {
        float x = out[get_global_id(0)];  // from a constant, a compiler can drop the loop
        for (int i = 0; i < rounds; i++) x = sqrt(x + 2);
        out[get_global_id(0)] = x;
    }
    kernel void scale(global float *data, float by) { data[get_global_id(0)] *= by; }
    """
    built = cl.Program(context, source).build()
    stages = {kernel.function_name: kernel for kernel in built.all_kernels()}
    for _ in range(200):
        stages["scale"](queue, (1000,), None, data, np.float32(1))
        stages["slow_fill"](queue, (1000,), None, data, np.int32(30_000))
        stages["scale"](queue, (1000,), None, data, np.float32(1))
        cl.enqueue_copy(queue, host, data)
'''


@pytest.mark.parametrize("timing", ["sampled", "device"])
def test_of_uneven_stages_the_slow_one_has_nearly_all_the_time(lab, timing):
    lab.run(UNEVEN_STAGES, env={"CLTRACE_DEVICE_TIMING": int(timing == "device")})

    found = profile(lab)

    assert {name: entry["launches"] for name, entry in found.items()} == {
        "slow_fill": 200,
        "scale": 400,
        "clEnqueueReadBuffer": 200,
    }
    assert found["slow_fill"]["timing"] == timing
    assert found["slow_fill"]["share"] > 0.85


def test_a_command_that_a_user_event_holds_back_is_charged_no_time(lab):
    lab.run(
        """
        other = cl.CommandQueue(context)
        launch("load", wait_for=[cl.UserEvent(context)])
        kernels["warp"](other, (1,), (1,), spare := allocate(64)).wait()
        os._exit(0)
        """,
        env=gpu(lab, slow_kernel="warp", slow_ms=300),
    )

    found = profile(lab)
    assert (found["load"]["samples"], found["warp"]["share"]) == (0, 1)


def test_counts_are_exact_after_the_ring_has_wrapped_many_times(lab):
    lab.run(
        """
        small = allocate(64)
        for round in range(10_000):
            launch("load"); launch("blur", 1, small); launch("blur")
            if round % 10 == 0:
                cl.enqueue_copy(queue, host[:25], data)
        queue.finish()
        """,
        env={"CLTRACE_RING_MB": 0.5},
    )

    assert len(launches(lab)) < 30_000 / 20
    assert {name: (each["launches"], each["bytes"]) for name, each in profile(lab).items()} == {
        "load": (10_000, 10_000 * 4096),
        "blur": (20_000, 10_000 * (4096 + 64)),
        "clEnqueueReadBuffer": (1000, 1000 * 100),
    }
    sizes = json.loads(cltrace("sizes", lab.folder, "--json").stdout)
    assert {each["kernel"]: each["launches"] for each in sizes} == {"load": 10_000, "blur": 20_000}


@pytest.mark.parametrize("properties", ["", ", properties=[cl.queue_properties.PROPERTIES, 0]"])
def test_device_times_are_recorded_when_asked_for(lab, properties):
    program = f"queue = cl.CommandQueue(context{properties}); launch('blur').wait()"
    lab.run(program, env={"CLTRACE_DEVICE_TIMING": 1})

    (call,) = lab.calls("--kernel", "blur")

    assert call["start_ns"] <= call["device_start_ns"] <= call["device_end_ns"] <= call["seen_ns"]


def test_device_timing_keeps_a_queue_s_own_properties(lab):
    lab.run(
        """
        properties = cl.command_queue_properties
        queue = cl.CommandQueue(context, None, properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
        assert queue.properties & ~properties.PROFILING_ENABLE == 1
        """,
        env={"CLTRACE_DEVICE_TIMING": 1},
    )


def test_pinpoint_waits_after_each_launch_and_says_that_the_wait_is_its_own(lab):
    program = """
        events = [launch(name) for name in ("load", "warp")]
        print([event.command_execution_status for event in events])
    """
    env = layer_env(slow_kernel="warp", slow_ms=200, counts=lab.place / "counts")

    done = lab.run(program, env=env | {"CLTRACE_PINPOINT": 1})

    waits = [call for call in lab.calls() if call["api"] == "clWaitForEvents"]
    assert done.stdout == "[0, 0]\n"
    assert [(call["wait_for"], call["implicit"]) for call in waits] == [
        ([launch["id"]], True) for launch in launches(lab)
    ]
    assert read_counts(lab.place / "counts")["clWaitForEvents"] == 2


def test_pinpoint_does_not_wait_for_a_launch_that_the_next_line_lets_run(lab):
    program = """
        gate = cl.UserEvent(context)
        launch("load", wait_for=[gate]); launch("blur")
        gate.set_status(0)
        cl.enqueue_copy(queue, host, data)
        print(host[0])
    """

    assert run_beside_untraced(lab, program, env={"CLTRACE_PINPOINT": 1}).stdout == "2\n"
