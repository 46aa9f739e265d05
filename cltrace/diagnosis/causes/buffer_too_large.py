"""One buffer was above the device's limit for a buffer."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.causes.memory_exhausted import device_full, threshold
from cltrace.diagnosis.phrases import memory_in_use, refused_launch
from cltrace.recording import apis, codes
from cltrace.text import format_bytes

_SIZED = (apis.ALLOCATE, apis.LAUNCH, apis.TRANSFER)


def _rule(case: Case) -> Verdict | None:
    error = case.error
    call = case.facts.call
    limit = case.facts.device.max_alloc_bytes
    if error is None or call is None or not limit or error.role not in _SIZED:
        return None
    size = max(call.arg_bytes, default=0) if call.kernel else call.bytes or 0
    refused = error.code == codes.INVALID_BUFFER_SIZE
    if size <= limit or not (refused or case.refused_memory):
        return None
    # NVIDIA takes buffers above its limit, and then only the sum can be too much.
    total = error.device.global_mem_bytes or 0
    if not refused and size <= total and device_full(error) is not None:
        return None
    return Verdict(
        Basis.BUFFER_LIMIT,
        CONFIRMED if refused or size > total else LIKELY,
        f"A buffer of {format_bytes(size)} is above the device's limit of {format_bytes(limit)}.",
        [
            f"The buffer has {size:,} bytes; CL_DEVICE_MAX_MEM_ALLOC_SIZE is {limit:,}.",
            *threshold(error),
            memory_in_use(error),
        ],
        [f"Shrink the batch, or split the data into buffers of at most {format_bytes(limit)}."],
        suspects=refused_launch(error),
    )


CAUSE = Cause("buffer_too_large", "Buffer too large", _rule, actions.SHRINK)
