"""Counts each case of a hazard once, stores hazards, and keeps some at hand as evidence."""

from itertools import islice

from cltrace.diagnosis.hazards import judge_hazards
from cltrace.hazards.base import HazardFacts
from cltrace.store.store import Store
from cltrace_exporter.ledger import HAZARDS_IN_MEMORY, Ledger
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.series import SeriesSet
from cltrace_exporter.parts.base import REST_SECONDS, Part
from cltrace_exporter.process import Progress


class Hazards(Part):
    """What has been counted is in the process's `Progress`, which outlives a pruned hazard."""

    def __init__(self, ledger: Ledger, series: SeriesSet) -> None:
        self._ledger = ledger
        self._casebook = ledger.casebook
        self._series = series
        self._unsaved: dict[str, HazardFacts] = {}

    def take(self, hazards: list[HazardFacts], progress: Progress) -> None:
        """They are all of the process that `progress` is about."""
        held = self._casebook.hazards
        if any(hazard.id not in held for hazard in hazards):
            self._ledger.rejudge_process(hazards[0].recording)
        self._casebook.add_hazards(hazards)
        for hazard in hazards:
            self._unsaved[hazard.id] = hazard
            self._count(hazard, progress.hazards)
        if progress.done:
            progress.hazards.clear()
        if len(self._unsaved) > HAZARDS_IN_MEMORY:
            self._ledger.has_news = True

    def _count(self, hazard: HazardFacts, counted: dict[str, int]) -> None:
        before = counted.get(hazard.id, 0)
        if hazard.count <= before or not self._casebook.is_notable(hazard):
            return
        if self._ledger.ignored.has_hazard(hazard.cause, hazard.kernels):
            return
        counted[hazard.id], app = hazard.count, hazard.process.app
        labels = (app, hazard.device.label, hazard.cause)
        self._series.add(metric.HAZARDS, labels, hazard.count - before)
        self._ledger.recent.note_hazard(hazard, hazard.count - before)
        if not before:
            for verdict in judge_hazards([hazard], self._casebook.watchdog_limit):
                self._ledger.announcer.hazard(hazard, verdict)

    def poll(self, now_ns: int) -> float:
        if len(self._casebook.hazards) > HAZARDS_IN_MEMORY:
            self._casebook.keep_hazards(HAZARDS_IN_MEMORY * 9 // 10)
        return REST_SECONDS

    def save(self, store: Store, everything: bool) -> None:
        hazards = {**self._casebook.hazards, **self._unsaved} if everything else self._unsaved
        store.put_hazards(hazards.values(), self._casebook.is_notable)

    def mark_saved(self) -> None:
        self._unsaved.clear()

    def clean_up(self) -> None:
        """So many wait only while the store cannot be written."""
        for key in list(islice(self._unsaved, 2 * HAZARDS_IN_MEMORY, None)):
            del self._unsaved[key]
