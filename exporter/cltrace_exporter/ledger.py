"""Judges incidents as evidence comes, and counts each incident and driver event once."""

from dataclasses import replace

import structlog

from cltrace.detect.detections import Detections
from cltrace.detect.facts import DeviceUse, Error, Facts, HostView, Stall
from cltrace.diagnosis.diagnosis import Judgement
from cltrace.diagnosis.incident import CONFIRMED, Incident
from cltrace.diagnosis.join import log_window
from cltrace.driverlog.boot import current_boot_id, same_boot
from cltrace.driverlog.event import DriverEvent
from cltrace.recording import codes
from cltrace.recording.calls import Call
from cltrace.store.casebook import Casebook
from cltrace.store.selection import Selection
from cltrace.store.store import Store, Uncounted
from cltrace.text import printable
from cltrace_exporter.cards import Cards
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics import tally
from cltrace_exporter.metrics.latest import Judged
from cltrace_exporter.metrics.owners import OwnerLabel
from cltrace_exporter.metrics.series import Labels, SeriesSet
from cltrace_exporter.sources.watch import DriverWatch
from cltrace_exporter.spans import Spans

GRACE_NS = 3_000_000_000
HAZARDS_IN_MEMORY = 2000
_IN_MEMORY = 1000
_REJUDGED = 50
_MAX_UNSAVED_CALLS = 200
_MEMORY_READING_NS = 5_000_000_000
# Longer than any alert looks back.
_RECENT_NS = 15 * 60 * 1_000_000_000


def _has_reset(incident: Incident) -> bool:
    kinds = {kind for event in incident.driver_events for kind in event.kinds}
    return bool(kinds & {"hang", "reset", "lost"})


def _labels(incident: Incident) -> Labels:
    return incident.app, incident.device, incident.cause


