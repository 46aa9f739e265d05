"""Describes the process for its recording's header. Never the command line: it may hold secrets."""

import os
import sys
from time import CLOCK_MONOTONIC_RAW, clock_gettime_ns, monotonic_ns, time_ns

from cltrace._version import __version__
from cltrace.shim import startup
from cltrace.shim.opencl import VERSION_TEXT
from cltrace.shim.state import MAX_NAME


def describe(forked_from: int | None, opencl_in_parent: bool) -> dict[str, object]:
    namespace = "/proc/self/ns/pid"
    return {
        "app": (os.environ.get("CLTRACE_APP") or _program_name())[:MAX_NAME],
        "pid": os.getpid(),
        "pid_namespace": os.stat(namespace).st_ino if os.path.exists(namespace) else None,
        "forked_from": forked_from,
        "opencl_in_parent": opencl_in_parent,
        "host": os.uname().nodename,
        "boot_id": _boot_id(),
        "started_ns": monotonic_ns(),
        "started_wall_ns": time_ns(),
        # The kernel stamps its log with a clock that NTP does not steer, as it does not this one.
        "raw_clock_offset_ns": clock_gettime_ns(CLOCK_MONOTONIC_RAW) - monotonic_ns(),
        "device_timing": startup.is_set("CLTRACE_DEVICE_TIMING"),
        "pinpoint": startup.is_set("CLTRACE_PINPOINT"),
        "versions": {
            "cltrace": __version__,
            "pyopencl": VERSION_TEXT,
            "python": sys.version.split()[0],
            "linux": os.uname().release,
        },
    }


def _boot_id() -> str | None:
    path = "/proc/sys/kernel/random/boot_id"
    if not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        return file.read().decode().strip()


def _program_name() -> str:
    module = getattr(getattr(sys.modules.get("__main__"), "__spec__", None), "name", "__main__")
    if module != "__main__":
        return str(module).removesuffix(".__main__")
    script = os.path.basename(sys.argv[0]) if getattr(sys, "argv", None) else ""
    return "python" if script in ("", "-", "-c", "-m") else script.removesuffix(".py")
