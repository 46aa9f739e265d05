"""Signals reach the program, and end it, as they do untraced."""

import re
import signal

import pytest

from cltrace.recording import layout
from tests.recorder.observing import header, kernels_launched, run_beside_untraced
from tests.support.cases import gpu
from tests.support.programs import PRELUDE, until_paused
from tests.support.waiting import wait_for

NO_CORE = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
# What a shell ignores for a job in the background, its children ignore too.
DEFAULTS = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
"""


def run(lab, before, after):
    """`before` runs before OpenCL is first used; `after`, after a launch."""
    program = f"{NO_CORE}{DEFAULTS}{before}\n{PRELUDE}launch('blur').wait()\n{after}"
    return run_beside_untraced(lab, program, prelude=False)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGALRM"])
def test_a_signal_that_is_no_fault_ends_the_process_unnoted(lab, name):
    done = run(lab, "", f"signal.raise_signal(signal.{name}); print('survived')")

    assert (done.returncode, done.stdout) == (-signal.Signals[name], "")
    assert header(lab).ending == ("unknown", 0)


def test_a_crash_ends_the_process_and_is_noted(lab):
    assert run(lab, "", "import ctypes; ctypes.string_at(8)").returncode == -signal.SIGSEGV
    assert header(lab).ending == ("signal", signal.SIGSEGV)


def test_an_abort_ends_the_process_and_is_no_exit(lab):
    assert run(lab, "", "os.abort()").returncode == -signal.SIGABRT
    assert header(lab).ending == ("signal", signal.SIGABRT)


def test_sigterm_ends_a_process_that_waits_in_the_driver(lab):
    env = gpu(lab, slow_kernel="warp")
    with lab.running("launch('warp'); queue.finish()", env=env) as process:
        wait_for(lambda: any(call["api"] == "clFinish" for call in lab.calls()), "the wait")
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM

    assert lab.explain() == []


def test_an_interrupt_gives_the_same_traceback_and_status_and_is_no_death(lab):
    done = run(lab, "", "signal.raise_signal(signal.SIGINT)")

    assert done.returncode == -signal.SIGINT
    assert done.stderr.endswith("KeyboardInterrupt\n")
    assert (header(lab).ending.how, lab.explain()) == ("exit", [])


HANDLER = "signal.signal(signal.SIGTERM, lambda *_: print('handled', launch('store').wait()))\n"
TERMINATE = "signal.raise_signal(signal.SIGTERM)\n"


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_program_s_own_handler_runs_whenever_it_was_set(lab, when):
    before, after = (HANDLER, "") if when == "before" else ("", HANDLER)

    done = run(lab, before, after + TERMINATE + "os.kill(os.getpid(), signal.SIGKILL)")

    assert done.returncode == -signal.SIGKILL
    assert kernels_launched(lab) == ["blur", "store"]
    assert header(lab).ending.how == "unknown", "a signal that was handled ended nothing"


def test_an_ignored_signal_stays_ignored(lab):
    done = run(lab, "signal.signal(signal.SIGTERM, signal.SIG_IGN)", TERMINATE + "print('alive')")

    assert (done.returncode, done.stdout) == (0, "alive\n")


def test_a_handler_that_is_put_back_lets_the_signal_end_the_process(lab):
    swap = "old = signal.signal(signal.SIGTERM, print); signal.signal(signal.SIGTERM, old)\n"

    done = run(lab, "", swap + "print(repr(old), flush=True)\n" + TERMINATE)

    assert (done.returncode, done.stdout) == (-signal.SIGTERM, "<Handlers.SIG_DFL: 0>\n")


def test_sigwait_gets_a_signal_that_was_blocked_after_the_recorder_s_thread_began(lab):
    # The threads of NumPy and of the driver inherit the first block; the recorder's starts later.
    program = f"""
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
{PRELUDE}
launch("blur").wait()
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
cltrace.install(); launch("blur").wait()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.kill(os.getpid(), signal.SIGTERM)
pause()
print(signal.sigwait([signal.SIGTERM]).name)
"""
    with lab.running(program, prelude=False, traced=False) as process:
        until_paused(process)
        beat = header(lab)[layout.HEARTBEAT]
        wait_for(lambda: header(lab)[layout.HEARTBEAT] > beat, "the recorder's thread to run")
        assert (process.communicate("\n")[0], process.returncode) == ("SIGTERM\n", 0)


def test_a_child_inherits_the_same_ignored_and_blocked_signals(lab):
    status = "os.execvp('grep', ['grep', '-E', 'Sig(Blk|Ign)', '/proc/self/status'])"

    assert "SigBlk" in run(lab, "", status).stdout


@pytest.mark.parametrize("when", ["before", "after"])
def test_faulthandler_dumps_the_same_stack_and_the_status_is_the_same(lab, when):
    enable = "import faulthandler; faulthandler.enable(all_threads=False)\n"
    before, after = (enable, "") if when == "before" else ("", enable)
    program = f"{NO_CORE}{before}{PRELUDE}launch('blur').wait()\n{after}"
    program += "import ctypes; ctypes.string_at(8)"

    plain, traced = (
        lab.run(program, prelude=False, traced=each, exit_code=-signal.SIGSEGV) for each in (0, 1)
    )

    def dump(done):
        """Less the C stack, which Python 3.14 adds, with its addresses."""
        return re.findall(r"Fatal Python error.*|line \d+ in .*", done.stderr)

    assert dump(traced) == dump(plain)
    assert dump(traced)[0] == "Fatal Python error: Segmentation fault"
    assert kernels_launched(lab) == ["blur"]


def test_a_signal_that_faulthandler_chains_to_the_default_is_as_untraced(lab):
    register = "import faulthandler; faulthandler.register(signal.SIGTERM, 2, False, chain=True)\n"

    done = run(lab, "", register + TERMINATE)

    assert done.returncode == -signal.SIGTERM
    assert "most recent call first" in done.stderr
