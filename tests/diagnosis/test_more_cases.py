import signal
import subprocess
import time

import pytest

from cltrace_exporter import daemon as daemon_module
from cltrace_exporter.daemon import Daemon
from cltrace_exporter.settings import Settings
from cltrace_exporter.sources.watch import DeviceMemory, DriverWatch
from tests.support.cases import GIB, gpu
from tests.support.exporter import running_exporter
from tests.support.programs import MIB, cltrace, resume, until_paused
from tests.support.tools import require_tool
from tests.support.waiting import wait_for

STRAY = """
    launch("blur"); launch("warp")
    assert fails(cl.enqueue_copy, queue, host, data) == -5
"""
RESET_FROM_OUTSIDE = """
    launch("load").wait()
    launch("warp")
    pause()
    fails(queue.finish)
"""


def said(incident, field="evidence"):
    return " ".join(incident[field])


def suspects(incident):
    return [suspect["kernel"] for suspect in incident["suspects"]]


def log(lab, *messages):
    with lab.kernel_log.open("a") as file:
        file.writelines(f"3,9,{time.monotonic_ns() // 1000},-;{line}\n" for line in messages)


def log_reset(lab, pci, pid):
    log(
        lab,
        f"amdgpu {pci}: amdgpu: ring comp_1.0.0 timeout, signaled seq=5, emitted seq=6",
        f"amdgpu {pci}: amdgpu: Process information: process python pid {pid} thread python "
        f"pid {pid}",
        f"amdgpu {pci}: amdgpu: GPU reset begin!",
    )


def test_too_much_local_memory_is_not_a_shortage_of_memory(lab):
    program = "fails(kernels['tile'], queue, (1,), (1,), allocate(7 * MIB), cl.LocalMemory(65536))"
    lab.run(program, env=gpu(lab, local_memory=49152))

    (incident,) = lab.explain()

    assert (incident["code"], incident["cause"]) == (-5, "launch_limits")
    assert "64 KiB of local memory, and the device has 48 KiB" in incident["summary"]


@pytest.mark.parametrize(
    ("sizes", "reason"),
    [("(1 << 20,), (1 << 20,)", "1,048,576 items"), ("(10,), (3,)", "3 does not divide")],
)
def test_a_bad_work_group_is_launch_limits(lab, sizes, reason):
    lab.run(f"fails(kernels['blur'], queue, {sizes}, data)")

    (incident,) = lab.explain()

    assert (incident["cause"], suspects(incident)) == ("launch_limits", ["blur"])
    assert reason in incident["summary"]


def test_an_allocation_failure_after_exactly_the_watchdog_time_is_a_timeout(lab):
    program = "launch('warp'); assert fails(cl.enqueue_copy, queue, host, data) == -4"
    env = gpu(lab, slow_kernel="warp", watchdog_ms=1200, watchdog_code=-4, global_memory=GIB)
    for _ in range(2):
        lab.run(program, env=env)

    for options in ((), ("--watchdog-seconds", 1.2), ("--kernel-log", lab.kernel_log)):
        for incident in lab.explain(*options):
            assert (incident["cause"], suspects(incident)) == ("watchdog_timeout", ["warp"])


def test_memory_held_by_another_process_is_named_where_nvml_tells(lab, monkeypatch):
    class WatchWithNvml(DriverWatch):
        def device_memory(self, fresh=False):
            return {"0000:00:06.0": DeviceMemory(GIB, 1020 * MIB, ((4242, "trainer", 1020 * MIB),))}

    monkeypatch.setattr(daemon_module, "DriverWatch", WatchWithNvml)
    daemon = Daemon(Settings(lab.folder, lab.state, lab.kernel_log, nvml=False))
    program = "pause(fails(launch, 'blur', 1, allocate(8 * MIB)))"
    with lab.running(program, env=gpu(lab, global_memory=GIB, others_memory=1020 * MIB)) as process:
        until_paused(process, "-4")
        daemon.round()
    daemon.close()

    (seen_live,) = lab.explain(path=lab.state)
    (seen_later,) = lab.explain()

    assert (seen_live["cause"], seen_live["confidence"]) == ("memory_exhausted", "confirmed")
    assert "Process 4242 (trainer) held 1020 MiB" in said(seen_live)
    assert (seen_later["cause"], seen_later["confidence"]) == ("memory_exhausted", "possible")
    assert "Other processes" in said(seen_later, "unseen")


