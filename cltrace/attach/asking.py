"""Starts cltrace/_answers.py in cltrace's own Python, which has what the diagnosis needs.

So the application needs nothing installed, loads no library, and can give up waiting.
"""

import ctypes
import json
import os
import re
import selectors
import sys
import time
from collections.abc import Iterable
from functools import cache
from importlib.machinery import PathFinder
from typing import Any

from cltrace.attach.environment import PACKAGE, PYTHON_VARIABLE, RECORDER

# The first entry is the current folder, where any file could stand in for a library.
_START = """\
import sys
sys.path = [each for each in sys.path if each] + sys.argv[2:]
from cltrace._answers import main
main(sys.argv[1])
"""
# Variables that were meant for the application's Python, as in cltrace/shim/launcher.c.
_HIDDEN = ("PYTHON", "COVERAGE_PROCESS_", "COV_CORE_")
_SHOWN = ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "PYTHONUSERBASE")


def is_borrowed() -> bool:
    """Whether this Python imports cltrace only because it is traced."""
    spec = PathFinder.find_spec("cltrace")
    return not (spec and spec.origin)


class Helper:
    """Unlike a subprocess, it is hidden from the application's `os.wait()` and sends no SIGCHLD."""

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self._pipes: dict[int, bytearray] = {}
        self.stdout, self._stderr, self._status = bytearray(), bytearray(), bytearray()
        files = [os.open(os.devnull, os.O_RDONLY)]
        try:
            for received in (self.stdout, self._stderr, self._status):
                ours, its = os.pipe()
                self._pipes[ours] = received
                files.append(its)
            variables = _strings(f"{name}={value}" for name, value in environment.items())
            start_helper = _recorder().cltrace_start_helper
            if error := start_helper(_strings(command), variables, (ctypes.c_int * 4)(*files)):
                raise OSError(error, os.strerror(error), command[0])
        except BaseException:
            self.close()
            raise
        finally:
            for file in files:
                os.close(file)

    def wait(self, deadline: float | None = None) -> bool:
        """Gives whether it has ended. A fork may hold the pipes open, so the status tells that."""
        with selectors.DefaultSelector() as selector:
            for pipe in self._pipes:
                selector.register(pipe, selectors.EVENT_READ)
            while self._pipes:
                patience = None if deadline is None else deadline - time.monotonic()
                if not (ready := selector.select(0 if self._status else patience)):
                    break
                for key, _ in ready:
                    if chunk := os.read(key.fd, 1 << 16):
                        self._pipes[key.fd] += chunk
                    else:
                        selector.unregister(key.fd)
                        del self._pipes[key.fd]
                        os.close(key.fd)
        if self._status:
            self.close()
        return not self._pipes

    @property
    def returncode(self) -> int:
        return os.waitstatus_to_exitcode(int.from_bytes(self._status, sys.byteorder))

    @property
    def complaint(self) -> str:
        lines = self._stderr.decode(errors="replace").strip().splitlines()
        return lines[-1][:300] if lines else f"its process ended with status {self.returncode}"

    def close(self) -> None:
        while self._pipes:
            os.close(self._pipes.popitem()[0])


@cache
def _recorder() -> ctypes.CDLL:
    return ctypes.CDLL(RECORDER)


def _strings(texts: Iterable[str]) -> Any:
    encoded = [*map(os.fsencode, texts), None]
    return (ctypes.c_char_p * len(encoded))(*encoded)


def start(question: dict[str, object], **variables: str) -> Helper:
    """Raises OSError. `variables` are defaults."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in _SHOWN or not name.startswith(_HIDDEN)
    }
    environment |= {"CLTRACE_DISABLE": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    # pip leaves out a dependency that it finds on PYTHONPATH, as a cluster's NumPy often is.
    looked_in_last = [os.path.dirname(PACKAGE), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    return Helper(
        [_python(), "-c", _START, json.dumps(question), *filter(os.path.isabs, looked_in_last)],
        variables | environment,
    )


def _python() -> str:
    candidates = [os.environ.get(PYTHON_VARIABLE, "")]
    installed = re.fullmatch(r"(.*)/lib/(python[^/]+)/[^/]+/cltrace", os.path.realpath(PACKAGE))
    if installed and is_borrowed():  # as under a unit file that only sets PYTHONPATH
        candidates.append(f"{installed[1]}/bin/{installed[2]}")
    if os.path.basename(sys.executable or "").startswith("python"):  # under uWSGI it is not
        candidates.append(sys.executable)
    return next(filter(os.path.isfile, candidates), os.path.join(sys.prefix, "bin", "python3"))
