"""The records of a file of summaries, version 1, which native/debug/summary_records.c writes.

Each process has a file `summaries/RUN/TIME-PID.summary` beside the capsules, and `command.json`
there is the run's command. Numbers are little-endian, records name earlier ones by their offsets,
and a reader skips the kinds that it does not know. A SOURCE and a KERNEL are JSON.

A SUMMARY has the count and type of a buffer's values, what wrote them last, a checksum, and the
counts of NaN and Inf. Each of its blocks has the sum of magnitudes, a sum with a weight for each
index, the least and the greatest. `below` has those two sums and the largest magnitude for only the
values below each of `LIMITS` in magnitude. `written_only` may name a second summary, which leaves
out what nothing has written.
"""

import struct
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cltrace.capsule.model import Placed
from cltrace.capsule.numbers import ELEMENTS
from cltrace.recording.model import Device

MAGIC = b"CLSUMMAR"
VERSION = 1
SUFFIX = ".summary"
FILE_HEAD = struct.Struct("<8sQ")
RECORD_HEAD = struct.Struct("<II")  # its whole size, and its kind
BLOCKS = 16
LIMITS = 2.0**13, 2.0**30  # just under markers such as -9999 and 65535, and 2**31 and 1e30
FIRST_FLOAT = list(ELEMENTS).index("half")
IS_KNOWN, IS_PADDED, HIDES_UNWRITTEN = 1, 2, 4


class Kind(IntEnum):
    SOURCE = 1
    KERNEL = 2
    SUMMARY = 3
    LAUNCH = 4
    CUT = 5  # later launches were not stored


class Origin(IntEnum):
    NOTHING = 0
    UNSEEN = 1
    UPLOAD = 2
    FILL = 3
    COPY = 4
    LAUNCH = 5


# With the record's head. JSON follows, unless a launch wrote it.
SUMMARY = np.dtype(
    [
        *((name, "<u4") for name in ("size", "kind")),
        *((name, "<u8") for name in ("count", "block_length", "written_only", "kernel", "number")),
        *((name, "<u2") for name in ("element", "flags", "origin", "unused")),
        *((name, "<u8") for name in ("checksum", "nans", "infinities")),
        ("blocks", "<f8", (BLOCKS, 4)),
        ("below", "<f4", (BLOCKS, len(LIMITS), 3)),
    ]
)
MAGNITUDES, MIXED, LEAST, GREATEST = range(4)
Summaries = NDArray[Any]

# After the record's head: the time, and hashes of the kernel's name, the item, the inputs, the
# lineage, the outputs, and the outputs without what nothing has written.
LAUNCH_KEYS = struct.Struct("<7q")
# Then the offset of its kernel, its number for that name, and how many arguments it has. Each of
# those has the offsets of its summaries before and after the launch, and JSON follows.
LAUNCH_COUNTS = struct.Struct("<3Q")
LAUNCH_COUNTS_AT = RECORD_HEAD.size + LAUNCH_KEYS.size
LAUNCH_SUMMARIES_AT = LAUNCH_COUNTS_AT + LAUNCH_COUNTS.size


@dataclass(frozen=True)
class Source:
    options: str
    files: list[tuple[str, str]]  # the name and the text; the program's own is first, with no name


@dataclass(frozen=True)
class Parameter:
    name: str = ""  # this and the type are empty for a program without source
    type: str = ""
    is_const: bool = False


@dataclass(frozen=True)
class Kernel(Placed):
    """As it is launched from one line, on one device."""

    name: str
    source: int  # its offset, or 0
    parameters: list[Parameter]
    device: Device = field(default_factory=Device)


@dataclass(frozen=True)
class Settings:
    global_size: list[int] = field(default_factory=list)
    local_size: list[int] | None = None
    global_offset: list[int] | None = None
    item: str | None = None


@dataclass(frozen=True)
class Launch:
    address: int
    kernel: Kernel
    number: int  # among its process's launches by that name, from 1
    settings: Settings
    values: list[object]  # a scalar's bytes in hexadecimal, local memory's size, or None
    before: list[int]  # the address of each argument's summary, or 0
    after: list[int]

    def name_of(self, position: int) -> str:
        return self.kernel.parameters[position].name or str(position)
