"""Correct programs that use the rarer parts of OpenCL get no hazard, and true figures."""

import json

import pytest

from cltrace.recording import layout
from tests.harm.host import INTEL, hazards
from tests.recorder.observing import header, launches, profile, run_beside_untraced
from tests.support.programs import MIB, cltrace

DEBUG = pytest.mark.parametrize("debug", ["", "1"], ids=["traced", "debug"])


def findings(lab):
    return lab.explain() + [each for each in hazards(lab) if each[0] != "unchecked"]


@DEBUG
@pytest.mark.parametrize(
    ("driver", "options"),
    [("pocl", ()), pytest.param("intel", ("wait_for_events",), marks=pytest.mark.slow)],
)
def test_a_user_event_is_followed_through_a_barrier(host, driver, options, debug):
    outcome = host.compare("behind_barrier", *options, driver=driver, CLTRACE_DEBUG=debug)

    assert outcome == (0, "read 41\n")
    assert findings(host.lab) == []


@pytest.mark.parametrize("is_gated", [True, False])
def test_a_barrier_in_pyopencl_orders_a_read_only_if_it_has_the_user_event(lab, is_gated):
    program = f"""
        unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        held, gate = cl.CommandQueue(context, properties=unordered), cl.UserEvent(context)
        cl.enqueue_barrier(held, wait_for=[gate] * {is_gated})
        read = cl.enqueue_copy(held, host, data, is_blocking=False)
        cl.enqueue_copy(queue, data, np.int32([42]))
        gate.set_status(0); held.finish()
    """

    run_beside_untraced(lab, program)

    assert findings(lab) == ([] if is_gated else [("missing_dependency", "confirmed")])


@DEBUG
def test_what_was_made_before_install_keeps_its_order(lab, debug):
    program = """
        import pyopencl.tools
        holder = cl.tools.ImmediateAllocator(queue)
        alias = cl.Kernel.from_int_ptr(kernels["blur"].int_ptr)
        gate, other = cl.UserEvent(context), cl.CommandQueue(context)
        cltrace.install()
        first, second = allocate(4096), allocate(4096)
        cl.enqueue_fill_buffer(queue, first, np.int32(1), 0, 4096)
        kernels["blur"].set_arg(0, second)
        del holder, alias
        cl.enqueue_copy(queue, host, first)
        cl.enqueue_nd_range_kernel(queue, kernels["blur"], (1,), None)
        cl.enqueue_copy(queue, np.empty_like(host), second)
        launch("load", buffer=first, wait_for=[gate])
        cl.enqueue_copy(other, first, host + 1)
        gate.set_status(0)
        cl.enqueue_copy(queue, host, first)
        print(host[0])
    """

    plain = lab.run(program, traced=False, env={"CLTRACE_DISABLE": 1})
    traced = lab.run(program, traced=False, env={"CLTRACE_DEBUG": debug})

    assert traced.stdout == plain.stdout == "3\n"
    commands = [call for call in lab.calls() if call["api"].startswith("clEnqueue")]
    assert {call["status"] for call in commands} == {"complete"}
    assert len({call["queue"] for call in commands}) == 2
    assert findings(lab) == []


@pytest.mark.parametrize("options", [(), ("offset_first",)])
def test_halves_of_a_buffer_are_no_likely_race_whichever_argument_is_set_first(host, options):
    assert host.compare("halves", *options) == (0, "")
    assert {confidence for _, confidence in findings(host.lab)} <= {"possible"}


@pytest.mark.slow
def test_a_refused_call_on_a_device_s_queue_leaves_the_context_alive(host):
    assert host.compare("device_queue", driver="intel") == (0, "-36\n")

    assert [incident["cause"] for incident in host.lab.explain()] == ["invalid_call"]
    assert host.lab.calls()[-2]["status"] == "complete"


