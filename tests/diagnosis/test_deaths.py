import signal
from pathlib import Path

import pytest

from tests.diagnosis.test_device_cases import log
from tests.support.cases import said, suspects
from tests.support.exporter import running_exporter
from tests.support.programs import cltrace
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for


@pytest.mark.parametrize("how", [signal.SIGSEGV, signal.SIGABRT])
def test_a_crash_inside_a_kernel_is_a_death(lab, how):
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
    assert "cltrace debug --kernel crash -- <your command>" in said(incident, "advice")


@pytest.mark.parametrize(
    "wait", ["queue.finish()", "cl.enqueue_copy(queue, host, data, is_blocking=False)"]
)
@pytest.mark.parametrize("ending", ["os._exit(3)", "os.kill(os.getpid(), signal.SIGTERM)"])
def test_an_abrupt_end_with_nothing_unfinished_is_no_incident(lab, ending, wait):
    lab.run(f"cl.UserEvent(context); launch('blur'); {wait}; {ending}", exit_code=None)

    assert lab.explain() == []
    assert len(lab.calls("--kernel", "blur")) == 1


NO_CORE = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
LOGS = Path(__file__).parents[1] / "fixtures" / "kernel-logs"
KILLED_WHILE_IDLE = "launch('blur').wait(); print(os.getpid(), flush=True); os.kill(os.getpid(), 9)"


def log_about(lab, name, pid):
    """The fixture's lines, as of now and about `pid`."""
    messages = [line.partition("] ")[2] for line in (LOGS / name).read_text().splitlines()]
    log(lab, *(message.replace("4242", str(pid)) for message in messages))


def test_an_abort_after_a_kernel_has_damaged_the_heap_is_a_death(lab):
    program = """
import ctypes
libc = ctypes.CDLL(None)
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
block = libc.malloc(4096)
source = "kernel void underrun(ulong at) { ((global long *)at)[-1] = 1; }"
cl.Program(context, source).build().underrun(queue, (1,), None, np.uint64(block))
launch("store").wait()
libc.free(block)
"""
    lab.run(NO_CORE + program, exit_code=-signal.SIGABRT)

    (death,) = lab.explain()

    assert (death["cause"], death["confidence"]) == ("process_died", "possible")
    assert death["summary"] == "The process died by SIGABRT with nothing in flight."
    assert set(suspects(death)) == {"underrun", "store"}
    assert lab.sizes()["underrun"]["failures"] == 0


def test_an_abort_over_an_error_is_only_that_error(lab):
    lab.run(NO_CORE + "launch('blur').wait(); fails(allocate, 0); os.abort()", exit_code=None)

    assert [incident["cause"] for incident in lab.explain()] == ["invalid_call"]


def test_a_crash_shows_each_suspect_s_argument_sizes_beside_its_work_items(lab):
    program = """
image = allocate(2 * 4096 * 4096)  # of uint16
source = "kernel void scale(global float *a, global int *b) { a[get_global_id(0) << 18] *= 2; }"
cl.Program(context, source).build().scale(queue, (4096 * 4096,), None, image, data)
queue.finish()
"""
    lab.run(NO_CORE + program, exit_code=-signal.SIGSEGV)

    (suspect,) = lab.explain()[0]["suspects"]

    assert (suspect["work_items"], suspect["arg_bytes"]) == (2**24, [2**25, 4096])
    shown = cltrace("explain", lab.folder, "-v").stdout
    assert "16,777,216 work-items on buffers of 32 MiB and 4 KiB" in shown


def test_an_oom_kill_is_joined_by_pid_even_with_nothing_in_flight(lab):
    with running_exporter(lab) as exporter:
        pid = int(lab.run(KILLED_WHILE_IDLE, exit_code=-9).stdout)
        exporter.wait_until_read(lab)
        log_about(lab, "killed-for-memory.log", pid)
        exporter.wait_for("cltrace_incidents_total", 1, cause="host_memory_exhausted")
        assert exporter.value("cltrace_driver_events_total") == 0

    for (death,) in (lab.explain(with_log=True), lab.explain(path=lab.state)):
        assert (death["cause"], death["confidence"]) == ("host_memory_exhausted", "confirmed")
        assert suspects(death) == []


def test_a_busy_process_s_kill_is_an_incident_only_once_the_oom_killer_is_known(lab):
    program = "launch('spin'); print(os.getpid(), flush=True); os.kill(os.getpid(), 9)"
    with running_exporter(lab) as exporter:
        pid = int(lab.run(program, exit_code=-9).stdout)
        exporter.wait_until_read(lab)
        assert lab.explain(path=lab.state) == lab.explain(with_log=True) == []
        log_about(lab, "killed-for-memory.log", pid)
        exporter.wait_for("cltrace_incidents_total", 1)
        wait_for(lambda: lab.calls("--kernel", "spin", path=lab.state), "its recording's copy")

    for (death,) in (lab.explain(with_log=True), lab.explain(path=lab.state)):
        assert (death["cause"], death["confidence"]) == ("host_memory_exhausted", "confirmed")
        assert "a launch of spin" in said(death)


def test_an_unknown_ending_just_after_a_failure_on_the_device_is_a_death(lab):
    for has_failed in (False, True):
        process = Synthetic(lab.folder, app="failing" if has_failed else "healthy")
        process.launch("warp")
        process.fault() if has_failed else process.finish()
        process.launch("blur")
        process.end(clean=False)

    found = [(each["app"], each["kind"]) for each in lab.explain()]

    assert found == [("failing", "error"), ("failing", "death")]


@pytest.mark.parametrize(("is_busy", "causes"), [(True, ["kernel_fault"]), (False, [])])
def test_an_unknown_ending_at_the_driver_s_fault_is_that_fault(lab, is_busy, causes):
    process = Synthetic(lab.folder, pid=4242)
    process.launch("warp")
    if not is_busy:
        process.finish()
    process.end(clean=False)
    log(lab, "NVRM: Xid (PCI:0000:01:00): 31, pid=4242, name=python3, MMU Fault")

    assert [each["cause"] for each in lab.explain(with_log=True)] == causes


@pytest.mark.parametrize(("how", "deaths"), [(signal.SIGTERM, 0), (signal.SIGALRM, 1)])
def test_a_signal_that_an_older_recorder_noted_still_counts(lab, how, deaths):
    process = Synthetic(lab.folder)
    process.launch("blur")
    process.end(signal=how)

    assert len(lab.explain()) == deaths


def test_another_process_s_oom_kill_is_no_incident_and_no_driver_event(lab):
    pid = int(lab.run(KILLED_WHILE_IDLE, exit_code=-9).stdout)
    log_about(lab, "killed-for-memory.log", pid + 10_000)

    shown = cltrace("explain", lab.folder, "--kernel-log", lab.kernel_log).stdout

    assert shown.startswith("No incidents. 1 process ended without a clean exit")
    assert shown.count("\n") == 1


def test_a_crash_in_the_log_names_its_library(lab):
    pid = int(lab.run(KILLED_WHILE_IDLE, exit_code=-9).stdout)
    log_about(lab, "segfault-in-driver.log", pid)

    (death,) = lab.explain(with_log=True)

    assert death["cause"] == "process_died"
    assert "a crash inside libigdrcl.so" in death["summary"]
