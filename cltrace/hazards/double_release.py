"""A buffer's handle is released again, after its last reference has gone."""

from dataclasses import dataclass

from cltrace.hazards.base import BufferHazard, EvidenceFor, HazardFacts, Noted, Words
from cltrace.hazards.phrases import a_buffer, at
from cltrace.recording.model import Line


@dataclass(frozen=True, kw_only=True)
class DoubleRelease(BufferHazard):
    """Only possible, since the handle may be that of a newer buffer which was made unseen."""

    cause = "double_release"
    title = "Double release"
    evidence_for = EvidenceFor.ANY_CRASH

    released: Line | None

    @classmethod
    def from_recorder(cls, noted: Noted) -> HazardFacts:
        return cls(
            **vars(noted.common),
            buffer=noted.buffer,
            made=noted.line(noted.entry.made),
            released=noted.line(noted.entry.released),
        )

    @property
    def other_lines(self) -> list[Line | None]:
        return [self.made, self.released]

    def words(self, watchdog_seconds: float | None) -> Words:
        return Words(
            f"A buffer was released a second time {at(self.calls[0].line)}.",
            [
                f"It was {a_buffer(self.made)}.",
                f"Its last reference had been released {at(self.released)}.",
            ],
            [
                "Give each owner a reference of its own: pass retain=True to from_int_ptr, or "
                "call clRetainMemObject. Or let only one of them release it."
            ],
        )
