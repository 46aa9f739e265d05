"""The one mechanism behind all ways in. Light, since most Pythons never use OpenCL."""

import atexit
import os
import sys

from cltrace.attach import imports
from cltrace.attach.environment import (
    FAILURE_ATTRIBUTE,
    PYTHON_VARIABLE,
    RECORDER,
    can_trace,
    is_set,
    with_own_layer,
)

# The recorder is loaded before any of these, so that a loader that ignores layers hides nothing
# that they import. Other packages are seen through the layer.
_OPENCL_PACKAGES = ("pyopencl", "pyclesperanto", "tinygrad", "arrayfire")

is_installed = False


def install() -> None:
    global is_installed
    if is_installed or is_set("CLTRACE_DISABLE"):
        return
    is_installed = True
    _offer_layer()
    atexit.register(_explain_uncaught_error)
    if is_set("CLTRACE_DEBUG"):
        # A cached binary has no source to check.
        os.putenv("CLESPERANTO_NO_CACHE", "1")
        os.putenv("OPENCV_OPENCL_CACHE_ENABLE", "0")
        # The recorder can tell which Python an installed copy is for, but not a checkout.
        if PYTHON_VARIABLE not in os.environ and "/lib/python" not in __file__:
            os.putenv(PYTHON_VARIABLE, sys.executable)
    for name in _OPENCL_PACKAGES:
        imports.watch(name, before=attach)
    imports.watch("multiprocessing.popen_fork", after=_tidy_after_workers)
    if "cltrace.attach.recorder" in sys.modules:
        attach()
    was_imported = "pyopencl" in sys.modules
    imports.watch("pyopencl", after=lambda: _patch_pyopencl(was_imported))


def uninstall() -> None:
    global is_installed
    if is_installed:
        is_installed = False
        imports.forget_all()
        atexit.unregister(_explain_uncaught_error)
        if can_trace():
            from cltrace.attach import recorder

            recorder.detach()


def attach() -> None:
    if is_installed and not is_set("CLTRACE_DISABLE"):
        from cltrace.attach import recorder

        recorder.attach()


def attach_to_explain(error: object) -> bool:
    """Unless it cannot be an OpenCL error. A library such as OpenCV loads only the layer."""
    if not is_installed or not can_trace():
        return False
    is_a_workers = isinstance(error, BaseException) and FAILURE_ATTRIBUTE in vars(error)
    if "cltrace.attach.recorder" not in sys.modules and not is_a_workers:
        try:
            with open("/proc/self/maps", "rb") as maps:
                if os.fsencode(os.path.basename(RECORDER)) not in maps.read():
                    return False
        except OSError:
            return False
    attach()
    return True


def _explain_uncaught_error() -> None:
    if hasattr(sys, "last_value") and attach_to_explain(sys.last_value):
        from cltrace.attach import uncaught

        uncaught.explain_main_thread()


def _patch_pyopencl(was_imported: bool) -> None:
    from cltrace.attach import recorder

    recorder.patch_pyopencl(was_imported)


def _tidy_after_workers() -> None:
    """A pool kills its workers. Once loaded, the recorder takes their unused space back at exit."""
    atexit.register(attach)


def _offer_layer() -> None:
    given = os.environ.get("OPENCL_LAYERS", "")
    layers = with_own_layer(given)
    if "/cltrace/shim/boot" in os.environ.get("PYTHONPATH", "") or RECORDER in given.split(":"):
        if layers != given:  # the processes below this one are to be traced too
            os.environ["OPENCL_LAYERS"] = layers
    elif layers != given:
        os.putenv("OPENCL_LAYERS", layers)
        os.putenv("_CLTRACE_ONLY_PID", str(os.getpid()))
