"""Two commands use the same memory, one of them writes, and nothing orders them.

It is only possible where the two may keep to different parts: a kernel against a transfer of a part
of its argument, launches whose integer arguments may be offsets, a global offset, a rectangle, an
image's region, or shared virtual memory.
"""

from dataclasses import dataclass

from cltrace.hazards.base import BufferHazard, HazardCall, Words
from cltrace.hazards.phrases import IF_MEANT, a_buffer, argument, named


@dataclass(frozen=True, kw_only=True)
class MissingDependency(BufferHazard):
    cause = "missing_dependency"
    title = "Missing dependency"
    calls_needed = 2

    def words(self, watchdog_seconds: float | None) -> Words:
        first, second = self.calls[:2]
        evidence = [f"Both use {a_buffer(self.made)}.", _use(first), _use(second)]
        if first.queue == second.queue:
            evidence.append("That queue is out of order.")
        if not self.is_above_possible:
            evidence.append("It is not known that one writes a part that the other touches.")
        return Words(
            f"Nothing makes {named(second)} wait for {named(first)}, which uses the same memory.",
            evidence,
            [
                f"Keep the event of {named(first)}, and pass wait_for=[event] to {named(second)}.",
                IF_MEANT,
            ],
        )


def _use(call: HazardCall) -> str:
    verb = "reads" if not call.writes else "may write" if call.kernel else "writes"
    how = f" as {argument(call)}" if call.kernel else ""
    return f"On queue {call.queue}, {named(call)} {verb} it{how}."
