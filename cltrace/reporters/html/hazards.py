"""Which of a report's hazards are whose, and which are drawn."""

from collections import defaultdict
from collections.abc import Iterable

from cltrace.diagnosis.hazards import Hazard, WatchdogOf, judge_hazards
from cltrace.hazards.base import HazardFacts
from cltrace.hazards.missing_dependency import MissingDependency

_RACES_DRAWN = 20


class ProcessHazards:
    def __init__(self, hazards: Iterable[HazardFacts], watchdog_of: WatchdogOf) -> None:
        self._watchdog_of = watchdog_of
        self._by_recording: dict[str, dict[str, HazardFacts]] = defaultdict(dict)
        for hazard in hazards:
            self._by_recording[hazard.recording][hazard.id] = hazard

    def verdicts(self, recording: str) -> list[Hazard]:
        return judge_hazards(self._by_recording[recording].values(), self._watchdog_of)

    def notable(self, recording: str) -> list[HazardFacts]:
        """One for each verdict above `possible`, the surest first."""
        own = self._by_recording[recording]
        return [own[each.id] for each in self.verdicts(recording) if each.is_above_possible]

    def races(self, recording: str) -> list[MissingDependency]:
        found = [each for each in self.notable(recording) if isinstance(each, MissingDependency)]
        return found[:_RACES_DRAWN]
