"""What every kind of hazard has, and what each must say for itself."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, NamedTuple

from cltrace.confidence import SUREST_FIRST, Rated
from cltrace.recording.hazard_entries import HazardEntry, HazardTally, LineEntry
from cltrace.recording.model import Device, Identity, Line, Names
from cltrace.recording.source import Source


@dataclass(frozen=True)
class HazardCall:
    id: int
    api: str
    kernel: str | None
    line: Line
    queue: int
    position: int  # of the buffer among a kernel's arguments
    writes: bool
    time_ns: int


class Words(NamedTuple):
    summary: str
    evidence: list[str]
    advice: list[str]


class EvidenceFor(Enum):
    """Which later incidents of its process mention a hazard."""

    SAME_BUFFER_OR_LINE = auto()
    SHORTAGE_OF_MEMORY = auto()
    ANY_CRASH = auto()  # or a failure of the call itself, even if the hazard is only possible
    NOTHING = auto()


@dataclass(frozen=True, kw_only=True)
class HazardFacts(Rated):
    """A mistake that has brought no error: its first case in one process, and how often it came.

    Each kind is a subclass, with its own fields and rules. The fields are stored, so one that is
    added later needs a default.
    """

    cause: ClassVar[str]
    title: ClassVar[str]
    calls_needed: ClassVar[int] = 1
    evidence_for: ClassVar[EvidenceFor] = EvidenceFor.SAME_BUFFER_OR_LINE
    only_wastes: ClassVar[bool] = False  # time or memory; the results are right

    id: str
    recording: str
    process: Identity
    device: Device
    confidence: str
    count: int
    time_ns: int
    wall_ns: int
    last_ns: int
    calls: list[HazardCall]  # the earlier first
    job: str | None = None
    item: str | None = None
    source: Source | None = None  # if it is within a kernel

    @classmethod
    def from_recorder(cls, noted: "Noted") -> "HazardFacts":
        """A kind with fields of its own takes them from the recorder's entry here."""
        return cls(**vars(noted.common))

    def words(self, watchdog_seconds: float | None) -> Words | None:
        """None if it is no hazard after all."""
        raise NotImplementedError

    @property
    def last_wall_ns(self) -> int:
        return self.wall_ns + self.last_ns - self.time_ns

    @property
    def is_complete(self) -> bool:
        return self.confidence in SUREST_FIRST and len(self.calls) >= self.calls_needed

    @property
    def variant(self) -> str:
        """Cases with the same cause, kernels and lines are one hazard, unless this differs."""
        return ""

    @property
    def other_lines(self) -> list[Line | None]:
        """Those that it is about, besides its calls' own."""
        return []

    def is_about_buffer(self, number: int | None) -> bool:
        return False

    @property
    def kernels(self) -> list[str]:
        return list(dict.fromkeys(call.kernel for call in self.calls if call.kernel))


@dataclass(frozen=True, kw_only=True)
class BufferHazard(HazardFacts):
    buffer: int | None
    made: Line | None

    @classmethod
    def from_recorder(cls, noted: "Noted") -> HazardFacts:
        return cls(**vars(noted.common), buffer=noted.buffer, made=noted.line(noted.entry.made))

    @property
    def other_lines(self) -> list[Line | None]:
        return [self.made]

    def is_about_buffer(self, number: int | None) -> bool:
        return number is not None and number == self.buffer


@dataclass(frozen=True)
class Noted:
    """An entry of the recorder's table, in which the cause gives each figure its meaning."""

    common: HazardFacts
    entry: HazardEntry
    tally: HazardTally
    names: Names
    process_seconds: float  # since its first call

    @property
    def buffer(self) -> int | None:
        return self.entry.buffer or None

    @property
    def holders(self) -> list[Line]:
        return [line_of(self.names, each) for each in self.entry.allocations]

    def line(self, entry: LineEntry | None) -> Line | None:
        return line_of(self.names, entry) if entry else None


def line_of(names: Names, entry: LineEntry) -> Line:
    return Line(names.site(entry.site), names.site(entry.user_site), entry.count, entry.bytes)
