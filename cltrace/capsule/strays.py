"""What a checked kernel has noted, as findings."""

from collections.abc import Iterable

from cltrace.capsule.model import BUFFER_OVERRUN, MISALIGNED_ACCESS, Finding
from cltrace.recording.source import Stray

_LARGEST_VECTOR_BYTES = 128


def finding_of(stray: Stray) -> Finding:
    offset, size = stray.offset, max(stray.size, 1)
    is_outside = not stray.is_misaligned and stray.element_bytes > 0
    unit = stray.element_bytes
    if unit == 1 and size <= _LARGEST_VECTOR_BYTES and not offset % size:
        unit = size  # a buffer of bytes that the kernel casts
    furthest = offset if offset < 0 else offset + size - 1
    reach = offset if offset < 0 else offset + size - stray.memory_bytes
    return Finding(
        MISALIGNED_ACCESS if stray.is_misaligned else BUFFER_OVERRUN,
        stray.position,
        stray.space,
        stray.access,
        bytes_outside=reach if is_outside else None,
        file=stray.file,
        line=stray.line,
        work_item=stray.work_item,
        index=furthest // unit if is_outside else None,
        length=stray.memory_bytes // unit if is_outside else None,
        variable=stray.variable,
        place=stray.place,
    )


def findings_among(strays: Iterable[Stray]) -> list[Finding]:
    """The gravest first."""
    return sorted(
        map(finding_of, strays),
        key=lambda each: (
            each.cause != BUFFER_OVERRUN,
            each.access != "write",
            (each.file, each.line, each.position or 0),
            -(each.bytes_outside or 0),
        ),
    )
