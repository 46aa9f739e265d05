"""The host changes an array while a non-blocking write may still be reading it."""

from dataclasses import dataclass

from cltrace.hazards.base import HazardFacts, Words
from cltrace.hazards.phrases import named


@dataclass(frozen=True, kw_only=True)
class HostArrayChanged(HazardFacts):
    cause = "host_array_changed"
    title = "Host array changed"

    def words(self, watchdog_seconds: float | None) -> Words:
        write, *ends = self.calls
        end = named(ends[0]) if ends else "a query of an event"
        return Words(
            f"The host array of the non-blocking {named(write)} changed before that write was "
            "known to have ended.",
            [f"The device may get either contents. The program learned of the end by {end}."],
            ["Wait for the write's event before you change the array, or make the write blocking."],
        )
