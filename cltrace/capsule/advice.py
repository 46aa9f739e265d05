"""What to do about a finding, from where in the launch and how far outside it was."""

import math

from cltrace.capsule.model import LOCAL, MISALIGNED_ACCESS, NULL, Finding, Launch

_USUAL_GROUP = 256  # work-items, where the launch leaves that to the driver


def on_bad_access(finding: Finding, launch: Launch | None) -> str:
    argument = launch and finding.position is not None and launch.arguments[finding.position]
    if finding.cause == MISALIGNED_ACCESS:
        return "Use vloadn and vstoren there, or make the offset a multiple of the type's size."
    if finding.space == NULL or (argument and argument.is_null):
        return "Give the kernel a buffer there, or test the pointer before the access."
    if finding.space is None:
        return "Check where that pointer comes from, and that its memory is still allocated."
    if finding.space == LOCAL and finding.position is not None:
        return "Check the index there against the local memory's size, which is given in bytes."
    if finding.variable or finding.position is None:
        fits = " A larger work-group may need a longer one." * (finding.space == LOCAL)
        return f"Check the index there against the length of that array.{fits}"
    size = argument.memory.size if argument and argument.memory else 0
    if (finding.bytes_outside or 0) < -(2**30) and size >= 2**31:
        return "The index has probably overflowed 32 bits: compute it as a size_t or a long."
    if launch and finding.work_item and not _is_at_an_edge(launch, finding.work_item):
        return (
            "That work-item is in the middle of the launch, so the index probably comes from the "
            "data. Check those values before the launch, or bound the index in the kernel."
        )
    if (finding.bytes_outside or 0) < 0:
        return "The index is negative there: test for the border, or clamp the index."
    if launch and finding.length:
        return _past_the_end(launch, finding, size)
    return "Check the index there against the size of the memory."


def _is_at_an_edge(launch: Launch, work_item: list[int]) -> bool:
    """In a first or a last work-group along some axis."""
    count = len(launch.global_size)
    group = launch.local_size or [_USUAL_GROUP] * count
    offsets = launch.global_offset or [0] * count
    axes = zip(work_item, launch.global_size, offsets, group, strict=False)
    return not any(work_item) or any(
        size > 1 and not width <= at - offset < size - width for at, size, offset, width in axes
    )


def _past_the_end(launch: Launch, finding: Finding, size: int) -> str:
    work_items, length, index = (
        math.prod(launch.global_size),
        finding.length or 0,
        finding.index or 0,
    )
    if size == index + 1 and length < size:
        return f"The buffer has {size:,} bytes, for as many elements. Give its size in bytes."
    if work_items > length and index >= work_items - 1:
        return (
            f"The launch has {work_items:,} work-items for {length:,} elements. If the global size "
            "is rounded up, the kernel must return early for the work-items beyond the data."
        )
    if index == length:
        return "The index is one too high: check the bound, and any neighbour at the border."
    return "Check the index there against the size of the memory, and the sizes that it is given."


def on_hazard(finding: Finding) -> str:
    """Empty where the advice for its kind fits."""
    if finding.aliases:
        return (
            "Write to a second buffer, and swap the two between launches. No barrier can order "
            "one work-group's writes after another's reads."
        )
    if finding.assumes_lockstep:
        return (
            "Put a barrier after each step, or use sub-group functions. OpenCL promises no "
            "lockstep: CPUs have none, and GPUs differ in its width."
        )
    return ""
