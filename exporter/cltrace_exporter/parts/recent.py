"""Publishes what the alerts read, and keeps it across restarts."""

from cltrace.detect.workload import Counts
from cltrace.driverlog.event import DriverEvent
from cltrace.hazards.base import HazardFacts
from cltrace.health.marks import UNUSABLE
from cltrace.recording.model import Identity
from cltrace.store.store import Store
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics import tally
from cltrace_exporter.metrics.latest import Judged
from cltrace_exporter.metrics.owners import OwnerLabel
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.metrics.series import Labels, SeriesSet
from cltrace_exporter.parts.base import Part
from cltrace_exporter.recent.apps import IGNORED, Apps
from cltrace_exporter.recent.births import Births
from cltrace_exporter.recent.devices import Devices
from cltrace_exporter.recent.episodes import Episodes
from cltrace_exporter.recent.window import Window

# An alert goes by a series' last value, so that it outlasts its exporter. These end with a 0.
_ENDING_WITH_ZERO = (
    metric.FAILING,
    metric.STALLED,
    metric.RECENT_HAZARDS,
    metric.RECENT_OUT_OF_RESOURCES,
    metric.DEVICE_TROUBLE,
    metric.DEVICE_RESET,
)


class Recent(Part):
    """It collects after the parts that tell of health and stalls."""

    def __init__(self, store: Store, series: SeriesSet, owner_label: OwnerLabel) -> None:
        self._series = series
        self._owner_label = owner_label
        self._apps = Apps(series)
        self._devices = Devices(series)
        self._births = Births(series)
        self._served = Window(series.now, 3600, 600)
        self._unusable: set[str] = set()  # as of the last scrape
        self._awaiting_verdict: dict[str, Labels] = {}  # places, by incident
        self._stored: dict[str, Window | Episodes] = {
            "recent_failures": self._apps.failures,
            "recent_error_causes": self._apps.error_causes,
            "recent_errors": self._apps.errors,
            "recent_launches": self._apps.launches,
            "recent_places": self._apps.places,
            "recent_hazards": self._apps.hazards,
            "recent_sized_launches": self._apps.sized_launches,
            "recent_sized_failures": self._apps.sized_failures,
            "recent_events": self._devices.events,
            "recent_resets": self._devices.resets,
            "recent_served": self._served,
        }
        for name, each in self._stored.items():
            each.restore(store.progress(name))

    def _place(self, process: Identity, device: str) -> Labels:
        return self._apps.place(process.app, device, self._owner_label.of(process.owner))

    def _place_of(self, judged: Judged) -> Labels:
        return self._place(judged.facts.process, judged.incident.device)

    def count_sizes(self, process: Identity, counts: Counts) -> None:
        tally.count_sizes(self._series, counts)
        self._apps.note_launches(counts, self._owner_label.of(process.owner))

    def count_failures(self, process: Identity, counts: Counts, cause: str) -> None:
        tally.count_failures(self._series, counts, cause)
        self._apps.note_failures(counts, self._owner_label.of(process.owner))

    def note_out_of_resources(self, process: Identity, device: str, count: int) -> None:
        self._apps.errors.add(self._place(process, device), count)

    def note_hazard(self, hazard: HazardFacts, cases: int) -> None:
        place = self._place(hazard.process, hazard.device.label)
        self._apps.hazards.add((*place, hazard.cause), cases)

    def await_verdict(self, judged: Judged) -> None:
        self._awaiting_verdict[judged.incident.id] = self._place_of(judged)

    def note_incident(self, judged: Judged, at: float | None) -> None:
        """At each verdict. It has a time when it is first counted, repeats or has a new cause."""
        self._awaiting_verdict.pop(judged.incident.id, None)
        place = self._place_of(judged)
        self._apps.note_incident(judged, place, at)
        self._devices.note_incident(judged, place, at)

    def note_ignored(self, judged: Judged) -> None:
        self._awaiting_verdict.pop(judged.incident.id, None)
        at = judged.facts.last_wall_ns / 1e9
        self._apps.explain_errors(judged, self._place_of(judged), IGNORED, at)

    def withdraw(self, judged: Judged) -> None:
        self._awaiting_verdict.pop(judged.incident.id, None)
        self._apps.withdraw(judged, self._place_of(judged))

    def note_event(self, event: DriverEvent, new_kinds: set[str]) -> None:
        self._devices.note_event(event, new_kinds)

    def collect(self, gauges: Gauges) -> None:
        health = gauges.values[metric.DEVICE_HEALTH_INFO]
        self._unusable = {labels[0] for labels in health if labels[1] == UNUSABLE}
        gauges.put_info(metric.DEVICE_TROUBLE, self._devices.troubles(self._unusable))
        gauges.put_info(metric.DEVICE_RESET, self._devices.resets.active())
        broken = self._unusable | {labels[0] for labels in gauges.values[metric.DEVICE_RESET]}
        self._apps.collect_errors(gauges, set(self._awaiting_verdict.values()), broken)
        self._apps.collect(gauges)
        gauges.values[metric.NEW_LAUNCHES].update(self._births.counts())
        for gauge in _ENDING_WITH_ZERO:
            for labels in gauges.values[gauge]:
                self._served.add((gauge.name, *labels), 0)
        for name, *served in self._served.totals():
            gauges.values[metric.ALL[name]].setdefault(tuple(served), 0)

    def clean_up(self) -> None:
        for each in self._stored.values():
            if each is not self._devices.events:
                each.expire()
        self._devices.expire(self._unusable)

    def save(self, store: Store, everything: bool) -> None:
        apps = self._apps
        for name, each in self._stored.items():
            if each is apps.sized_launches:
                changes = apps.sized_launches.counts_of(apps.sized_failures.totals())
            else:
                changes = each.changes(everything)
            store.put_progress(name, changes)

    def mark_saved(self) -> None:
        for each in self._stored.values():
            each.mark_saved()
