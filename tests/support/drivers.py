"""The variables that give a program one OpenCL driver and no other. Each is fetched at need."""

import os
import platform
import subprocess
import sys

import pytest

from cltrace.doctor.devices import find_devices
from cltrace.errors import CltraceError
from cltrace.fetch import oclgrind, pocl
from cltrace.fetch.cache import Download
from cltrace.fetch.installers import install_from_conda_forge, install_wheel
from cltrace.fetch.pocl import alone
from cltrace.recording.model import POCL
from tests.support.tools import require_tool

ZEN_5 = "EPYC-Rome,family=26,model=2"  # for qemu's -cpu


def _install_intel(folder, final_folder):
    install_from_conda_forge(["intel-opencl-rt 2026.*"], folder, final_folder)
    # On LD_LIBRARY_PATH, conda's loader would stand in for the system's.
    for loader in folder.glob("lib/libOpenCL.so*"):
        loader.unlink()


INTEL = Download("intel-2026", "Intel's CPU runtime", "lib/**/libintelocl.so", _install_intel)
OLD_POCL = Download(
    "pocl-3.0",
    "PoCL's wheel",
    "pyopencl/.libs/libpocl*.so",
    lambda folder, _: install_wheel("pocl-binary-distribution==3.0", folder),
)


def _tell(line):
    print(line, file=sys.stderr, flush=True)


def pocl_environment():
    """What the whole suite runs on."""
    library = pocl.POCL.fetch(_tell)
    return pocl.environment(library) | alone(library)


def pocl_library():
    return pocl.POCL.find() or pytest.skip("PoCL could not be fetched")


def oclgrind_environment():
    """A driver that sets no signal handlers. Where none can be had, the test skips, but in CI."""
    try:
        return alone(oclgrind.provide_library(_tell))
    except CltraceError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def intel_environment():
    """For tests that are asked for, since the first call downloads 135 MB."""
    if platform.machine() != "x86_64":
        pytest.skip("Intel's CPU runtime is for x86-64 only")
    library = INTEL.fetch(_tell)
    # Without the path, the runtime is silently absent.
    return alone(library) | {"LD_LIBRARY_PATH": str(INTEL.folder / "lib")}


def old_pocl_environment():
    """For tests that are asked for: a real driver that cannot compile for a Zen 5."""
    return alone(OLD_POCL.fetch(_tell))


def without_linker(place):
    """PoCL with no `ld`, and no kernel that it has linked before."""
    nowhere = {"PATH": os.devnull, "POCL_PATH_CLANG": f"{os.devnull}/clang"}
    return nowhere | {"POCL_CACHE_DIR": str(place / "pocl-cache")}


def unloadable_driver(place):
    """The only driver is `libdriver.so`, which needs `libgone.so`."""
    (folder := place / "vendors").mkdir()
    build = [require_tool("cc"), "-shared", "-x", "c", os.devnull, "-o"]
    subprocess.run([*build, "libgone.so"], cwd=folder, check=True)
    needing = ["-Wl,--no-as-needed", "-L.", "-lgone"]
    subprocess.run([*build, "libdriver.so", *needing], cwd=folder, check=True)
    (folder / "libgone.so").unlink()
    (folder / "driver.icd").write_text(f"{folder}/libdriver.so\n")
    return {"OCL_ICD_VENDORS": str(folder)}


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