def test_a_command_buffer_is_one_command_with_its_own_time(host):
    assert host.compare("command_buffer") == (0, "read 200000000\n" * 2)

    shares = {name: entry["share"] for name, entry in profile(host.lab).items()}
    assert max(shares, key=shares.get) == "clEnqueueCommandBufferKHR"
    commands = [call for call in host.lab.calls() if call["api"] == "clEnqueueCommandBufferKHR"]
    assert [(call["queue"], call["status"]) for call in commands] == [(1, "complete")] * 2
    assert (findings(host.lab), cltrace("calls", host.lab.folder).stderr) == ([], "")


def test_debug_does_not_wait_behind_a_command_buffer_s_user_event(host):
    assert host.compare("command_buffer", "gated", CLTRACE_DEBUG=1)[0] == 0
    assert findings(host.lab) == []


@DEBUG
@pytest.mark.parametrize("driver", ["pocl", INTEL])
def test_usm_is_memory_like_any_other(host, driver, debug):
    assert host.compare("usm", driver=driver, CLTRACE_DEBUG=debug) == (0, "1 1\n")

    calls = [(call["api"], call["bytes"]) for call in host.lab.calls() if "INTEL" in call["api"]]
    assert calls == [
        ("clHostMemAllocINTEL", 2 * MIB),
        ("clDeviceMemAllocINTEL", 4 * MIB),
        ("clSharedMemAllocINTEL", 8 * MIB),
        ("clEnqueueMemcpyINTEL", 4096),
        ("clEnqueueMemFillINTEL", 64),
        ("clEnqueueMemcpyINTEL", 32),
        ("clMemFreeINTEL", 2 * MIB),
        ("clMemBlockingFreeINTEL", 4 * MIB),
    ]
    assert [call["arg_bytes"][1] for call in launches(host.lab)] == [4096, 8 * MIB, 4 * MIB]
    [memory] = json.loads(cltrace("memory", host.lab.folder, "--json").stdout)
    assert (memory["bytes_at_peak"], memory["live_bytes"]) == (14 * MIB + 8192, 8 * MIB + 4096)
    assert (findings(host.lab), cltrace("calls", host.lab.folder).stderr) == ([], "")


@pytest.mark.parametrize("driver", ["pocl", INTEL])
def test_under_debug_an_image_can_be_made_from_a_buffer(host, driver):
    options = ["host_pointer"] * (driver == "pocl")  # Intel's runtime gives an address

    status, output = host.compare("image_from_buffer", *options, driver=driver, CLTRACE_DEBUG=1)

    assert (status, output.splitlines()[1:]) == (0, ["7 2 9"] * 2)
    assert findings(host.lab) == []


def test_a_race_on_usm_is_found(host):
    assert host.run("usm", "racing")[0] == 0
    assert findings(host.lab) == [("missing_dependency", "confirmed")]


def test_calls_through_ctypes_that_are_not_opencl_s_take_no_names(lab):
    program = """
        import ctypes
        absolute = ctypes.CDLL(None).abs
        for number in range(16000):
            exec(compile("absolute(1)", f"/srv/app/rules/rule_{number}.py", "exec"))
        print(cl.Program(context, "kernel void late() {}").build().late(queue, (1,), None).wait())
    """

    run_beside_untraced(lab, program)

    assert [call["kernel"] for call in launches(lab)] == ["late"]
    assert header(lab)[layout.DICTIONARY_USED] < 8192


def test_lines_beyond_the_names_room_crowd_out_no_kernel(lab):
    program = """
        for number in range(16000):
            exec(compile("queue.flush()", f"/srv/app/rules/rule_{number}.py", "exec"))
        cl.Program(context, "kernel void late() {}").build().late(queue, (1,), None).wait()
    """

    assert "no room for more names" in lab.run(program).stderr
    assert [call["kernel"] for call in launches(lab)] == ["late"]
    assert "had no room to name a line" in cltrace("explain", lab.folder).stdout
