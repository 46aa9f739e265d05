"""A kernel is launched with an argument whose last reference has been released."""

from dataclasses import dataclass

from cltrace.hazards.base import BufferHazard, HazardFacts, Noted, Words
from cltrace.hazards.phrases import a_buffer, argument, at, named
from cltrace.recording.model import Line


@dataclass(frozen=True, kw_only=True)
class ReleasedBuffer(BufferHazard):
    cause = "released_buffer"
    title = "Released buffer"

    set: Line | None
    released: Line | None

    @classmethod
    def from_recorder(cls, noted: Noted) -> HazardFacts:
        return cls(
            **vars(noted.common),
            buffer=noted.buffer,
            made=noted.line(noted.entry.made),
            set=noted.line(noted.entry.set),
            released=noted.line(noted.entry.released),
        )

    @property
    def other_lines(self) -> list[Line | None]:
        return [self.made, self.set, self.released]

    def words(self, watchdog_seconds: float | None) -> Words:
        launch = self.calls[0]
        return Words(
            f"{argument(launch).capitalize()} of {named(launch)} had been released.",
            [
                f"It was {a_buffer(self.made)}.",
                f"It was set {at(self.set)}, and released {at(self.released)}.",
            ],
            ["Keep a reference to the buffer until the launch: setting an argument keeps none."],
        )
