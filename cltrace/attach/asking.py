"""Starts cltrace/_answers.py in cltrace's own Python, which has what the diagnosis needs.

So the application needs nothing installed, loads no library, and can give up waiting.
"""

import json
import os
import re
import subprocess
import sys
from importlib.machinery import PathFinder

from cltrace.attach.environment import PACKAGE, PYTHON_VARIABLE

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


def start(question: dict[str, object], **variables: str) -> "subprocess.Popen[bytes]":
    """Raises OSError. `variables` are defaults."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in _SHOWN or not name.startswith(_HIDDEN)
    }
    environment |= {"CLTRACE_DISABLE": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    # pip leaves out a dependency that it finds on PYTHONPATH, as a cluster's NumPy often is.
    looked_in_last = [os.path.dirname(PACKAGE), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    return subprocess.Popen(
        [_python(), "-c", _START, json.dumps(question), *filter(os.path.isabs, looked_in_last)],
        env=variables | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def complaint_of(process: "subprocess.Popen[bytes]", stderr: bytes) -> str:
    lines = stderr.decode(errors="replace").strip().splitlines()
    return lines[-1][:300] if lines else f"its process ended with status {process.returncode}"


def _python() -> str:
    candidates = [os.environ.get(PYTHON_VARIABLE, "")]
    installed = re.fullmatch(r"(.*)/lib/(python[^/]+)/[^/]+/cltrace", os.path.realpath(PACKAGE))
    if installed and is_borrowed():  # as under a unit file that only sets PYTHONPATH
        candidates.append(f"{installed[1]}/bin/{installed[2]}")
    if os.path.basename(sys.executable or "").startswith("python"):  # under uWSGI it is not
        candidates.append(sys.executable)
    return next(filter(os.path.isfile, candidates), os.path.join(sys.prefix, "bin", "python3"))
