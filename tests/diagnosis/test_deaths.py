import signal

import pytest

from tests.support.cases import said, suspects
from tests.support.waiting import wait_for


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
