"""Records the errors of calls that have no hook, at no cost to the calls that succeed."""

import sys
from typing import Any

from cltrace.recording import apis, codes
from cltrace.shim import lanes, patches, trouble
from cltrace.shim.opencl import cl, code_of
from cltrace.shim.state import Names
from cltrace.shim.traced import RELAY_NAME, failed_unrecorded

# Hooks in these modules only pass calls on, and do not record their errors.
_PASSING_ON = ("_set_arg_multi", "set_arg", "clone", "get_platforms", "get_ward")
# pyopencl raises these errors a second time, with the build log added.
_RAISED_AGAIN = ("clBuildProgram", "clCompileProgram", "clLinkProgram")

_routines = Names("api")


def _is_probing(routine: str, code: int, function: str) -> bool:
    if routine in ("clGetEventInfo", "clGetEventProfilingInfo"):
        return codes.is_misuse(code)
    # `hasattr(program, name)` tries to make a kernel, and pyopencl hides the error.
    return "info" in routine.lower() or (routine == "clCreateKernel" and function == "__getattr__")


def _hook_error(original: Any) -> Any:
    def __init__(error: Any, /, *args: Any, **kwargs: Any) -> None:
        original(error, *args, **kwargs)
        with trouble.contained("cannot record a failure"):
            frame = sys._getframe().f_back
            function = frame.f_code.co_name if frame else ""
            module = str(frame.f_globals.get("__name__")) if frame else ""
            in_shim = module.startswith("cltrace.shim.") and function not in _PASSING_ON
            code = code_of(error)
            if code and not in_shim and function != RELAY_NAME:
                routine = error.args[0].routine()
                if routine not in _RAISED_AGAIN and not _is_probing(routine, code, function):
                    api = apis.NUMBERS.get(routine) or _routines[routine]
                    failed_unrecorded(api, error, lanes.newest_context().lane)

    return __init__


def apply() -> None:
    patches.wrap(cl.Error, "__init__", _hook_error)
