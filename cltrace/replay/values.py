"""The outputs that a replay's child has saved in a folder, as numbers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cltrace.capsule.model import Launch
from cltrace.capsule.numbers import ELEMENTS, element_of
from cltrace.replay.memory import Allocation, blocks_of

_AT_ONCE = 2**20  # values
_READ_ONLY = 4  # OpenCL's flag


def is_output(launch: Launch, position: int) -> bool:
    argument = launch.arguments[position]
    return bool(argument.memory and not argument.is_const and argument.memory.flags != _READ_ONLY)


def file_of(folder: Path, block: Allocation) -> Path:
    return folder / f"output-{block.parts[0].position}"


def values_of(launch: Launch, folder: Path, position: int) -> Iterator[NDArray[Any]]:
    """A piece at a time. Those of an unknown type are bytes."""
    name, is_padded = element_of(launch.arguments[position])
    kind = np.dtype(ELEMENTS[name or "uchar"])
    block, part = next((b, p) for b in blocks_of(launch) for p in b.parts if p.position == position)
    count = part.size // kind.itemsize
    for done in range(0, count, _AT_ONCE):
        offset, size = part.start + done * kind.itemsize, min(_AT_ONCE, count - done)
        values = np.fromfile(file_of(folder, block), kind, size, offset=offset)
        yield values[np.arange(len(values)) % 4 != 3] if is_padded else values
