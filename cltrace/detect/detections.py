"""What a detector has found since it was last asked."""

from dataclasses import dataclass, field

from cltrace.detect.facts import Death, Facts
from cltrace.detect.workload import Counts
from cltrace.hazards.base import HazardFacts
from cltrace.recording.calls import Call
from cltrace.recording.totals import Remainder


@dataclass
class Detections:
    changed: dict[str, Facts] = field(default_factory=dict)  # each time that its facts change
    calls: dict[str, list[Call]] = field(default_factory=dict)  # leading to each new incident
    withdrawn: list[str] = field(default_factory=list)  # reported earlier, and none after all
    hazards: list[HazardFacts] = field(default_factory=list)  # each time that their figures change
    sizes: Counts = field(default_factory=list)
    remainders: list[Remainder] = field(default_factory=list)  # already among `sizes`
    # By incident. They are failures of their size, unless the verdict finds the device at fault.
    refusals: dict[str, Counts] = field(default_factory=dict)
    # The incident that took the latest failure with each note. Repeats and echoes share notes.
    incident_by_note: dict[int, str] = field(default_factory=dict)
    # The failures among `sizes`, by incident; under None, those whose records were lost.
    sure_refusals: dict[str | None, Counts] = field(default_factory=dict)
    # An unknown ending of a process that was well: an incident only if the kernel log tells of it.
    unexplained: Death | None = None

    def withdraw(self, incident: str) -> None:
        self.changed.pop(incident, None)
        self.calls.pop(incident, None)
        self.withdrawn.append(incident)

    def report(self, facts: Facts, calls: list[Call] | None = None) -> None:
        self.changed[facts.id] = facts
        if calls is not None:
            self.calls[facts.id] = calls

    def add_sure_refusals(self, incident: str | None, counts: Counts) -> None:
        if counts:
            self.sizes += counts
            self.sure_refusals.setdefault(incident, []).extend(counts)
