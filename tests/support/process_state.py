"""What the tests' processes inherit, made the same however pytest was started."""

import os
import signal
import sys

# Python ignores these itself, and subprocess gives them back to a child.
_IGNORED_BY_PYTHON = {signal.SIGPIPE, signal.SIGXFSZ}


def restore_signals():
    """nohup ignores SIGHUP, and a script's `&` SIGINT and SIGQUIT. Every child would too.

    A signal that was ignored gets a handler that does nothing: pytest still outlives its terminal,
    and exec resets a handled signal to the default.
    """
    for number in signal.valid_signals() - _IGNORED_BY_PYTHON:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def hide_the_kernel_log():
    """The commands read this machine's own, where they may. No test's result may depend on it."""
    os.environ["CLTRACE_KMSG"] = os.devnull


def leave_tracebacks_alone():
    """Many programs end in an error, and each verdict would start another Python."""
    os.environ["CLTRACE_EXPLAIN"] = "0"


def start_pythons_quickly():
    """The tests start Python some thousand times."""
    # Container images often set this, and then each start compiles the checkout anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # Importing NumPy starts a thread for each core, which spins for a while.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
