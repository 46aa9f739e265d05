"""A signal for `cltrace debug` reaches the command once, as it would reach it untraced."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.launcher.running import launcher
from tests.support.programs import clean_environment

# Real-time signals are queued, so that one which came twice shows.
ECHO = """
import os, signal, sys
if sys.argv[1:]:
    os.setpgid(0, 0)
heard = {signal.SIGINT, signal.SIGHUP, signal.SIGALRM, signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
print("ready", flush=True)
while True:
    print(signal.sigwaitinfo(heard).si_signo, flush=True)
"""

untraced_too = pytest.mark.parametrize("is_traced", [False, True], ids=["untraced", "debug"])


@contextmanager
def echoing(lab, is_traced, *arguments):
    command = [*(launcher(lab, "debug") if is_traced else []), sys.executable, "-c", ECHO]
    with subprocess.Popen(
        [*command, *arguments],
        env=clean_environment(),
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=os.setpgrp,
    ) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def answer(process, send, number):
    send(process.pid, number)
    return int(process.stdout.readline())


@untraced_too
def test_a_signal_for_the_process_or_its_group_comes_once(lab, is_traced):
    with echoing(lab, is_traced) as process:
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGALRM):
            assert answer(process, os.kill, number) == number
        for send in (os.killpg, os.kill):
            assert answer(process, send, signal.SIGRTMIN) == signal.SIGRTMIN
            assert answer(process, os.kill, signal.SIGRTMAX) == signal.SIGRTMAX
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM


@untraced_too
def test_a_group_s_signal_reaches_a_command_that_leads_its_own(lab, is_traced):
    with echoing(lab, is_traced, "own group") as process:
        assert answer(process, os.killpg, signal.SIGINT) == signal.SIGINT


@untraced_too
def test_a_kill_leaves_nothing_running(lab, is_traced):
    with echoing(lab, is_traced) as process:
        process.kill()
        assert process.stdout.read() == ""