@pytest.mark.parametrize("keeps_a_block", [True, False])
def test_memory_held_by_a_pool_is_set_against_what_is_used(lab, keeps_a_block):
    lab.run(
        f"""
        from pyopencl.tools import DeferredAllocator, MemoryPool
        pool = MemoryPool(DeferredAllocator(context))
        kept = pool(16) if {keeps_a_block} else None
        for size in (200, 250, 300):
            pool(size * MIB)
        assert fails(launch, "blur", 1, allocate(300 * MIB)) == -4
        """,
        env=gpu(lab, global_memory=GIB),
    )

    (incident,) = lab.explain()

    assert incident["cause"] == "memory_exhausted"
    assert "pools held 768 MiB unused" in said(incident)
    assert "against 300 MiB used" in said(incident)
    assert "free_held" in incident["advice"][0]


def test_a_leak_of_buffers_names_the_allocating_line(lab):
    lab.run(
        """
        leaked = []
        while True:
            leaked.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, 16 * MIB))
        """,
        env=gpu(lab, global_memory=GIB, fail_at_creation=True),
        exit_code=1,
    )

    (incident,) = lab.explain()

    assert incident["cause"] == "memory_exhausted"
    assert f"in 63 live buffers came from {incident['site']}" in said(incident)
    assert "leak" in incident["advice"][0]


def test_a_leak_of_contexts_names_the_allocating_line(lab):
    lab.run(
        """
        leaked = [cl.Context(context.devices) for _ in range(40)]
        layer(others_memory=2**30)
        assert fails(launch, "blur") == -4
        """,
        env=gpu(lab, global_memory=GIB, others_memory=0),
    )

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("memory_exhausted", "likely")
    assert "40 live contexts came from" in said(incident)


def test_of_two_processes_at_one_reset_the_named_one_is_the_likely_cause(lab):
    env = gpu(lab, slow_kernel="warp", reset_file=lab.place / "reset", pci="0000:03:00.0")
    with (
        running_exporter(lab) as exporter,
        lab.running(RESET_FROM_OUTSIDE, env=env) as named,
        lab.running(RESET_FROM_OUTSIDE, env=env) as bystander,
    ):
        for process in (named, bystander):
            until_paused(process)
        log_reset(lab, "0000:03:00.0", named.pid)
        (lab.place / "reset").touch()
        for process in (named, bystander):
            resume(process)
            assert process.wait(60) == 0
        exporter.wait_for("cltrace_incidents_with_reset_total", 2)
        assert exporter.value("cltrace_driver_events_total", kind="reset") == 1

    for incidents in (lab.explain(path=lab.state), lab.explain(with_log=True)):
        by_pid = {incident["pid"]: incident for incident in incidents}
        assert (by_pid[named.pid]["cause"], by_pid[named.pid]["confidence"]) == (
            "watchdog_timeout",
            "likely",
        )
        assert (by_pid[bystander.pid]["cause"], suspects(by_pid[bystander.pid])) == (
            "device_reset",
            [],
        )


