"""What the drivers' own words for a fault mean to the author of a kernel."""

import re
from functools import lru_cache
from typing import NamedTuple


class Reason(NamedTuple):
    name: str
    meaning: str
    advice: str


_CHECK_INDICES = "Check the kernel's indexing against its buffers' sizes at this input size."
_REASONS = {
    r"Misaligned Address|MISALIGNED_ADDR": Reason(
        "misaligned",
        "an access at a misaligned address",
        "Look for a pointer cast to a wider type, such as char* to float4*, at an offset that is "
        "no multiple of that type's size; vloadn and vstoren need only the element's alignment.",
    ),
    r"Out Of Range Address|OOR_ADDR": Reason(
        "out_of_range",
        "an access outside local or private memory",
        "Check the indices into __local and private arrays, and the size of each __local argument.",
    ),
    r"FAULT_P[DT]E.*WRITE|dir=WRITE type=TRANSLATION": Reason(
        "unmapped", "a write to unmapped memory", _CHECK_INDICES
    ),
    r"FAULT_P[DT]E.*READ|dir=READ type=TRANSLATION": Reason(
        "unmapped", "a read of unmapped memory", _CHECK_INDICES
    ),
    r"^(?:FAULT_)?P[DT]E\b|^TRANSLATION_FAULT|pte invalid": Reason(
        "unmapped", "an access to unmapped memory", _CHECK_INDICES
    ),
    r"Illegal (?:[Ii]nstruction|opcode)|INVALID_OPCODE|INSTR_INVALID_ENC": Reason(
        "illegal_instruction",
        "an illegal instruction",
        "Clear the cache of built programs and build again; if it stays, try another driver.",
    ),
}


@lru_cache(maxsize=256)
def explain_reason(words: str | None) -> Reason | None:
    """None for words that are best passed on as they are."""
    found = (reason for pattern, reason in _REASONS.items() if re.search(pattern, words or ""))
    return next(found, None)