class Ledger:
    def __init__(
        self,
        casebook: Casebook,
        store: Store,
        series: SeriesSet,
        watch: DriverWatch,
        spans: Spans,
        cards: Cards,
        owner_label: OwnerLabel,
    ) -> None:
        self.casebook, self.owner_label = casebook, owner_label
        self._series, self._watch, self._spans = series, watch, spans
        self._boot_id, self._cards = current_boot_id(), cards
        uncounted = store.uncounted()
        casebook.facts.update({facts.id: facts for facts in store.facts(newest=_IN_MEMORY)})
        hazards = store.hazards(Selection(limit=HAZARDS_IN_MEMORY))
        casebook.hazards.update({hazard.id: hazard for hazard in hazards})
        casebook.add_events(store.events(newest=_IN_MEMORY))
        casebook.table.add(store.sizes())
        casebook.table.changed.clear()
        casebook.refusals = uncounted.refusals
        self._judgements = {each.incident.id: each for each in casebook.judge()}
        # Incidents that are stored but not yet counted, with the time by which they will be.
        self._uncounted = dict.fromkeys(uncounted.incidents, 0)
        self._sized = set(uncounted.sized)
        self._calls = {key: store.calls(key) for key in self._uncounted}
        self._to_judge: set[str] = set()
        self._unsaved: set[str] = set()
        self._unsaved_calls: dict[str, list[Call]] = {}
        self._unsaved_events: dict[str, DriverEvent] = {}
        self.has_news = False  # something that must be on disk at once

    def stored_incidents(self, store: Store, recording: str) -> list[Facts]:
        """Oldest first, with the changes that are not saved yet."""
        held = self.casebook.facts
        stored = {f.id: f for f in store.facts(recording=recording, newest=_IN_MEMORY)}
        own = stored | {key: facts for key, facts in held.items() if facts.recording == recording}
        return sorted(own.values(), key=lambda facts: facts.time_ns)

    def absorb(self, found: Detections, now_ns: int) -> list[Facts]:
        """Returns the incidents that are new."""
        new = []
        for key, facts in found.changed.items():
            known = self.casebook.facts.get(key)
            if key in found.calls and (known is None or known.kind != facts.kind):
                found.changed[key] = replace(facts, host=self._host_view(facts, now_ns))
                self._uncounted[key] = now_ns + GRACE_NS
                new.append(facts)
            elif known is not None:
                found.changed[key] = replace(facts, host=known.host)
            if key in found.calls:
                self._unsaved_calls[key], self.has_news = found.calls[key], True
                if key in self._uncounted and len(self._calls) < _MAX_UNSAVED_CALLS:
                    self._calls[key] = found.calls[key]
        self._to_judge.update(found.changed)
        self.casebook.absorb(found)
        if any(facts.on_device for facts in new):  # suspects and bystanders draw on each other
            self._rejudge_recent()
        if found.unexplained:
            new += self.absorb(self.casebook.explained_endings(only_newest=True), now_ns)
        return new

    def _host_view(self, facts: Facts, now_ns: int) -> HostView:
        if not same_boot(facts.process.boot_id, self._boot_id):
            return HostView()
        since, device_use = self._watch.covered_since_ns(), None
        is_fresh = now_ns - facts.time_ns < _MEMORY_READING_NS
        is_refusal = (
            isinstance(facts, Error) and facts.code in codes.MEMORY_CODES and not facts.dead
        )
        if is_refusal and is_fresh:
            use = self._watch.device_memory(fresh=True).get(facts.device.pci or "")
            if use is not None:
                processes = [(pid, name or "", size) for pid, name, size in use.processes[:16]]
                device_use = DeviceUse(use.total_bytes, use.used_bytes, processes)
        view = HostView(since is not None and since <= facts.work.healthy_ns, device_use)
        if self._watch.has_unknown_error(*log_window(facts)):
            view = replace(view, kernel_log_unclear=True)
        return self._cards.describe(facts, view, now_ns)

    def _rejudge_recent(self) -> None:
        recent = [key for key, facts in self.casebook.facts.items() if facts.may_involve_driver]
        self._to_judge.update(recent[-_REJUDGED:])

    def rejudge_process(self, recording: str) -> None:
        held = self.casebook.facts
        self._to_judge.update(key for key, facts in held.items() if facts.recording == recording)

    def take_events(self, events: list[DriverEvent], now_ns: int) -> list[Facts]:
        """Returns the unknown endings that they have shown to be incidents."""
        for event in events:
            if event.is_gpu:
                self._count_event(event, self.casebook.events.get(event.id))
            self.casebook.events[event.id] = self._unsaved_events[event.id] = event
        if not events:
            return []
        self.has_news = True
        self._rejudge_recent()
        return self.absorb(self.casebook.explained_endings(), now_ns)

    def _count_event(self, event: DriverEvent, before: DriverEvent | None) -> None:
        counted = () if before is None or before.historic else before.kinds
        for kind in () if event.historic else set(event.kinds) - set(counted):
            labels = (event.pci or "unknown", event.driver, kind)
            self._series.add(metric.DRIVER_EVENTS, labels)
            self._series.set(metric.LAST_DRIVER_EVENT, labels, self._series.now())
        if before is None:
            facts = {"driver": event.driver, "device": event.pci, "kinds": list(event.kinds)}
            structlog.get_logger().warning("driver event", **facts, historic=event.historic)

    def judge(self, now_ns: int) -> None:
        if self._to_judge:
            for judgement in self.casebook.judge(only=self._to_judge):
                self._take_judgement(judgement)
            self._to_judge.clear()
        for key, deadline in list(self._uncounted.items()):
            facts, latest = self.casebook.facts.get(key), self._judgements.get(key)
            if facts is None or latest is None:
                del self._uncounted[key]
            elif now_ns >= deadline or not self._may_change(facts, latest.incident):
                self._count(key)

    def _may_change(self, facts: Facts, incident: Incident) -> bool:
        if isinstance(facts, Error) and facts.unnoticed:  # the program's own error usually follows
            return True
        waits_for_driver = facts.may_involve_driver and any(self._watch.up().values())
        return (
            waits_for_driver and not isinstance(facts, Stall) and incident.confidence != CONFIRMED
        )

    def _take_judgement(self, judgement: Judgement) -> None:
        incident = judgement.incident
        before, facts = self._judgements.get(incident.id), self.casebook.facts[incident.id]
        self._judgements[incident.id] = judgement
        if before is None or incident != before.incident or incident.id in self._unsaved_calls:
            self._unsaved.add(incident.id)
        if incident.id in self._uncounted:
            return
        tally.count_sizes(self._series, self.casebook.count_failures(judgement, False))
        if before is not None:
            earlier = before.incident
            self.has_news |= incident.cause != earlier.cause or isinstance(facts, Stall)
            if _has_reset(incident) and not _has_reset(earlier):
                self._series.add(metric.INCIDENTS_WITH_RESET, (incident.app, incident.device))
            if (incident.cause, incident.repeats) != (earlier.cause, earlier.repeats):
                self._stamp(facts, incident)

    def _count(self, key: str) -> None:
        del self._uncounted[key]
        facts, judgement = self.casebook.facts[key], self._judgements[key]
        incident, self.has_news = judgement.incident, True
        self._series.add(metric.INCIDENTS, _labels(incident))
        self.owner_label.count_incident(incident)
        if _has_reset(incident):
            self._series.add(metric.INCIDENTS_WITH_RESET, (incident.app, incident.device))
        failures = self.casebook.count_failures(judgement, key not in self._sized)
        tally.count_sizes(self._series, failures)
        self._sized.discard(key)
        self._stamp(facts, incident)
        self._spans.send_incident(facts, incident, self._calls.pop(key, []))
        structlog.get_logger().warning(
            "incident",
            id=key,
            app=printable(incident.app),
            cause=incident.cause,
            confidence=incident.confidence,
            summary=printable(incident.summary),
        )

    def _stamp(self, facts: Facts, incident: Incident) -> None:
        goes_on = incident.repeats > 1 or isinstance(facts, Stall)
        latest = facts.last_wall_ns if goes_on else facts.wall_ns
        self._series.raise_to(metric.LAST_INCIDENT, _labels(incident), latest / 1e9)

    def judged(self) -> list[Judged]:
        """The incidents that have been counted."""
        return [
            Judged(self.casebook.facts[key], judgement.incident)
            for key, judgement in self._judgements.items()
            if key not in self._uncounted
        ]

    def recovered(self) -> list[Labels]:
        """The apps, devices and causes of whose recent incidents the program survived each."""
        oldest, survived = int(self._series.now() * 1e9) - _RECENT_NS, dict[Labels, bool]()
        for key, judgement in self._judgements.items():
            if self.casebook.facts[key].last_wall_ns >= oldest:
                labels = _labels(judgement.incident)
                survived[labels] = survived.get(labels, True) and judgement.incident.recovered
        return [labels for labels, always in survived.items() if always]

    def save(self, store: Store, everything: bool) -> None:
        """Within a transaction."""
        casebook = self.casebook
        for key in self._judgements if everything else self._unsaved:
            incident = self._judgements[key].incident
            store.put_incident(casebook.facts[key], incident, self._unsaved_calls.get(key))
        store.put_events((casebook.events if everything else self._unsaved_events).values())
        cells = casebook.table.cells
        store.put_sizes(
            cells if everything else {key: cells[key] for key in casebook.table.changed}
        )
        store.put_uncounted(Uncounted([*self._uncounted], casebook.refusals, sorted(self._sized)))

    def mark_saved(self) -> None:
        for unsaved in (self._unsaved, self._unsaved_calls, self._unsaved_events):
            unsaved.clear()
        self.casebook.table.changed.clear()

    def trim(self) -> None:
        """Keep memory bounded. What could not be saved goes last, and only beyond twice the cap."""
        facts, events = self.casebook.facts, self.casebook.events
        if len(facts) > _IN_MEMORY:
            busy = self._unsaved | self._uncounted.keys()
            order = sorted(facts, key=lambda key: (key in busy, facts[key].on_device))
            for key in order[: len(facts) - _IN_MEMORY * 9 // 10]:
                if key not in busy or len(facts) > 2 * _IN_MEMORY:
                    self.forget(key)
        if len(events) > _IN_MEMORY:  # a host's crashes must not push its GPUs' events out
            for key in sorted(events, key=lambda key: events[key].is_gpu)[:-_IN_MEMORY]:
                del events[key]
                self._unsaved_events.pop(key, None)
        for key in list(self._unsaved_calls)[_MAX_UNSAVED_CALLS:]:
            del self._unsaved_calls[key]

    def forget(self, key: str) -> None:
        if key in self._uncounted and key in self._judgements:
            self._count(key)
        casebook = self.casebook
        for table in (casebook.facts, casebook.refusals, self._judgements, self._calls):
            table.pop(key, None)
        self._unsaved_calls.pop(key, None)
        self._unsaved.discard(key)