def test_a_reset_on_another_gpu_is_listed_but_not_joined(lab):
    with running_exporter(lab) as exporter:
        lab.run(STRAY, env=gpu(lab, logged=False, stray_kernel="warp", pci="0000:03:00.0"))
        log_reset(lab, "0000:04:00.0", 1234)
        exporter.wait_for("cltrace_driver_events_total", 1, kind="reset", device="0000:04:00.0")
        exporter.wait_for("cltrace_incidents_total", 1, cause="kernel_fault")
        assert exporter.value("cltrace_incidents_with_reset_total") == 0

    (incident,) = lab.explain(path=lab.state)

    assert (incident["confidence"], incident["driver_events"]) == ("likely", [])
    assert "amdgpu 0000:04:00.0: hang, reset" in cltrace("explain", lab.state).stdout


def test_a_driver_line_that_comes_after_the_error_updates_the_stored_incident(lab):
    with running_exporter(lab) as exporter:
        lab.run(STRAY, env=gpu(lab, logged=False, stray_kernel="warp"))
        exporter.wait_until_read(lab)
        (before,) = lab.explain(path=lab.state)
        log(lab, "NVRM: Xid (PCI:0000:00:06): 79, GPU has fallen off the bus.")
        wait_for(lambda: '"hardware_error"' in exporter.get("/incidents?format=json"), "the update")
        exporter.wait_for("cltrace_incidents_total", 1)

    (after,) = lab.explain(path=lab.state)

    assert (before["cause"], after["cause"]) == ("kernel_fault", "hardware_error")
    assert (after["id"], after["confidence"]) == (before["id"], "confirmed")
    assert "Drain" in after["advice"][0]


