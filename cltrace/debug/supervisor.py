"""Runs the command as a child that finds all as it would without `debug`, and works meanwhile."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

_RELAY = Path(__file__).with_name("relay.py")
# These cannot be caught, stop and continue a job, or tell of this process's own doings.
_NOT_RELAYED = "KILL STOP TSTP TTIN TTOU CONT CHLD PIPE XFSZ XCPU SEGV BUS FPE ILL TRAP SYS"
_PR_SET_DUMPABLE = 4

Child = subprocess.Popen[bytes]


def supervise(start: Callable[[], Child], do_some_work: Callable[[], bool]) -> int:
    """Gives the command's status, or the negative of the signal that ended it."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # while it is ignored, no status can be had
    _fill_closed_streams()
    with _started_with_relay(start) as child:
        _let_go_of_descriptors()
        try:
            while child.poll() is None:
                if not do_some_work():
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(0.2)
        finally:
            child.wait()
    return child.returncode


def end_as(status: int) -> NoReturn:
    """A shell stops its loop, and systemd sees a clean stop, only at a real death by the signal."""
    if status >= 0:
        sys.exit(status)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0)  # a core file would replace the command's
    with suppress(OSError):  # SIGKILL has no other disposition
        signal.signal(-status, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
    signal.raise_signal(-status)
    sys.exit(128 - status)  # the first process of a container cannot kill itself


def _fill_closed_streams() -> None:
    """So that no file of this process takes their place. They stay closed for the command."""
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)


def _let_go_of_descriptors() -> None:
    """When the command closes a pipe or a lock, no copy here may keep it open."""
    with open(os.devnull) as nothing:
        for number in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                if number not in (1, 2) and os.get_inheritable(number):
                    os.dup2(nothing.fileno(), number, inheritable=False)


@contextmanager
def _started_with_relay(start: Callable[[], Child]) -> Iterator[Child]:
    kept = {signal.Signals[f"SIG{name}"] for name in _NOT_RELAYED.split()}
    relayed = signal.valid_signals() - kept
    numbers, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    handlers = {each: signal.signal(each, lambda *_: None) for each in relayed}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, relayed)  # which the relay inherits
    try:
        child = start()
        # Nothing in its arguments says cltrace, or `pkill -f cltrace` would pass for a group's.
        relay = subprocess.Popen(
            [os.path.realpath(sys.executable), "-S", _RELAY.name, str(child.pid)],
            cwd=_RELAY.parent,
            stdin=numbers,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        signal.pthread_sigmask(signal.SIG_UNBLOCK, relayed)
        try:
            yield child
        finally:
            relay.kill()
            relay.wait()
    finally:
        signal.set_wakeup_fd(-1)
        os.close(numbers)
        os.close(wakeup)
        for each, handler in handlers.items():
            signal.signal(each, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
