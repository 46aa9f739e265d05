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

    @property
    def variant(self) -> str:
        return self.finding

    def words(self, watchdog_seconds: float | None) -> Words:
        evidence = [self.source_line, f"It was launched {at(self.calls[0].line)}."]
        again = f"To run it again: {self.replay_command}"
        return Words(f"{self.finding}.", list(filter(None, evidence)), [self.remedy, again])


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
