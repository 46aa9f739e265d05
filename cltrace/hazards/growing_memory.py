"""Live device memory only ever rises."""

from dataclasses import dataclass

from cltrace.hazards.base import EvidenceFor, HazardFacts, Noted, Words
from cltrace.recording.model import Line
from cltrace.text import format_bytes, plural


@dataclass(frozen=True, kw_only=True)
class GrowingMemory(HazardFacts):
    cause = "growing_memory"
    title = "Growing memory"
    calls_needed = 0
    evidence_for = EvidenceFor.SHORTAGE_OF_MEMORY
    only_wastes = True

    live_bytes: int
    bytes_per_second: float
    holders: list[Line]  # the largest first

    @classmethod
    def from_recorder(cls, noted: Noted) -> HazardFacts:
        return cls(
            **vars(noted.common),
            live_bytes=noted.tally.amount,
            bytes_per_second=noted.tally.per_second,
            holders=noted.holders,
        )

    @property
    def other_lines(self) -> list[Line | None]:
        return [*self.holders[:4]]

    def words(self, watchdog_seconds: float | None) -> Words:
        summary = f"Live device memory grows by {format_bytes(self.bytes_per_second * 60)} a minute"
        room = (self.device.global_mem_bytes or 0) - self.live_bytes
        if room > 0 and self.bytes_per_second > 0:
            hours = room / self.bytes_per_second / 3600
            left = f"{hours:.3g} hours" if hours >= 2 else plural(round(hours * 60), "minute")
            summary += f", and at that rate the device is full in {left}"
        evidence = [f"{format_bytes(self.live_bytes)} are live, with no sign of levelling off."]
        evidence += [
            f"{format_bytes(line.bytes)} in {plural(line.count, 'buffer')} came from {line.where}."
            for line in self.holders[:4]
            if line.where
        ]
        advice = ["Look for a list or a cache that keeps those buffers."]
        return Words(f"{summary}.", evidence, advice)
