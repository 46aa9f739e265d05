"""One code at one line has several causes, by which of the device's limits the call exceeds."""

import math

import numpy as np

from cltrace.recording import codes, records
from cltrace.recording.model import Device


def limit_exceeded(device: Device, code: int, size: int, local_bytes: int) -> str | None:
    """The recorder gives each a note of its own, in cltrace/native/opencl/failures.c."""
    most = device.max_alloc_bytes or 0
    if code in codes.MEMORY_CODES:
        if local_bytes > (device.local_mem_bytes or math.inf):
            return "local memory"
        most = max(most, device.global_mem_bytes or 0)  # NVIDIA takes buffers above its limit
    elif code != codes.INVALID_BUFFER_SIZE:
        return None
    return "size" if 0 < most < size else None


def limit_exceeded_by(call: np.void, device: Device, code: int) -> str | None:
    local_bytes = int(call["local_mem"]) if call["api"] == records.LAUNCH else 0
    return limit_exceeded(device, code, int(call["bytes"]), local_bytes)
