"""The same source is built again and again with the same options."""

from dataclasses import dataclass

from cltrace.hazards.base import EvidenceFor, HazardFacts, Noted, Words
from cltrace.hazards.phrases import IF_MEANT, at
from cltrace.text import format_seconds


@dataclass(frozen=True, kw_only=True)
class RepeatedBuild(HazardFacts):
    cause = "repeated_build"
    title = "Repeated build"
    evidence_for = EvidenceFor.NOTHING
    only_wastes = True

    build_seconds: float  # of all its cases
    process_seconds: float
    has_includes: bool = False

    @classmethod
    def from_recorder(cls, noted: Noted) -> HazardFacts:
        return cls(
            **vars(noted.common),
            build_seconds=noted.tally.amount / 1e9,
            process_seconds=noted.process_seconds,
            has_includes=noted.entry.what == "includes",
        )

    def words(self, watchdog_seconds: float | None) -> Words:
        line = self.calls[0].line
        share = min(1.0, self.build_seconds / self.process_seconds) if self.process_seconds else 0
        evidence = [f"The builds took {format_seconds(self.build_seconds)} in all."]
        if self.has_includes:
            evidence.append("The source includes other files, which may have changed meanwhile.")
        elif not self.is_above_possible:
            evidence.append("Each build was for a new context.")
        advice = ["Build the program once, outside the loop, and keep it."]
        if line.user_site not in (None, line.site):
            advice.append(
                "If the library builds at each call, call it less often, or tell its makers."
            )
        return Words(
            f"The same source and options were built {self.count:,} times {at(line)}"
            f", which took {share:.0%} of the run.",
            evidence,
            [*advice, IF_MEANT],
        )
