import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from cltrace.attach.environment import RECORDER
from cltrace.recording.reader import Recording
from tests.recorder.observing import DEFINITIONS
from tests.support.cases import gpu
from tests.support.exporter import running_exporter
from tests.support.layer import layer_env, read_counts
from tests.support.programs import PRELUDE

WORKERS = """
def work(count):
    set_up()
    for _ in range(count):
        cl.enqueue_copy(queue, data, host)
        launch("blur")
        cl.enqueue_copy(queue, host, data, is_blocking=False)

def in_a_thread(count):
    own_queue, own_host = cl.CommandQueue(context), host.copy()
    kernel, buffer = cl.Kernel(program, "load"), allocate(4096)
    for _ in range(count):
        cl.enqueue_copy(own_queue, buffer, own_host, is_blocking=False)
        kernel(own_queue, (1,), (1,), buffer)
        cl.enqueue_copy(own_queue, own_host, buffer)

if __name__ == "__main__":
    import multiprocessing
    sys.setswitchinterval(1e-5)
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.map(work, [50, 70, 90])
    set_up()
    threads = [threading.Thread(target=in_a_thread, args=(300,)) for _ in range(8)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
"""


def test_counts_equal_those_beneath_pyopencl_with_threads_and_workers(lab):
    (lab.place / "counts").mkdir()
    with running_exporter(lab) as exporter:
        program = DEFINITIONS + WORKERS
        lab.run(program, prelude=False, env=layer_env(counts=lab.place / "counts"))
        exporter.wait_until_read(lab)
        beneath = read_counts(lab.place / "counts")

        for api in ("clEnqueueNDRangeKernel", "clEnqueueReadBuffer", "clEnqueueWriteBuffer"):
            assert exporter.value("cltrace_calls_total", api=api) == beneath[api] == 2820
        assert exporter.value("cltrace_records_lost_total") == 0
        assert exporter.value("cltrace_incidents_total") == 0


def test_every_enqueue_function_that_this_pyopencl_imports_has_a_hook():
    (extension,) = Path(find_spec("pyopencl").origin).parent.glob("_cl.*so")
    table = (Path(RECORDER).parent / "opencl/api.h").read_bytes()

    imported = set(re.findall(rb"\0(clEnqueue\w+)(?=\0)", extension.read_bytes()))

    assert len(imported) > 25
    assert imported - set(re.findall(rb"X\((clEnqueue\w+),", table)) == set()


def test_the_failed_wait_of_a_dropped_transfer_is_recorded(lab):
    program = "launch('warp'); cl.enqueue_copy(queue, host, data, is_blocking=False)"

    lab.run(program, env=gpu(lab, stray_kernel="warp"))

    (wait,) = (call for call in lab.calls() if call["api"] == "clWaitForEvents")
    assert (wait["code"], wait["implicit"]) == (-9999, True)
    assert [incident["cause"] for incident in lab.explain()] == ["kernel_fault"]


def test_a_launch_has_its_sizes_wait_list_job_thread_and_site(lab):
    done = lab.run(
        """
        many = cl.Program(context, "kernel void many(%s, local int *l, int n) {}" % ", ".join(
            f"global int *a{i}" for i in range(6))).build().many
        buffers = [allocate(100 * (i + 1)) for i in range(6)]
        first = launch("load")
        with cltrace.job("outer", size=5), cltrace.job("inner", size=2.5):
            many(queue, (4, 3), (2, 2), *buffers, cl.LocalMemory(64), np.int32(1), g_times_l=True,
                 wait_for=(event for event in [first])); line = sys._getframe().f_lineno - 1
        queue.finish()
        print(threading.get_native_id(), __file__ + ":" + str(sys._getframe().f_lineno - 3))
        """
    )

    load, many = (call for call in lab.calls() if call["kernel"])

    assert f"{many['thread']} {many['site']}" == done.stdout.strip()
    assert (many["global_size"], many["local_size"], many["work_items"]) == ([8, 6], [2, 2], 48)
    assert (many["arg_bytes"], many["bytes"]) == ([100, 200, 300, 400, 500, 600], 2100)
    assert (many["job"], many["job_size"], load["job"]) == ("inner", 2.5, None)
    assert (many["wait_for"], many["local_mem_bytes"]) == ([load["id"]], 64)
    assert (many["status"], many["code"], many["device_start_ns"]) == ("complete", 0, None)
    assert many["start_ns"] <= many["end_ns"] <= many["seen_ns"]


