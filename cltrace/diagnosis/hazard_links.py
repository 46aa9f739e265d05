"""Which hazards bear on an incident: earlier ones of its process, as each kind's rule says."""

from collections import defaultdict
from collections.abc import Iterable

from cltrace.detect.facts import Death, Facts
from cltrace.hazards.base import EvidenceFor, HazardFacts

# A process's last sign of life can be a heartbeat older than its last hazard.
_SLACK_NS = 200_000_000


class HazardIndex:
    def __init__(self, hazards: Iterable[HazardFacts]) -> None:
        self._by_recording: dict[str, list[HazardFacts]] = defaultdict(list)
        for hazard in hazards:
            counts = hazard.is_above_possible or hazard.evidence_for is EvidenceFor.ANY_CRASH
            if counts and hazard.evidence_for is not EvidenceFor.NOTHING:
                self._by_recording[hazard.recording].append(hazard)

    def before(self, facts: Facts) -> list[HazardFacts]:
        own = self._by_recording.get(facts.recording)
        if not own:
            return []
        calls = facts.calls_named
        lines = {call.where for call in calls} - {None}
        buffers = {use.buffer for call in calls for use in call.buffers}
        is_crash = isinstance(facts, Death) and facts.is_crash
        return [
            hazard
            for hazard in own
            if hazard.time_ns <= facts.last_ns + _SLACK_NS
            and (
                hazard.evidence_for is EvidenceFor.SHORTAGE_OF_MEMORY  # the cause will decide
                or (hazard.evidence_for is EvidenceFor.ANY_CRASH and is_crash)
                or any(map(hazard.is_about_buffer, buffers))
                or any(call.line.where in lines for call in hazard.calls)
            )
        ]
