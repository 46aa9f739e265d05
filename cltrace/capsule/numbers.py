"""The kinds of numbers that a buffer may hold, and how far rounding takes them apart."""

import re

from cltrace.capsule.model import Argument

# OpenCL's names, in the order of native/debug/elements.c, with NumPy's.
ELEMENTS = {
    **{name: f"<i{2**power}" for power, name in enumerate(("char", "short", "int", "long"))},
    **{name: f"<u{2**power}" for power, name in enumerate(("uchar", "ushort", "uint", "ulong"))},
    **{name: f"<f{2 << power}" for power, name in enumerate(("half", "float", "double"))},
}
# Sums of floats in another order stay below this, and so do the functions that OpenCL bounds.
DEFAULT_TOLERANCE = 1e-4
ROUNDING_OF_HALVES = 2**-9  # two units in the last place

_DECLARED = re.compile(r"([a-z]+)(\d*) ?\*")


def element_of(argument: Argument) -> tuple[str | None, bool]:
    """Its name, if it is known, and whether every fourth only fills up a vector of three."""
    declared = _DECLARED.fullmatch(argument.type or "")
    name = (argument.memory and argument.memory.element) or (declared and declared[1])
    return name if name in ELEMENTS else None, bool(declared and declared[2] == "3")
