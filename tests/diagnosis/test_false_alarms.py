"""Healthy programs, each beside a twin that does have something wrong."""

import signal
import time

import pytest

from tests.support.cases import GIB, gpu, said, suspects
from tests.support.exporter import running_exporter
from tests.support.programs import MIB, until_paused
from tests.support.waiting import wait_for

BUSY = "launch('warp'); print('ready', flush=True); queue.finish()"
PROBE_FOR_A_BUFFER = """
    size = 2048 * MIB
    while True:
        try:
            allocate(size)
            break
        except cl.Error:
            size //= 2
"""
PROBE_FOR_A_WORK_GROUP = """
    try:
        kernels["blur"](queue, (2**20,), (2**20,), data)
    except cl.Error:
        kernels["blur"](queue, (2**20,), None, data)
    queue.finish()
"""
PROBE_FOR_LOCAL_MEMORY = """
    for size in (MIB, 65536, 1024):
        try:
            kernels["tile"](queue, (1,), (1,), data, cl.LocalMemory(size)).wait()
        except cl.Error:
            pass
"""


def limited(lab):
    limits = {"max_alloc": 256 * MIB, "enforce_max_alloc": True, "local_memory": 49152}
    return gpu(lab, global_memory=GIB, **limits)


def until_waiting(lab, process):
    until_paused(process)
    wait_for(lambda: [c for c in lab.calls() if c["api"] == "clFinish"], "the wait to begin")


def test_a_stop_during_a_short_kernel_is_no_stall(lab):
    env = gpu(lab, slow_kernel="warp", slow_until=lab.place / "go")
    with running_exporter(lab, "--stall-seconds", 2) as exporter:
        with lab.running(BUSY, env=env) as process:
            until_waiting(lab, process)
            process.send_signal(signal.SIGSTOP)
            (lab.place / "go").touch()
            stopped = time.monotonic()
            while time.monotonic() < stopped + 3:
                assert lab.explain("--stall-seconds", 2) == []
                assert exporter.value("cltrace_stalls_in_progress") == 0
            process.send_signal(signal.SIGCONT)
            assert process.wait(60) == 0
        exporter.wait_until_read(lab)

    assert lab.explain(path=lab.state) == lab.explain("--stall-seconds", 2) == []


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_busy_service_that_is_asked_to_end_has_no_incident(lab, how):
    with running_exporter(lab) as exporter:
        with lab.running(BUSY, env=gpu(lab, slow_kernel="warp")) as process:
            until_waiting(lab, process)
            process.send_signal(how)
            assert process.wait(60) == -how
        exporter.wait_until_read(lab)
        assert exporter.samples("cltrace_last_incident_timestamp_seconds") == []

    assert lab.explain() == lab.explain(path=lab.state) == []
    assert lab.sizes()["warp"]["failures"] == 0


def test_a_stalled_service_that_is_ended_has_died(lab):
    with lab.running(BUSY, env=gpu(lab, slow_kernel="warp")) as process:
        until_paused(process)
        wait_for(lambda: lab.explain("--stall-seconds", 1), "the stall")

    stall, death = lab.explain("--stall-seconds", 0.5)

    assert (stall["cause"], death["cause"]) == ("long_running", "process_died")
    assert (death["confidence"], lab.sizes()["warp"]["failures"]) == ("possible", 0)


def test_leaving_a_pool_with_busy_workers_is_no_incident(lab):
    program = """
        import multiprocessing

        def work(started):
            launch("warp")
            started.release()
            queue.finish()

        if __name__ == "__main__":
            spawn = multiprocessing.get_context("spawn")
            started = spawn.Semaphore(0)
            with spawn.Pool(2, work, [started]):
                started.acquire(), started.acquire()
    """
    lab.run(program, env=gpu(lab, slow_kernel="warp"))

    assert len(lab.calls("--kernel", "warp")) == 2
    assert lab.explain() == []


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (PROBE_FOR_A_BUFFER, "buffer_too_large"),
        (PROBE_FOR_A_WORK_GROUP, "launch_limits"),
        (PROBE_FOR_LOCAL_MEMORY, "launch_limits"),
    ],
    ids=["buffer", "work-group", "local memory"],
)
def test_a_probe_that_then_succeeds_with_less_is_recovered(lab, program, cause):
    with running_exporter(lab) as exporter:
        lab.run(program, env=limited(lab))
        exporter.wait_until_read(lab)
        exporter.wait_for("cltrace_incidents_recovered", 1, cause=cause)
        assert exporter.value("cltrace_incidents_total", cause=cause) == 1

    for (incident,) in (lab.explain(), lab.explain(path=lab.state)):
        assert (incident["cause"], incident["recovered"]) == (cause, True)
        assert "recovered" in said(incident)


@pytest.mark.parametrize(
    "afterwards",
    [
        "pass",
        "cl.Buffer(context, cl.mem_flags.READ_WRITE, 64)",
        "with cltrace.job('next'): allocate(64)",
        "worker = threading.Thread(target=allocate, args=[64]); worker.start(); worker.join()",
        "allocate(64); fails(allocate, GIB)",
    ],
    ids=["nothing", "other code", "another job", "another thread", "the last one stays"],
)
def test_a_refusal_that_is_not_made_good_is_not_recovered(lab, afterwards):
    with running_exporter(lab) as exporter:
        lab.run(f"GIB = 2**30; fails(allocate, GIB)\n{afterwards}", env=limited(lab))
        exporter.wait_until_read(lab)
        exporter.wait_for("cltrace_incidents_total", 1)
        assert exporter.samples("cltrace_incidents_recovered") == []

    assert [incident["recovered"] for incident in lab.explain()] == [False]


NO_PLATFORM = """
    import os, sys
    import pyopencl as cl
    try:
        cl.get_platforms()
    except cl.Error:
        print(os.getpid())
"""


def run_without_platforms(lab):
    (empty := lab.place / "vendors").mkdir()
    return int(lab.run(NO_PLATFORM, prelude=False, env={"OCL_ICD_VENDORS": empty}).stdout)


def test_a_program_that_finds_no_platform_has_no_device(lab):
    run_without_platforms(lab)

    (incident,) = lab.explain()

    assert (incident["cause"], incident["code"]) == ("no_device", -1001)
    advice = said(incident, "advice")
    assert all(word in advice for word in (".icd", "container", "driver"))
    assert "batch" not in advice


def test_a_version_mismatch_in_the_log_explains_no_device(lab):
    run_without_platforms(lab)
    lab.kernel_log.write_text(
        f"3,9,{time.monotonic_ns() // 1000},-;NVRM: API mismatch: the client has the version "
        "570.124.06, but\\x0aNVRM: this kernel module has the version 565.57.01.  Please\n"
    )

    (incident,) = lab.explain(with_log=True)

    assert [event["kinds"] for event in incident["driver_events"]] == [["setup"]]
    assert "570.124.06, and its kernel module is version 565.57.01" in said(incident)
    assert incident["advice"][0].startswith("Reboot")


def test_a_device_of_the_wrong_kind_is_no_device(lab):
    lab.run("fails(cl.Context, dev_type=cl.device_type.ACCELERATOR)")

    assert [(each["cause"], suspects(each)) for each in lab.explain()] == [("no_device", [])]
