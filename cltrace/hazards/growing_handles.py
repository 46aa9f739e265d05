"""Events, queues, contexts, programs or kernels pile up."""

from dataclasses import dataclass

from cltrace.hazards.base import EvidenceFor, HazardFacts, Noted, Words
from cltrace.hazards.phrases import at
from cltrace.recording.model import Line
from cltrace.text import format_bytes

_TRANSFER_EVENTS = "transfer events"
_MAKE_ONCE = {
    "events": "Drop each event once it has been waited for, or keep only its times.",
    "queues": "Make one queue for each thread, and use it again.",
    "contexts": "Make one context and share it.",
    "programs": "Build each program once, and drop those that are no longer used.",
    "kernels": "Get each kernel once: every program.name makes a new one.",
}


@dataclass(frozen=True, kw_only=True)
class GrowingHandles(HazardFacts):
    cause = "growing_handles"
    title = "Growing handles"
    calls_needed = 0
    evidence_for = EvidenceFor.SHORTAGE_OF_MEMORY
    only_wastes = True

    objects: str  # a plural, such as "queues"
    alive: int | None  # not counted for the events of transfers
    pinned_bytes: int | None  # of host arrays, by the events of transfers
    objects_per_second: float
    holders: list[Line]  # the commonest first

    @classmethod
    def from_recorder(cls, noted: Noted) -> HazardFacts:
        pins = noted.entry.what == _TRANSFER_EVENTS
        return cls(
            **vars(noted.common),
            objects=noted.entry.what,
            alive=None if pins else noted.tally.amount,
            pinned_bytes=noted.tally.amount if pins else None,
            objects_per_second=noted.tally.per_second,
            holders=noted.holders,
        )

    @property
    def variant(self) -> str:
        return self.objects

    @property
    def other_lines(self) -> list[Line | None]:
        return [*self.holders[:4]]

    def words(self, watchdog_seconds: float | None) -> Words:
        place = at(next(iter(self.holders), None))
        rate = f"{self.objects_per_second * 60:,.0f} a minute"
        if self.pinned_bytes is not None:
            pinned = format_bytes(self.pinned_bytes)
            return Words(
                f"Kept events of transfers {place} pin {pinned} on the host.",
                [f"pyopencl keeps a transfer's array as long as its event. They came at {rate}."],
                ["Drop each transfer's event, or call its wait(), once the transfer is done."],
            )
        return Words(
            f"{self.objects.capitalize()} made {place} pile up, at {rate}.",
            [f"{self.alive or 0:,} are alive, and their number has only risen for minutes."],
            [_MAKE_ONCE.get(self.objects, "Release them.")],
        )
