"""A launch was refused for its work-group or its local memory."""

import math
from collections.abc import Iterator

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.detect.facts import Error
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.phrases import memory_in_use
from cltrace.recording import codes
from cltrace.recording.model import KernelLimits
from cltrace.text import format_bytes

_WORK_GROUP_CODES = (codes.INVALID_WORK_GROUP_SIZE, codes.INVALID_WORK_ITEM_SIZE)


def limits_exceeded(error: Error) -> Iterator[str]:
    launch = error.call
    device = error.device
    if launch is None or launch.kernel is None or error.on_device:
        return
    limits = error.note.kernel_limits or KernelLimits()
    local_bytes = max(launch.local_mem_bytes, limits.local_mem_size or 0)
    if device.local_mem_bytes and local_bytes > device.local_mem_bytes:
        have = format_bytes(device.local_mem_bytes)
        yield f"it needs {format_bytes(local_bytes)} of local memory, and the device has {have}"
    if launch.local_size is None:
        return
    group = math.prod(launch.local_size)
    for whose, limit in (
        ("device", device.max_work_group_size),
        ("kernel", limits.work_group_size),
    ):
        if limit and group > limit:
            yield f"its work-group has {group:,} items, and the {whose}'s limit is {limit:,}"
            break
    if error.code not in _WORK_GROUP_CODES:
        return
    for axis, (local, total) in enumerate(
        zip(launch.local_size, launch.global_size or (), strict=False)
    ):
        largest = (device.max_work_item_sizes or [])[axis : axis + 1]
        if largest and largest[0] < local and group <= (device.max_work_group_size or group):
            yield f"its local size {local:,} is above the device's {largest[0]:,} on axis {axis}"
        if local and total % local:
            yield f"its local size {local:,} does not divide the global size {total:,}"
    required = limits.compile_work_group_size or [0]
    if any(required) and required != [*launch.local_size, 1, 1][:3]:
        yield f"it was compiled for a work-group of {tuple(required)}"


def _rule(case: Case) -> Verdict | None:
    error = case.error
    if error is None:
        return None
    exceeded = list(limits_exceeded(error))
    if error.call is None or error.code not in (codes.OUT_OF_RESOURCES, *_WORK_GROUP_CODES):
        return None
    if not exceeded and (error.code == codes.OUT_OF_RESOURCES or error.on_device):
        return None
    reason = exceeded[0] if exceeded else "the driver does not take its work-group size"
    remedy = (
        "Launch with a smaller local size or less local memory, or pass None as the local size."
    )
    if "does not divide" in reason:
        remedy = "Round the global size up to a multiple of the local size, or pass None for that."
    return Verdict(
        Basis.THE_CALL_ITSELF,
        CONFIRMED if exceeded else LIKELY,
        f"The launch of {error.call.kernel} was refused: {reason}.",
        [*(f"{reason[0].upper()}{reason[1:]}." for reason in exceeded), memory_in_use(error)],
        [f"{remedy} A retry as it is will fail; the context is healthy."],
        suspects=[error.call],
    )


CAUSE = Cause("launch_limits", "Launch above limits", _rule, actions.FIX)
