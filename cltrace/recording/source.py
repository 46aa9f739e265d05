"""Places in a kernel's source."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class SourcePlace:
    """A line of kernel source as a person finds it: after any #line, and with its function."""

    line: int
    file: str | None = None  # None for the program's own text
    function: str | None = None

    def __str__(self) -> str:
        file = f" of {self.file}" if self.file else ""
        return f"line {self.line}{file}" + (f", in {self.function}" if self.function else "")


@dataclass(frozen=True)
class Stray:
    """The furthest access of one mistake, as a checked kernel has noted it."""

    file: int  # these two are as the source was saved, whatever any #line says
    line: int
    place: SourcePlace
    access: str
    offset: int  # from the start of the memory that the pointer came from
    size: int
    memory_bytes: int
    work_item: list[int]
    is_misaligned: bool = False
    space: str | None = None  # None if the pointer's origin is unknown; or "null", or "svm"
    position: int | None = None  # of the argument, or else
    variable: str | None = None  # the name that the source declares
    element_bytes: int = 0  # 0 if it has no elements, 1 if the access must tell their size


@dataclass
class Source:
    """Where in a kernel's source it went wrong, as far as that is known."""

    kernel: str
    argument: str | None = None
    line: int | None = None
    text: str | None = None
    file: str | None = None  # a header; None for the program's own text
    work_item: list[int] | None = None
    excerpt: list[str] = field(default_factory=list)
    excerpt_line: int | None = None  # the number of its first
    function: str | None = None
