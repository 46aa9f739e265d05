"""What this process was started with, which `run` and `debug` pass on to their command.

The `cltrace` command (cltrace/shim/launcher.c) notes it before Python can change it. Under
`python -m cltrace` there are no notes, and what Python changed is undone as far as it can be known.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_NOTE = "_CLTRACE_GIVEN_"
_IGNORED_BY_PYTHON = ("SIGPIPE", "SIGXFSZ")


class Signals(NamedTuple):
    ignored: set[int]
    blocked: set[int]

    def restore(self) -> None:
        """The last step before an exec."""
        if sys.platform == "win32":
            return
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            wanted = signal.SIG_IGN if number in self.ignored else signal.SIG_DFL
            if signal.getsignal(number) != wanted:  # or a pending one could be discarded
                signal.signal(number, wanted)
        signal.pthread_sigmask(signal.SIG_SETMASK, self.blocked)


_noted_environment: dict[str, str] | None = None
_noted_signals: Signals | None = None


def read_notes() -> None:
    """Takes them out of the environment, so that no child finds them."""
    global _noted_environment, _noted_signals
    masks = os.environ.pop(f"{_NOTE}SIGNALS", None)
    if masks is None:
        return
    _noted_signals = Signals(*(_numbers_in(int(mask, 16)) for mask in masks.split(",")))
    _noted_environment = {}
    notes = [name for name in os.environ if name.startswith(_NOTE)]
    for note in sorted(notes, key=lambda name: int(name.removeprefix(_NOTE))):
        name, equals, value = os.environ.pop(note).partition("=")
        if name and equals:
            _noted_environment.setdefault(name, value)
    if "PYTHONPATH" not in os.environ:
        _look_last_in(_noted_environment.get("PYTHONPATH", ""))


def _numbers_in(mask: int) -> set[int]:
    return {number for number in signal.valid_signals() if mask >> (number - 1) & 1}


def _look_last_in(pythonpath: str) -> None:
    """pip leaves out a dependency that it finds on PYTHONPATH, as a cluster's NumPy often is."""
    entries = [Path(entry).absolute() for entry in pythonpath.split(os.pathsep) if entry]
    installed = [str(entry) for entry in entries if any(entry.glob("*.*-info"))]
    if installed:
        sys.path += installed
        os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # for cltrace's own children


def environment() -> dict[str, str]:
    if _noted_environment is not None:
        return dict(_noted_environment)
    present = dict(os.environ)
    # In the C locale Python sets LC_CTYPE.
    with suppress(OSError):
        initial = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        present.pop("LC_CTYPE", None)
        for name, _, value in (each.partition("=") for each in initial):
            if name == "LC_CTYPE":
                present[name] = value
    return present


def signals() -> Signals:
    if _noted_signals is not None:
        return _noted_signals
    if sys.platform == "win32":
        return Signals(set(), set())
    ignored = {each for each in signal.valid_signals() if signal.getsignal(each) == signal.SIG_IGN}
    ignored -= {signal.Signals[name] for name in _IGNORED_BY_PYTHON}
    return Signals({*ignored}, {*signal.pthread_sigmask(signal.SIG_BLOCK, [])})
