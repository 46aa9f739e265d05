"""Writes notices to the program's stderr, and to no file of data that took its descriptor.

The recorder's C keeps the same rule. Pythons that are too old to trace run this file too.
"""

import os
import signal
import stat
import sys

if sys.platform == "linux":
    import fcntl

VARIABLE = "_CLTRACE_STDERR"
_CLOSED = "closed"


def identity() -> str:
    """For VARIABLE, in a command that this process starts."""
    try:
        # A descriptor that is closed on exec was opened by this process, and is not passed on.
        return _identity_of(os.fstat(2)) if os.get_inheritable(2) else _CLOSED
    except OSError:
        return _CLOSED


def write(line: str) -> None:
    """Raises OSError if descriptor 2 is closed, or cannot be written."""
    data = line.encode(errors="replace")
    if sys.platform != "linux":
        os.write(2, data)
    elif _is_stderr():
        _write_without_sigpipe(data)


def _identity_of(status: os.stat_result) -> str:
    return f"{status.st_dev}:{status.st_ino}"


def _is_stderr() -> bool:
    given = os.environ.get(VARIABLE)
    status = os.fstat(2)
    if given == _identity_of(status):
        return True
    if given == _CLOSED or not os.get_inheritable(2):
        return False
    if given:
        return stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode) or os.isatty(2)
    return (
        not stat.S_ISREG(status.st_mode)
        or bool(fcntl.fcntl(2, fcntl.F_GETFL) & os.O_APPEND)
        or os.path.samestat(status, os.fstat(1))
    )


def _write_without_sigpipe(data: bytes) -> None:
    """Filters often give SIGPIPE its default back, and stderr's reader may be gone."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
        os.write(2, data)
    except BrokenPipeError:
        signal.sigtimedwait([signal.SIGPIPE], 0)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
