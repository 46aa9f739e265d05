"""What the recorder says of a hazard: its first case in the dictionary, and its figures so far."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cltrace.recording.source import Stray


@dataclass(frozen=True)
class LineEntry:
    site: int = 0
    user_site: int = 0
    count: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class CallEntry(LineEntry):
    call: int = 0
    api: int = 0
    kernel: int = 0
    queue: int = 0
    position: int = 0
    writes: bool = False
    time_ns: int = 0


@dataclass(frozen=True)
class HazardEntry:
    cause: str
    confidence: str
    device: int
    time_ns: int
    calls: list[CallEntry] = field(default_factory=list)
    buffer: int = 0
    made: LineEntry | None = None
    set: LineEntry | None = None
    released: LineEntry | None = None
    what: str = ""
    argument: str = ""
    type: str = ""
    job: int = 0
    item: str | None = None
    allocations: list[LineEntry] = field(default_factory=list)
    stray: Stray | None = None


class HazardTally(NamedTuple):
    times: int
    last_ns: int
    amount: int
    per_second: float
