"""Traces pytest and what it starts. It imports no NumPy, which a conftest.py may want to set up."""

import os
import secrets
import sys

import pytest

import cltrace
from cltrace.attach import startup
from cltrace.attach.environment import PYTHON_VARIABLE
from cltrace.commands.run import traced_environment
from cltrace.errors import CltraceError
from cltrace.recording.folder import capsule_folder, default_folder, make_folder

FOLDER = pytest.StashKey[str]()
RUN = pytest.StashKey[str]()  # marks the recordings of this process and of its children


def start(config: pytest.Config, debugs: bool) -> None:
    if sys.platform != "linux":
        raise pytest.UsageError(f"--cltrace needs Linux, not {sys.platform}")
    folder = config.stash[FOLDER] = default_folder()
    try:
        make_folder(folder)
        if os.path.exists(folder) and not os.access(folder, os.W_OK | os.X_OK):
            raise CltraceError("it is not writable")
        variables = traced_environment(dict(os.environ))
    except (CltraceError, OSError) as error:
        raise pytest.UsageError(f"--cltrace cannot record in {folder}: {error}") from error
    run = os.environ.get("_CLTRACE_DEBUG_RUN") or secrets.token_hex(8)
    config.stash[RUN] = run + os.environ.get("PYTEST_XDIST_WORKER", "")
    variables["_CLTRACE_DEBUG_RUN"] = config.stash[RUN]
    variables[PYTHON_VARIABLE] = sys.executable
    if variables.get("CLTRACE_DIR"):  # a test may change directory
        variables["CLTRACE_DIR"] = folder
    if debugs:
        variables["CLTRACE_DEBUG"] = "1"
        variables["CLTRACE_CAPSULE_DIR"] = os.path.abspath(capsule_folder(folder))
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    for name, value in variables.items() - os.environ.items():
        patch.setenv(name, value)
    patch.delenv("CLTRACE_DISABLE", raising=False)
    if not startup.is_installed:
        config.add_cleanup(cltrace.uninstall)
    cltrace.install()
