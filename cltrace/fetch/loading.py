"""Whether a driver's library loads. OpenCL's loaders skip one that does not, and say nothing."""

import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_PATIENCE_SECONDS = 60
_PROGRAM = """
import contextlib, ctypes, os, sys
for name in sys.argv[2:]:
    with contextlib.suppress(OSError):
        ctypes.CDLL(name)
try:
    ctypes.CDLL(sys.argv[1], os.RTLD_LAZY)
except OSError as error:
    sys.exit(str(error))
os._exit(0)
"""


def load_error(library: Path | str, after: Sequence[str] = ()) -> str | None:
    """The dynamic linker's own words. A child asks, since a driver's start-up code may crash."""
    try:
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _PROGRAM, library, *after],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"loading it did not end within {_PATIENCE_SECONDS} s"
    if done.returncode < 0:
        return f"loading it ends the process: {signal.strsignal(-done.returncode)}"
    return " ".join(done.stderr.split()) if done.returncode else None
