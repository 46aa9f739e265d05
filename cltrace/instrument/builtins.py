"""The memory that OpenCL's own functions reach through the pointers which they are given."""

import re
from typing import NamedTuple

from cltrace.instrument.syntax import LOCAL, Node
from cltrace.instrument.tables import READ, WRITE

_VECTOR = re.compile(r"v(load|store)(a?)(?:_half)?(\d*)(?:_rt[ezpn])?")
_ATOMIC = re.compile(r"atom(ic)?_\w+")
_WITH_RESULT = ("fract", "frexp", "lgamma_r", "modf", "remquo", "sincos")
_HARMLESS = re.compile(
    r"printf|prefetch|wait_group_events|get_fence|(__)?to_(global|local|private)"
)


class Reach(NamedTuple):
    """In elements, from a pointer. The expressions have `{N}` for the call's Nth argument."""

    position: int
    access: str
    first: str = "0"
    length: str = "1"
    aligned_to: int = 1


def is_harmless(name: str) -> bool:
    return bool(_HARMLESS.fullmatch(name))


def is_async_copy(name: str) -> bool:
    return name in ("async_work_group_copy", "async_work_group_strided_copy")


def reaches_of(name: str, arguments: list[Node]) -> list[Reach] | None:
    """None for a function that is not known."""
    pointers = [position for position, each in enumerate(arguments) if each.is_pointer]
    if vector := _VECTOR.fullmatch(name):
        width, is_aligned = int(vector[3] or 1), bool(vector[2])
        stride = 4 if is_aligned and width == 3 else width
        first = f"(size_t)({{{pointers[0] - 1}}}) * {stride}"
        access = READ if vector[1] == "load" else WRITE
        return [Reach(pointers[0], access, first, str(width), stride if is_aligned else 1)]
    if is_async_copy(name):
        count = "(size_t)({2})"
        spread = f"({count} - 1) * (size_t)({{3}}) + 1" if "strided" in name else count
        is_gather = arguments[0].type.target_space == LOCAL
        return [
            Reach(0, WRITE, length=count if is_gather else spread),
            Reach(1, READ, length=spread if is_gather else count),
        ]
    if _ATOMIC.fullmatch(name) or name in _WITH_RESULT:
        return [Reach(each, READ if "load" in name else WRITE) for each in pointers]
    return None
