"""A kernel reported success just at the watchdog's limit."""

from dataclasses import dataclass

from cltrace.hazards.base import HazardFacts, Noted, Words
from cltrace.hazards.phrases import named
from cltrace.text import format_seconds

# Polling and the watchdog's own timer are each a little off.
_AT_THE_LIMIT = (0.93, 1.15)


@dataclass(frozen=True, kw_only=True)
class CutShort(HazardFacts):
    """The recorder notes every long launch, since only a reader knows the limit."""

    cause = "cut_short"
    title = "Cut short"

    run_seconds: float

    @classmethod
    def from_recorder(cls, noted: Noted) -> HazardFacts:
        return cls(**vars(noted.common), run_seconds=noted.tally.amount / 1e9)

    def words(self, watchdog_seconds: float | None) -> Words | None:
        least, most = _AT_THE_LIMIT
        if not watchdog_seconds or not least <= self.run_seconds / watchdog_seconds <= most:
            return None
        ran, limit = map(format_seconds, (self.run_seconds, watchdog_seconds))
        return Words(
            f"The output of {named(self.calls[0])} may be partial: it ended at the watchdog's "
            "limit, and reported success.",
            [f"It ran for {ran}, and the limit is {limit}."],
            ["Check its output, and split its work over several shorter launches."],
        )
