"""How sure a verdict is. The words are public, as JSON."""

CONFIRMED = "confirmed"
LIKELY = "likely"
POSSIBLE = "possible"
SUREST_FIRST = (CONFIRMED, LIKELY, POSSIBLE)


class Rated:
    confidence: str

    @property
    def is_above_possible(self) -> bool:
        """Only such a hazard is shown unasked, trips a gate or alerts."""
        return self.confidence != POSSIBLE
