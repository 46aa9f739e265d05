"""Tells the recorder of each error that pyopencl raises: it raises some with no OpenCL call, and
cures others by a retry. Calls that succeed pay nothing."""

import sys
from types import FrameType
from typing import Any

from cltrace.attach import catching, failures, patches, trouble
from cltrace.recording import codes

# pyopencl raises these errors a second time, with the build log added.
_RAISED_AGAIN = ("clBuildProgram", "clCompileProgram", "clLinkProgram")
_SETS_ARGUMENT = ("Kernel.set_arg", "clSetKernelArg", "clSetKernelArgSVMPointer")
# What `create_some_context` raises where no call has failed, and the call that it stands for.
_NOTHING_FOUND = {
    "no platforms found": (b"clGetPlatformIDs", -1001),
    "input did not match any platform": (b"clGetPlatformIDs", -1001),
    "no devices found": (b"clGetDeviceIDs", -1),
    "input did not match any device": (b"clGetDeviceIDs", -1),
}


def _is_probing(routine: str, code: int, caller: FrameType | None) -> bool:
    if routine in ("clGetEventInfo", "clGetEventProfilingInfo"):
        return codes.is_misuse(code)
    if caller and caller.f_code.co_name == "kernel_init":  # older pyopencl's wrapper
        caller = caller.f_back
    function = caller.f_code.co_name if caller else ""
    # `hasattr(program, name)` tries to make a kernel, and pyopencl hides the error.
    return "info" in routine.lower() or (routine == "clCreateKernel" and function == "__getattr__")


def _kernel_of(caller: FrameType | None, cl: Any) -> bytes | None:
    """pyopencl sets a launch's arguments in a function that it generates for the kernel."""
    if caller is None or not caller.f_code.co_filename.startswith(("<generated", "<pyopencl")):
        return None
    kernel = caller.f_locals.get("self")
    return kernel.function_name.encode() if isinstance(kernel, cl.Kernel) else None


def patch(native: Any, cl: Any) -> None:
    watch = catching.watcher(native, cl)

    def report(error: Any, record: Any, caller: FrameType | None) -> None:
        routine, code = record.routine(), int(record.code())
        message = f"{routine}: {record.what()}".partition("\n")[0].rstrip(": ")
        is_own = routine not in _RAISED_AGAIN and not _is_probing(routine, code, caller)
        if code:
            said = message.encode(errors="replace")
            kernel = _kernel_of(caller, cl) if routine in _SETS_ARGUMENT else None
            token = native.error_raised(routine.encode(), code, said, kernel, is_own)
            if is_own or routine in _RAISED_AGAIN:
                watch(error, token, caller)
                failures.tie(error, code)

    def hook(original: Any) -> Any:
        def __init__(error: Any, /, *args: Any, **kwargs: Any) -> None:
            original(error, *args, **kwargs)
            with trouble.contained("cannot record a failure"):
                if args and isinstance(args[0], cl._ErrorRecord):
                    report(error, args[0], sys._getframe().f_back)
                elif args and type(args[0]) is str and args[0] in _NOTHING_FOUND:
                    said = args[0].encode()
                    token = native.error_raised(*_NOTHING_FOUND[args[0]], said, None, True)
                    watch(error, token, sys._getframe().f_back)
                    failures.tie(error, _NOTHING_FOUND[args[0]][1])

        return __init__

    patches.wrap(cl.Error, "__init__", hook)