def test_a_process_in_a_container_is_joined_by_its_pid_on_the_host(lab):
    if subprocess.run(["unshare", "--pid", "--fork", "true"], check=False).returncode:
        pytest.skip("this user cannot make a pid namespace")
    command = lab.command(STRAY + "    pause()", env=gpu(lab, logged=False, stray_kernel="warp"))
    command["args"] = ["unshare", "--pid", "--fork", "--kill-child", *command["args"]]
    with (
        running_exporter(lab) as exporter,
        subprocess.Popen(**command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as outer,
    ):
        until_paused(outer)
        with open(f"/proc/{outer.pid}/task/{outer.pid}/children") as children:
            host_pid = int(children.read())
        log(lab, f"NVRM: Xid (PCI:0000:00:06): 31, pid={host_pid}, name=python, MMU Fault")
        exporter.wait_for("cltrace_incidents_total", 1)
        resume(outer)

    (incident,) = lab.explain(path=lab.state)
    (unwatched,) = lab.explain(with_log=True)

    assert (incident["pid"], incident["confidence"]) == (1, "confirmed")
    assert unwatched["confidence"] == "likely"
    assert "container" in said(unwatched, "unseen")


def test_ten_thousand_errors_on_a_dead_context_are_one_incident(lab):
    lab.run(
        STRAY
        + """
    for _ in range(3333):
        fails(queue.finish); fails(launch("blur").wait); fails(cl.enqueue_copy, queue, host, data)
    fails(cl.Context, context.devices)
    """,
        env=gpu(lab, stray_kernel="warp"),
    )

    (incident,) = lab.explain()

    assert (incident["cause"], incident["code"], incident["echoes"]) == ("kernel_fault", -5, 10_000)
    assert lab.sizes()["warp"]["failures"] == 1


def test_each_timeout_of_a_process_that_recovers_is_its_own_incident(lab):
    lab.run(
        """
        for _ in range(3):
            launch("load").wait()
            launch("warp")
            fails(queue.finish); fails(queue.finish)
            set_up()
        """,
        env=gpu(lab, slow_kernel="warp", watchdog_ms=50, watchdog_code=-5),
    )

    assert [incident["echoes"] for incident in lab.explain()] == [1, 1, 1]


def test_a_failed_dependency_is_followed_to_the_first_failure(lab):
    lab.run(
        """
        gate = cl.UserEvent(context)
        second = launch("blur", wait_for=[launch("load", wait_for=[gate])])
        gate.set_status(-5)
        assert fails(second.wait) == -14
        queue.finish()
        """,
        env=gpu(lab),
    )

    (incident,) = lab.explain()

    assert (incident["cause"], incident["code"]) == ("failed_dependency", -14)
    assert said(incident).count(" -> ") >= 2
    assert "user event" in incident["summary"]
    assert [call["status"] for call in lab.calls("--failed") if call["kernel"]] == ["failed"] * 2


def test_a_build_failure_quotes_the_first_error(lab):
    lab.run("fails(cl.Program(context, 'kernel void k() { first_typo; second_typo; }').build)")

    (incident,) = lab.explain()

    assert incident["cause"] == "build_failure"
    assert "first_typo" in said(incident)
    assert "second_typo" not in said(incident)


def test_misuse_is_an_invalid_call_unless_it_is_expected(lab):
    lab.run(
        """
        fails(cl.enqueue_copy, queue, np.zeros(9999), data)
        fails(cl.enqueue_copy, cl.CommandQueue(cl.Context(context.devices)), host, data)
        with cltrace.expected_errors():
            fails(kernels["blur"], queue, (10,), (3,), data)
        """
    )

    assert [(i["cause"], i["code"]) for i in lab.explain()] == [
        ("invalid_call", -30),
        ("invalid_call", -34),
    ]
    assert [call["expected"] for call in lab.calls("--failed")] == [False, False, True]
    assert "blur" not in lab.sizes()


def test_out_of_resources_with_no_limit_in_sight_is_undetermined(lab):
    lab.run(
        "fails(launch, 'blur', 1, allocate(MIB))",
        env=gpu(lab, global_memory=GIB, others_memory=GIB - 8192, memory_code=-5),
    )

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("undetermined", "possible")
    assert "half the batch" in incident["advice"][0]


@pytest.mark.parametrize("how", [signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL])
def test_a_signal_inside_a_kernel_is_a_death(lab, how):
    program = """
        import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        launch("load").wait(); launch("spin"); queue.finish()
    """
    with lab.running(program) as process:
        wait_for(lambda: [c for c in lab.calls() if c["api"] == "clFinish"], "the wait to begin")
        # PoCL's compiler catches the first SIGSEGV or SIGABRT.
        assert wait_for(lambda: process.send_signal(how) or process.poll(), "its end") == -how

    (incident,) = lab.explain()

    assert (incident["kind"], incident["cause"]) == ("death", "process_died")
    assert suspects(incident) == ["spin"]
    launch, wait = lab.calls("--last", 2)
    assert (launch["kernel"], launch["code"], launch["status"]) == ("spin", 0, "pending")
    assert (wait["api"], wait["code"]) == ("clFinish", None)


def test_a_kernel_that_crashes_a_cpu_device_is_the_suspect(lab):
    program = """
        import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        gate = cl.UserEvent(context)
        launch("crash", wait_for=[gate])
        threading.Timer(0.2, gate.set_status, [0]).start()
        queue.finish()
    """
    lab.run(program, exit_code=-signal.SIGSEGV)

    (incident,) = lab.explain()

    assert (incident["cause"], suspects(incident)) == ("process_died", ["crash"])
    assert "Oclgrind" in said(incident, "advice")


@pytest.mark.parametrize(
    "wait", ["queue.finish()", "cl.enqueue_copy(queue, host, data, is_blocking=False)"]
)
@pytest.mark.parametrize("ending", ["os._exit(3)", "os.kill(os.getpid(), signal.SIGTERM)"])
def test_an_abrupt_end_with_nothing_unfinished_is_no_incident(lab, ending, wait):
    lab.run(f"cl.UserEvent(context); launch('blur'); {wait}; {ending}", exit_code=None)

    assert lab.explain() == []
    assert len(lab.calls("--kernel", "blur")) == 1


def test_a_worker_that_uses_its_parent_s_queue_is_used_after_fork(lab):
    lab.run(
        """
        import multiprocessing
        def work(_):
            return fails(launch, "blur")
        launch("load").wait()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.map(work, [0]) == [-36]
        """,
        env=gpu(lab, fork_code=-36),
    )

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("used_after_fork", "confirmed")
    assert "spawn" in incident["advice"][0]


def test_a_worker_that_hangs_on_its_parent_s_queue_is_used_after_fork(lab):
    program = """
        launch("load").wait()
        if (child := os.fork()) == 0:
            signal.alarm(120)
            launch("blur").wait()
        pause()
        os.kill(child, signal.SIGKILL); os.wait()
    """
    with lab.running(program) as process:
        until_paused(process)
        try:
            (incident,) = wait_for(lambda: lab.explain("--stall-seconds", 0.5), "the stall")
        finally:
            resume(process)
            process.wait(60)

    assert (incident["kind"], incident["cause"]) == ("stall", "used_after_fork")


def test_an_unreadable_kernel_log_is_said_and_never_taken_for_no_reset(lab):
    with running_exporter(lab, "--kernel-log", lab.place / "missing.log") as exporter:
        lab.run(STRAY, env=gpu(lab, logged=False, stray_kernel="warp"))
        exporter.wait_until_read(lab)
        assert [s.value for s in exporter.samples("cltrace_source_up", source="kernel_log")] == [0]

    for (incident,) in (lab.explain(path=lab.state), lab.explain()):
        assert "kernel log was not read" in said(incident, "unseen")
        assert "kernel log" not in said(incident)


def test_a_native_library_that_enqueues_lowers_the_confidence(lab):
    library = lab.place / "libclFFT.so.2"
    compiler = [require_tool("cc"), "-shared", "-xc", "-o", library, "-"]
    subprocess.run(compiler, input=b"int clfftSetup;", check=True)
    program = f"    import ctypes; ctypes.CDLL({str(library)!r})" + STRAY
    lab.run(program, env=gpu(lab, stray_kernel="warp"))

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("kernel_fault", "possible")
    assert "libclFFT.so.2" in said(incident, "unseen")


def test_pinpoint_names_the_one_kernel(lab):
    program = """
        launch("blur"); launch("warp"); launch("store")
        assert fails(cl.enqueue_copy, queue, host, data) == -5
    """
    lab.run(program, env=gpu(lab, stray_kernel="warp") | {"CLTRACE_PINPOINT": 1})

    (incident,) = lab.explain()

    assert (incident["api"], incident["code"]) == ("clEnqueueReadBuffer", -5)
    assert suspects(incident) == ["warp"]


def test_a_fault_in_another_context_keeps_its_kernel_among_the_suspects(lab):
    program = """
        first = kernels["warp"], queue, data
        set_up()
        first[0](first[1], (1,), (1,), first[2])
        launch("blur")
        fails(cl.enqueue_copy, queue, host, data)
    """
    lab.run(program, env=gpu(lab, stray_kernel="warp"))

    (incident,) = lab.explain()

    assert (incident["cause"], incident["code"]) == ("kernel_fault", -5)
    assert "warp" in suspects(incident)


def test_a_pool_that_has_freed_its_blocks_is_not_blamed(lab):
    program = """
        from pyopencl.tools import DeferredAllocator, MemoryPool
        pool = MemoryPool(DeferredAllocator(context))
        pool(600 * MIB)
        layer(others_memory=1000 * MIB)
        assert fails(pool, 200 * MIB) == -4 and pool.managed_bytes == 0
    """
    lab.run(program, env=gpu(lab, global_memory=GIB, others_memory=0, fail_at_creation=True))

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("memory_exhausted", "possible")
    assert "free_held" not in said(incident, "advice")


def test_a_fault_that_the_application_never_meets_is_still_an_incident(lab):
    lab.run("launch('warp')", env=gpu(lab, stray_kernel="warp"))

    (incident,) = lab.explain()

    assert (incident["cause"], suspects(incident)) == ("kernel_fault", ["warp"])
    assert "the application saw no error" in said(incident)