def test_arguments_set_long_before_the_launch_count(lab):
    lab.run(
        """
        kernel = kernels["three"]
        kernel.set_args(allocate(8), data, data)
        kernel.set_arg(1, other := allocate(24))
        kernel.set_arg(0, third := allocate(16))
        cl.enqueue_nd_range_kernel(queue, kernel, [5], None).wait()
        cl.enqueue_nd_range_kernel(queue, kernel, (0,), None, allow_empty_ndrange=True).wait()
        """
    )

    (launch,) = lab.calls("--kernel", "three")

    assert (launch["arg_bytes"], launch["work_items"]) == ([16, 24, 4096], 5)
    assert [call["api"] for call in lab.calls()].count("clEnqueueNDRangeKernel") == 1


def test_a_long_wait_list_is_cut_and_says_so(lab):
    lab.run(
        """
        events = [launch("load") for _ in range(70)]
        cl.wait_for_events(events[:20]); cl.wait_for_events(events)
        """
    )

    ids = [call["id"] for call in lab.calls("--kernel", "load")]
    whole, cut = (call for call in lab.calls() if call["api"] == "clWaitForEvents")

    assert (whole["wait_for"], whole["cut"]) == (ids[:20], False)
    assert (cut["wait_for"], cut["cut"]) == (ids[:64], True)


def test_errors_of_calls_without_a_hook_are_recorded_but_probing_is_not(lab):
    lab.run(
        """
        fails(kernels["blur"].set_arg, 9, data)
        fails(cl.Kernel, program, "misspelt")
        fails(launch("load").get_profiling_info, cl.profiling_info.END)
        fails(queue.device.get_info, 1)
        assert not hasattr(program, "misspelt")
        """
    )

    assert [(call["api"], call["code"]) for call in lab.calls("--failed")] == [
        ("clSetKernelArg", -49),
        ("clCreateKernel", -46),
    ]


def test_an_out_of_order_queue_s_later_command_is_seen_to_end_first(lab):
    lab.run(
        """
        any_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        queue = cl.CommandQueue(context, None, any_order)
        launch("load", wait_for=[cl.UserEvent(context)])
        launch("blur", 1, allocate(64)).wait()
        os._exit(0)
        """
    )

    assert [call["status"] for call in lab.calls() if call["kernel"]] == ["pending", "complete"]


def test_a_dead_context_is_queried_no_more(lab):
    (lab.place / "counts").mkdir()
    lab.run(
        """
        launch("warp")
        for _ in range(200):
            launch("blur"); fails(cl.enqueue_copy, queue, host, data)
        """,
        env=gpu(lab, stray_kernel="warp", counts=lab.place / "counts"),
    )

    assert read_counts(lab.place / "counts")["dead_status_queries"] == 1
    assert {call["status"] for call in lab.calls() if call["kernel"]} == {"unknown"}


def test_calls_in_exit_handlers_are_recorded(lab):
    program = (
        "import atexit; atexit.register(lambda: [launch('store').wait() for _ in range(300)])\n"
    )

    done = lab.run(program + PRELUDE, prelude=False)

    assert (len(lab.calls("--kernel", "store")), done.stderr, lab.explain()) == (300, "", [])


def test_a_forked_worker_that_returns_has_not_died(lab):
    program = """
import multiprocessing
def work():
    set_up(); launch("warp")
worker = multiprocessing.get_context("fork").Process(target=work)
worker.start(); worker.join()
"""
    env = gpu(lab, slow_kernel="warp")
    lab.run(DEFINITIONS + program, prelude=False, env=env)

    assert ([call["status"] for call in lab.calls("--kernel", "warp")], lab.explain()) == (
        ["pending"],
        [],
    )


def test_blocks_that_end_out_of_order_or_are_used_again_leave_no_scope_behind(lab):
    lab.run(
        """
        def stage(name):
            with cltrace.job(name):
                yield launch("load")
        with cltrace.expected_errors():
            next(first := stage("first"))
        next(left := stage("left")); next(right := stage("right"))
        for each in (first, left, right):
            list(each)
        launch("blur")
        again = cltrace.job("again")
        for _ in range(2):
            with again:
                launch("store")
        fails(allocate, 0)
        """
    )

    jobs = [call["job"] for call in lab.calls() if call["kernel"]]
    assert jobs == ["first", "left", "right", None, "again", "again"]
    assert [incident["cause"] for incident in lab.explain()] == ["invalid_call"]


@pytest.mark.parametrize(
    ("vendor", "pci", "is_partial"),
    [("amd", "0000:c1:00.3", True), ("intel", "0002:c1:00.0", None)],
)
def test_only_amd_s_address_is_marked_as_partial(lab, vendor, pci, is_partial):
    lab.run("", env=layer_env(vendor=vendor, pci="0002:c1:00.0", partition=3))

    with Recording(*lab.recordings()) as recording:
        entries = map(json.loads, recording.section("dictionary").rstrip(b"\0").splitlines())
    (device,) = (entry for entry in entries if entry["kind"] == "device")
    assert (device["pci"], device.get("pci_is_partial")) == (pci, is_partial)
