"""A NumPy array or scalar has another type than the kernel declares.

It is only possible for bytes, for floats or packed numbers that are taken as integer bits, and for
a buffer that another kernel took as its own type, since programs do all of those on purpose.
"""

from dataclasses import dataclass

from cltrace.hazards.base import BufferHazard, HazardFacts, Noted, Words
from cltrace.hazards.phrases import IF_MEANT, a_buffer, named


@dataclass(frozen=True, kw_only=True)
class ArgumentType(BufferHazard):
    cause = "argument_type"
    title = "Argument type"

    name: str  # of the argument, in the kernel's source
    declared_type: str
    numpy_type: str

    @classmethod
    def from_recorder(cls, noted: Noted) -> HazardFacts:
        return cls(
            **vars(noted.common),
            buffer=noted.buffer,
            made=noted.line(noted.entry.made),
            name=noted.entry.argument,
            declared_type=noted.entry.type,
            numpy_type=noted.entry.what,
        )

    @property
    def variant(self) -> str:
        return self.numpy_type

    def words(self, watchdog_seconds: float | None) -> Words:
        given = f"an array of {self.numpy_type}" if self.made else f"np.{self.numpy_type}"
        return Words(
            f"Argument `{self.name}` of {named(self.calls[0])} has the type "
            f"{self.declared_type}, and is given {given}.",
            [f"It is {a_buffer(self.made)}." if self.made else "Its bits are taken as they are."],
            ["Convert it to the type that the kernel declares, or change the kernel.", IF_MEANT],
        )
