"""What the numbers in a checked kernel's report stand for."""

from dataclasses import dataclass, field
from typing import NamedTuple

READ, WRITE = "read", "write"


class Site(NamedTuple):
    file: int  # in the program's files
    line: int
    function: str
    access: str


class Function(NamedTuple):
    name: str
    file: int
    first_line: int
    last_line: int


class Memory(NamedTuple):
    """An argument, or a variable that the source declares."""

    space: str | None
    position: int | None = None
    variable: str | None = None
    element_bytes: int = 0  # 0 if it has no elements, 1 if accesses must tell their size


@dataclass(frozen=True)
class Twin:
    """A kernel with its checks. Its own arguments come before the original's.

    They are the report, and for each of `pointers` a ulong2: how far into its memory it points,
    and that memory's size.
    """

    source: str
    pointers: list[int]  # positions among the original's arguments
    sites: list[Site]
    memories: list[Memory]
    functions: list[Function]  # the kernel, and those that it calls
    follows_pointers: bool = False  # to memory that no argument names, which the report must list
    gaps: list[str] = field(default_factory=list)  # what it does not check, such as "images"
