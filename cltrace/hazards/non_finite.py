"""The launch in which NaN or Inf first appears."""

from dataclasses import dataclass, field

from cltrace.hazards.base import Words
from cltrace.hazards.found_by_replay import FoundByReplay
from cltrace.hazards.phrases import IF_MEANT, at


@dataclass(frozen=True, kw_only=True)
class NonFiniteValues(FoundByReplay):
    cause = "non_finite"
    title = "NaN or Inf"

    remarks: list[str] = field(default_factory=list)

    @property
    def variant(self) -> str:
        return f"{self.calls[0].position} {self.source_line}"  # their count differs in each worker

    def words(self, watchdog_seconds: float | None) -> Words:
        evidence = [f"It was launched {at(self.calls[0].line)}.", *self.remarks]
        if self.source and self.source.work_item:
            work_item = ", ".join(map(str, self.source.work_item))
            evidence[:0] = [self.source_line, f"work-item ({work_item})"]
        item = f" (item {self.item})" if self.item else ""
        advice = [self.advice, f"To run it again: {self.replay_command}", IF_MEANT]
        return Words(f"{self.finding}{item}.", evidence, advice)
