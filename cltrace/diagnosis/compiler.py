"""Messages by which a driver's compiler shows that it is at fault, and not the source."""

import re

GET_POCL = 'for a CPU device that works, run eval "$(cltrace fetch pocl)"'
GET_LINKER = "put `ld` on PATH (Debian, Ubuntu: apt install binutils libc6-dev)"
NO_LINKER = "cannot link with `ld`"

_START = r"(fatal )?error: "  # with no place in the source, so no `#error` of the program's own
_FAULTS = {
    _START + "unknown target CPU": "does not know this machine's processor",
    _START + r"cannot open file '.*\.bc'": "lacks its library for this device",
    r".*<built-in>.*'(clc/clc|opencl-c|opencl-c-base)\.h' file not found": "lacks its own headers",
    _START + "(unable to execute command|linker command failed)": NO_LINKER,
}


def compiler_fault(message: str) -> str | None:
    """What is wrong with the compiler, as the end of a sentence about it."""
    return next((fault for sign, fault in _FAULTS.items() if re.match(sign, message)), None)
