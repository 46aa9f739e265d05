"""The mistakes within a kernel that only its replay on Oclgrind shows."""

from dataclasses import dataclass
from typing import ClassVar

from cltrace.hazards.base import HazardFacts, Words
from cltrace.hazards.phrases import at


@dataclass(frozen=True, kw_only=True)
class FoundByReplay(HazardFacts):
    remedy: ClassVar[str]

    finding: str  # a sentence, with no full stop
    source_line: str
    replay_command: str
    other_source_line: str = ""
    advice: str = ""  # that fits better than the remedy

    @property
    def variant(self) -> str:
        return f"{self.finding} {self.source_line}"

    def words(self, watchdog_seconds: float | None) -> Words:
        lines = filter(None, (self.source_line, self.other_source_line))
        evidence = [*lines, f"It was launched {at(self.calls[0].line)}."]
        again = f"To run it again: {self.replay_command}"
        return Words(f"{self.finding}.", evidence, [self.advice or self.remedy, again])


@dataclass(frozen=True, kw_only=True)
class BarrierDivergence(FoundByReplay):
    cause = "barrier_divergence"
    title = "Uneven barrier"
    remedy = (
        "Every work-item of a group must reach each barrier, as often as the others, or a GPU can "
        "hang. Give the loop the same count in all of them, and return early only after the last."
    )


@dataclass(frozen=True, kw_only=True)
class DataRace(FoundByReplay):
    cause = "data_race"
    title = "Data race"
    remedy = "Put a barrier between the two accesses, or use atomics across work-groups."


@dataclass(frozen=True, kw_only=True)
class UninitialisedValue(FoundByReplay):
    cause = "uninitialised_value"
    title = "Uninitialised value"
    remedy = "Give the variable or the local memory a value on every path that leads there."
