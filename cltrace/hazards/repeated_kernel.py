"""A line makes the same kernel object again and again, and that takes a part of the run."""

from dataclasses import dataclass

from cltrace.hazards.base import EvidenceFor, HazardFacts, Noted, Words
from cltrace.hazards.phrases import IF_MEANT, at
from cltrace.text import format_seconds

_LEAST_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class RepeatedKernel(HazardFacts):
    cause = "repeated_kernel"
    title = "Repeated kernel"
    evidence_for = EvidenceFor.NOTHING
    only_wastes = True

    making_seconds: float  # of all its cases
    process_seconds: float

    @classmethod
    def from_recorder(cls, noted: Noted) -> HazardFacts:
        return cls(
            **vars(noted.common),
            making_seconds=noted.tally.amount / 1e9,
            process_seconds=noted.process_seconds,
        )

    def words(self, watchdog_seconds: float | None) -> Words | None:
        share = min(1.0, self.making_seconds / self.process_seconds) if self.process_seconds else 0
        if share < _LEAST_SHARE:
            return None
        call = self.calls[0]
        what = f"Kernel {call.kernel} was" if call.kernel else "All kernels of a program were"
        advice = [
            "Make the kernel once, outside the loop, and keep it. In pyopencl, each "
            "program.NAME makes a new one."
        ]
        if call.line.user_site not in (None, call.line.site):
            advice.append("If the library makes it at each call, tell its makers.")
        return Words(
            f"{what} made anew {self.count:,} times {at(call.line)}, which took at least "
            f"{share:.0%} of the run.",
            [f"Making the kernel objects took at least {format_seconds(self.making_seconds)}."],
            [*advice, IF_MEANT],
        )
