"""The facts, driver events and size counts gathered so far, for the diagnosis to draw on."""

from collections.abc import Callable, Container, Iterable, Mapping

from cltrace.capsule.saved import SavedLaunch
from cltrace.detect.detections import Detections
from cltrace.detect.facts import Death, Facts
from cltrace.detect.workload import Counts, SizeTable
from cltrace.diagnosis import sizes
from cltrace.diagnosis.case import Watchdog
from cltrace.diagnosis.diagnosis import Judgement, diagnose, watchdog_of
from cltrace.diagnosis.hazards import Hazard, judge_hazards
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.join import EventIndex
from cltrace.driverlog.event import DriverEvent
from cltrace.hazards.base import HazardFacts

_MAX_UNEXPLAINED = 1000


class Casebook:
    """Others read its tables, and change them only through its methods."""

    def __init__(self, watchdog_seconds: float | None = None) -> None:
        self.watchdog_seconds = watchdog_seconds
        self.log_given = False  # a saved kernel log is among the events' sources
        self.saved: list[SavedLaunch] = []
        self.table = SizeTable()
        self.learned_limits: dict[str, float] = {}
        self._facts: dict[str, Facts] = {}
        self._hazards: dict[str, HazardFacts] = {}
        self._events: dict[str, DriverEvent] = {}
        self._refusals: dict[str, Counts] = {}
        self._unexplained: list[Death] = []

    @property
    def facts(self) -> Mapping[str, Facts]:
        return self._facts

    @property
    def hazards(self) -> Mapping[str, HazardFacts]:
        return self._hazards

    @property
    def events(self) -> Mapping[str, DriverEvent]:
        return self._events

    @property
    def refusals(self) -> Mapping[str, Counts]:
        """By incident, until they are counted."""
        return self._refusals

    @property
    def gpu_events(self) -> list[DriverEvent]:
        return [event for event in self._events.values() if event.is_gpu]

    def add_facts(self, incidents: Iterable[Facts]) -> None:
        self._facts.update({facts.id: facts for facts in incidents})

    def add_hazards(self, hazards: Iterable[HazardFacts]) -> None:
        self._hazards.update({hazard.id: hazard for hazard in hazards})

    def add_events(self, events: Iterable[DriverEvent]) -> None:
        self._events.update({event.id: event for event in events})

    def add_refusals(self, by_incident: Mapping[str, Counts]) -> None:
        for key, counts in by_incident.items():
            self._refusals.setdefault(key, []).extend(counts)

    def absorb(self, found: Detections) -> None:
        for key in found.withdrawn:
            self.forget_incident(key)
        self.add_facts(found.changed.values())
        self.add_hazards(found.hazards)
        self.add_refusals(found.refusals)
        self.table.add(found.sizes)
        if found.unexplained:
            self._unexplained = [*self._unexplained[1 - _MAX_UNEXPLAINED :], found.unexplained]

    def forget_incident(self, key: str) -> None:
        self._facts.pop(key, None)
        self._refusals.pop(key, None)

    def keep_hazards(self, most: int) -> None:
        """Those that may be an incident's evidence go last."""
        troubled = {facts.recording for facts in self._facts.values()}

        def worth(hazard: HazardFacts) -> tuple[bool, bool, int]:
            return hazard.is_above_possible, hazard.recording in troubled, hazard.wall_ns

        for hazard in sorted(self._hazards.values(), key=worth)[:-most]:
            del self._hazards[hazard.id]

    def keep_events(self, most: int) -> None:
        """A host's crashes must not push its GPUs' events out."""
        if len(self._events) > most:
            for event in sorted(self._events.values(), key=lambda each: each.is_gpu)[:-most]:
                del self._events[event.id]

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
        diagnosis = diagnose(
            self._facts,
            self._hazards.values(),
            self._events.values(),
            self.table.passed,
            self.watchdog_seconds,
            self.log_given,
            only,
            self.saved,
        )
        self.learned_limits = diagnosis.learned_limits
        return diagnosis.judgements

    def incidents(self) -> list[Incident]:
        """Oldest first."""
        return [judgement.incident for judgement in self.judge()]

    def count_failures(self, judgement: Judgement, is_first_time: bool) -> Counts:
        """Add an incident's failures to the table, once its verdict stands. Returns them."""
        refusals = self._refusals.pop(judgement.incident.id, [])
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
        limit = self.watchdog_limit(hazard.device.label)
        return hazard.is_above_possible and hazard.words(limit) is not None

    def hazard_verdicts(self, only: Callable[[HazardFacts], bool] = bool) -> list[Hazard]:
        if self.hazards:
            self.judge(only=())
        oldest_first = sorted(filter(only, self.hazards.values()), key=lambda each: each.wall_ns)
        return judge_hazards(oldest_first, self.watchdog_limit)

    def sizes(self) -> list[sizes.KernelSizes]:
        self.judge(only=())
        return sizes.analyse(self.table.buckets, self.watchdog_limit)


def _explains(event: DriverEvent, death: Death) -> bool:
    return not event.is_gpu or not (death.is_idle or event.is_minor)
