"""A read or a copy takes from a buffer that nothing has written."""

from dataclasses import dataclass

from cltrace.hazards.base import BufferHazard, Words
from cltrace.hazards.phrases import IF_MEANT, a_buffer, named


@dataclass(frozen=True, kw_only=True)
class UnwrittenBuffer(BufferHazard):
    cause = "unwritten_buffer"
    title = "Unwritten buffer"

    def words(self, watchdog_seconds: float | None) -> Words:
        return Words(
            f"{named(self.calls[0])} reads {a_buffer(self.made)}, that nothing has written.",
            ["It was made without host data, and was never written, mapped or given to a kernel."],
            [
                "Check that the kernel which should fill it is given this buffer, and runs.",
                IF_MEANT,
            ],
        )
