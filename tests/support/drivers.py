"""The variables that give a program one OpenCL driver and no other. Each is fetched at need."""

import os
import platform
import sys

import pytest

from cltrace.doctor.devices import POCL, find_devices
from cltrace.errors import CltraceError
from cltrace.fetch import oclgrind, pocl
from cltrace.fetch.cache import Download
from cltrace.fetch.installers import install_from_conda_forge


def _install_intel(folder, final_folder):
    install_from_conda_forge(["intel-opencl-rt 2026.*"], folder, final_folder)
    # On LD_LIBRARY_PATH, conda's loader would stand in for the system's.
    for loader in folder.glob("lib/libOpenCL.so*"):
        loader.unlink()


INTEL = Download("intel-2026", "Intel's CPU runtime", "lib/**/libintelocl.so", _install_intel)


def _tell(line):
    print(line, file=sys.stderr, flush=True)


def _alone(library):
    """Given a library and not a folder, pyopencl's loader also leaves out the wheels beside it."""
    return {"OCL_ICD_VENDORS": str(library)}


def pocl_environment():
    """What the whole suite runs on."""
    library = pocl.POCL.fetch(_tell)
    return pocl.environment(library) | _alone(library)


def oclgrind_environment():
    """A driver that sets no signal handlers. Where none can be had, the test skips, but in CI."""
    try:
        return _alone(oclgrind.provide_library(_tell))
    except CltraceError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def intel_environment():
    """For tests that are asked for, since the first call downloads 135 MB."""
    if platform.machine() != "x86_64":
        pytest.skip("Intel's CPU runtime is for x86-64 only")
    library = INTEL.fetch(_tell)
    # Without the path, the runtime is silently absent.
    return _alone(library) | {"LD_LIBRARY_PATH": str(INTEL.folder / "lib")}


def choose_drivers():
    """Puts this process's children on PoCL, and has Oclgrind ready before any of them needs it."""
    for name in ("OCL_ICD_FILENAMES", "PYOPENCL_CTX"):
        os.environ.pop(name, None)
    try:
        os.environ.update(pocl_environment())
    except CltraceError as error:
        devices, _ = find_devices()
        if not devices or devices[0].platform != POCL:
            raise pytest.UsageError(str(error)) from error
        _tell(f"{error}\nThe tests run on this machine's PoCL {devices[0].driver_version}.")
    try:
        oclgrind.provide_library(_tell)
    except CltraceError as error:
        _tell(str(error))
