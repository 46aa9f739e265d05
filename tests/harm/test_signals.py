"""On a driver that sets no handlers, no program sees another action, mask or outcome."""

import signal

import pytest

from cltrace.recording import layout
from tests.recorder.observing import header, run_beside_untraced
from tests.support.drivers import oclgrind_environment
from tests.support.programs import until_paused
from tests.support.waiting import wait_for


@pytest.mark.parametrize("driver", ["oclgrind", "pocl"])
def test_every_action_and_the_mask_read_as_untraced(host, driver):
    status, output = host.compare("actions", driver=driver)

    assert status == 0
    assert f"{signal.SIGBUS:d} own" in output


@pytest.mark.parametrize(
    ("options", "status", "ending"),
    [
        ((), -signal.SIGTERM, ("unknown", 0)),
        (("segv",), -signal.SIGSEGV, ("signal", signal.SIGSEGV)),
        (("segv", "exits"), 7, ("unknown", 0)),
    ],
)
def test_a_handler_that_passes_its_signal_on_ends_the_program(host, options, status, ending):
    assert host.compare("chained", *options, driver="oclgrind") == (status, "cleaned up\n")
    assert header(host.lab).ending == ending


def test_a_fault_in_the_program_s_own_mapping_is_still_its_own(host):
    assert host.compare("own_mapping", driver="oclgrind") == (-signal.SIGBUS, "recovered\n")
    assert header(host.lab).ending == ("signal", signal.SIGBUS)


def test_a_handler_may_fork_at_any_moment(host):
    assert host.compare("fork_in_handler") == (0, "done\n")
    assert header(host.lab).ending.how == "exit"


def test_pygame_gets_its_quit_event(lab):
    program = """
        import os, signal, pyopencl as cl, pygame
        cl.Buffer(cl.Context(cl.get_platforms()[0].get_devices()), 0, 64)
        pygame.display.init()
        signal.raise_signal(signal.SIGTERM)
        print(any(event.type == pygame.QUIT for event in pygame.event.get()))
    """
    env = oclgrind_environment() | {"SDL_VIDEODRIVER": "dummy", "PYGAME_HIDE_SUPPORT_PROMPT": 1}

    assert run_beside_untraced(lab, program, prelude=False, env=env).stdout == "True\n"


def test_the_kernel_has_handlers_for_the_faults_alone(lab):
    program = """
        import re, pyopencl as cl
        cl.Buffer(cl.Context(cl.get_platforms()[0].get_devices()), 0, 64)
        print(re.search(r"SigCgt:\\s(.*)", open("/proc/self/status").read())[1])
    """
    plain, traced = (
        int(lab.run(program, prelude=False, traced=each, env=oclgrind_environment()).stdout, 16)
        for each in (False, True)
    )

    added = {each.name for each in signal.Signals if (traced ^ plain) >> (each - 1) & 1}
    assert added == {"SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT"}


def test_a_sigabrt_that_the_program_survives_is_not_its_ending(lab):
    program = "signal.signal(signal.SIGABRT, lambda *_: 0); signal.raise_signal(signal.SIGABRT)\n"
    with lab.running(program + "pause()") as process:
        until_paused(process)
        wait_for(lambda: not header(lab)[layout.ENDING], "the note to be withdrawn")

    assert header(lab).ending.how == "unknown"
