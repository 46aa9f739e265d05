"""Notes native libraries that enqueue past pyopencl, so that traced kernels may be innocent."""

import os
from time import monotonic_ns

from cltrace.shim.state import writer

_ENQUEUERS = ("clfft", "vkfft_opencl", "libvkfft", "clblas", "clmagma", "afopencl", "clsparse")
_SCAN_NS = 1_000_000_000

_found: set[str] = set()
_scanned = [-_SCAN_NS]


def scan() -> bool:
    """Returns False if the last scan was too recent for another."""
    now = monotonic_ns()
    if now - _scanned[0] < _SCAN_NS:
        return False
    _scanned[0] = now
    if os.path.exists("/proc/self/maps"):
        with open("/proc/self/maps", "rb") as maps:
            names = {line.rpartition(b"/")[2] for line in maps.read().splitlines()}
        for name in {name.decode(errors="replace") for name in names if b".so" in name} - _found:
            if any(part in name.lower() for part in _ENQUEUERS):
                _found.add(name)
                writer.define("library", name=name[:100])
    return True


def scan_now() -> None:
    if monotonic_ns() - _scanned[0] > _SCAN_NS // 20:
        _scanned[0] = -_SCAN_NS
        scan()
