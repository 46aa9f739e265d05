"""The facts, driver events and size counts gathered so far, for the diagnosis to draw on."""

from collections.abc import Callable, Container, Iterable

from cltrace.capsule.saved import SavedLaunch
from cltrace.detect.detections import Detections
from cltrace.detect.facts import Death, Facts, HazardFacts
from cltrace.detect.workload import Counts, SizeTable
from cltrace.diagnosis import sizes
from cltrace.diagnosis.case import Watchdog
from cltrace.diagnosis.diagnosis import Judgement, diagnose, watchdog_of
from cltrace.diagnosis.hazards import Hazard, judge_hazards, words_for
from cltrace.diagnosis.incident import POSSIBLE, Incident
from cltrace.diagnosis.join import EventIndex
from cltrace.driverlog.event import DriverEvent

_MAX_UNEXPLAINED = 1000


class Casebook:
    def __init__(self, watchdog_seconds: float | None = None) -> None:
        self.watchdog_seconds = watchdog_seconds
        self.log_given = False  # a saved kernel log is among the events' sources
        self.facts: dict[str, Facts] = {}
        self.hazards: dict[str, HazardFacts] = {}
        self.events: dict[str, DriverEvent] = {}
        self.saved: list[SavedLaunch] = []
        self.table = SizeTable()
        self.refusals: dict[str, Counts] = {}  # by incident, until they are counted
        self._unexplained: list[Death] = []
        self.learned_limits: dict[str, float] = {}

    @property
    def gpu_events(self) -> list[DriverEvent]:
        return [event for event in self.events.values() if event.is_gpu]

    def add_events(self, events: Iterable[DriverEvent]) -> None:
        self.events.update({event.id: event for event in events})

    def absorb(self, found: Detections) -> None:
        self.facts.update(found.changed)
        self.hazards.update({hazard.id: hazard for hazard in found.hazards})
        self.table.add(found.sizes)
        for key, counts in found.refusals.items():
            self.refusals.setdefault(key, []).extend(counts)
        if found.unexplained:
            self._unexplained = [*self._unexplained[1 - _MAX_UNEXPLAINED :], found.unexplained]

    def explained_endings(self, only_newest: bool = False) -> Detections:
        """The processes that ended in an unknown way, and of which the kernel log now tells."""
        found = Detections()
        if self.events and self._unexplained:
            index = EventIndex(self.events.values())
            for death in self._unexplained[-1:] if only_newest else self._unexplained:
                if any(_explains(each.event, death) for each in index.join(death)):
                    calls = {call.id: call for call in death.calls_named}
                    found.report(death, [calls[number] for number in sorted(calls)])
            self._unexplained = [each for each in self._unexplained if each.id not in found.changed]
        return found

    def judge(self, only: Container[str] | None = None) -> list[Judgement]:
        given = (self.facts, self.hazards.values(), self.events.values(), self.table.passed)
        diagnosis = diagnose(*given, self.watchdog_seconds, self.log_given, only, self.saved)
        self.learned_limits = diagnosis.learned_limits
        return diagnosis.judgements

    def incidents(self) -> list[Incident]:
        """Oldest first."""
        return [judgement.incident for judgement in self.judge()]

    def count_failures(self, judgement: Judgement, is_first_time: bool) -> Counts:
        """Add an incident's failures to the table, once its verdict stands. Returns them."""
        refusals = self.refusals.pop(judgement.incident.id, [])
        counts = [] if judgement.clears_refusals else refusals
        counts += judgement.failures if is_first_time else []
        self.table.add(counts)
        return counts

    def watchdog(self, device: str) -> Watchdog | None:
        """What was learned is as of the last `judge()`."""
        return watchdog_of(device, self.watchdog_seconds, self.learned_limits)

    def watchdog_limit(self, device: str) -> float | None:
        watchdog = self.watchdog(device)
        return watchdog.seconds if watchdog else None

    def is_notable(self, hazard: HazardFacts) -> bool:
        """Whether it is a hazard above `possible`, by the limits known at the last `judge()`."""
        return hazard.confidence != POSSIBLE and words_for(hazard, self.watchdog_limit) is not None

    def hazard_verdicts(self, only: Callable[[HazardFacts], bool] = bool) -> list[Hazard]:
        if self.hazards:
            self.judge(only=())
        oldest_first = sorted(filter(only, self.hazards.values()), key=lambda each: each.wall_ns)
        return judge_hazards(oldest_first, self.watchdog_limit)

    def sizes(self) -> list[sizes.KernelSizes]:
        self.judge(only=())
        return sizes.analyse(self.table.cells, self.watchdog_limit)


def _explains(event: DriverEvent, death: Death) -> bool:
    return not event.is_gpu or not (death.is_idle or event.is_minor)
