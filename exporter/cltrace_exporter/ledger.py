"""Judges incidents as evidence comes, and counts each incident and driver event once."""

import structlog

from cltrace.diagnosis.diagnosis import Diagnosis
from cltrace.diagnosis.facts import STALL, DeviceUse, Facts
from cltrace.diagnosis.incident import CONFIRMED, Incident
from cltrace.diagnosis.tracker import Findings
from cltrace.driverlog.event import DriverEvent
from cltrace.recording import codes
from cltrace.recording.calls import Call
from cltrace.store.store import Store
from cltrace.text import printable
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.series import SeriesSet
from cltrace_exporter.sources.base import Clock
from cltrace_exporter.sources.watch import DriverWatch
from cltrace_exporter.spans import Spans

GRACE_NS = 3_000_000_000
_IN_MEMORY = 1000
_REJUDGED = 50
_MAX_UNSAVED_CALLS = 200
_MEMORY_READING_NS = 5_000_000_000


def _has_reset(incident: Incident) -> bool:
    kinds = {kind for event in incident.driver_events for kind in event.kinds}
    return bool(kinds & {"hang", "reset", "lost"})


class Ledger:
    def __init__(
        self,
        diagnosis: Diagnosis,
        store: Store,
        series: SeriesSet,
        watch: DriverWatch,
        spans: Spans,
    ) -> None:
        self.diagnosis = diagnosis
        self._series, self._watch, self._spans = series, watch, spans
        self._boot_id = Clock().boot_id
        diagnosis.facts.update({facts.id: facts for facts in store.facts(newest=_IN_MEMORY)})
        diagnosis.events.update({event.id: event for event in store.events(newest=_IN_MEMORY)})
        diagnosis.table.add(store.sizes())
        diagnosis.table.changed.clear()
        self._verdicts = {incident.id: incident for incident in diagnosis.incidents()}
        # Incidents that are stored but not yet counted, with the time by which they will be.
        self._uncounted = dict.fromkeys(store.progress("ledger").get("uncounted", ()), 0)
        self._calls = {key: store.calls(key) for key in self._uncounted}
        self._to_judge: set[str] = set()
        self._unsaved: set[str] = set()
        self._unsaved_calls: dict[str, list[Call]] = {}
        self._unsaved_events: dict[str, DriverEvent] = {}
        self.has_news = False  # something that must be on disk at once

    def stored_incidents(self, store: Store, recording: str) -> list[Facts]:
        """The objects held here, so that a follower's changes to them are seen."""
        held = self.diagnosis.facts
        stored = {f.id: f for f in store.facts(recording=recording, newest=_IN_MEMORY)}
        own = stored | {key: facts for key, facts in held.items() if facts.recording == recording}
        return sorted(own.values(), key=lambda facts: facts.time_ns)

    def absorb(self, findings: Findings, now_ns: int) -> list[Facts]:
        """Returns the incidents that are new."""
        new = []
        for key, facts in findings.changed.items():
            if key in findings.calls:
                known = self.diagnosis.facts.get(key)
                self._unsaved_calls[key] = findings.calls[key]
                self.has_news = True
                if known is None or known.kind != facts.kind:
                    self._add_what_the_host_shows(facts, now_ns)
                    self._uncounted[key] = now_ns + GRACE_NS
                    new.append(facts)
                if key in self._uncounted and len(self._calls) < _MAX_UNSAVED_CALLS:
                    self._calls[key] = findings.calls[key]
        self._to_judge.update(findings.changed)
        self.diagnosis.absorb(findings)
        if any(facts.on_device for facts in new):  # suspects and bystanders draw on each other
            self._rejudge_recent()
        return new

    def _add_what_the_host_shows(self, facts: Facts, now_ns: int) -> None:
        if (facts.process.boot_id or "").replace("-", "") != (self._boot_id or "").replace("-", ""):
            return
        since = self._watch.covered_since_ns()
        facts.kernel_log_seen = since is not None and since <= facts.healthy_ns
        is_fresh = now_ns - facts.time_ns < _MEMORY_READING_NS
        if facts.code in codes.MEMORY_CODES and not facts.dead and is_fresh:
            use = self._watch.device_memory(fresh=True).get(facts.device.pci or "")
            if use is not None:
                processes = [(pid, name or "", size) for pid, name, size in use.processes[:16]]
                facts.device_use = DeviceUse(use.total_bytes, use.used_bytes, processes)

    def _rejudge_recent(self) -> None:
        recent = [key for key, facts in self.diagnosis.facts.items() if facts.may_involve_driver]
        self._to_judge.update(recent[-_REJUDGED:])

    def take_events(self, events: list[DriverEvent]) -> None:
        for event in events:
            before = self.diagnosis.events.get(event.id)
            counted = () if before is None or before.historic else before.kinds
            for kind in () if event.historic else set(event.kinds) - set(counted):
                labels = (event.pci or "unknown", event.driver, kind)
                self._series.add(metric.DRIVER_EVENTS, labels)
                self._series.set(metric.LAST_DRIVER_EVENT, labels, self._series.now())
            if before is None:
                facts = {"driver": event.driver, "device": event.pci, "kinds": list(event.kinds)}
                structlog.get_logger().warning("driver event", **facts, historic=event.historic)
            self.diagnosis.events[event.id] = self._unsaved_events[event.id] = event
        if events:
            self.has_news = True
            self._rejudge_recent()

    def judge(self, now_ns: int) -> None:
        if self._to_judge:
            for judged in self.diagnosis.incidents(only=self._to_judge):
                self._take_verdict(judged)
            self._to_judge.clear()
        for key, deadline in list(self._uncounted.items()):
            facts, incident = self.diagnosis.facts.get(key), self._verdicts.get(key)
            if facts is None or incident is None:
                del self._uncounted[key]
            elif now_ns >= deadline or not self._may_change(facts, incident):
                del self._uncounted[key]
                self._count(facts, incident)

    def _may_change(self, facts: Facts, incident: Incident) -> bool:
        if facts.probed:  # the application's own error usually follows at once
            return True
        waits_for_driver = facts.may_involve_driver and any(self._watch.up().values())
        return waits_for_driver and facts.kind != STALL and incident.confidence != CONFIRMED

    def _take_verdict(self, incident: Incident) -> None:
        before, facts = self._verdicts.get(incident.id), self.diagnosis.facts[incident.id]
        self._verdicts[incident.id] = incident
        if incident != before or incident.id in self._unsaved_calls:
            self._unsaved.add(incident.id)
        if before is not None and incident.id not in self._uncounted:
            self.has_news |= incident.cause != before.cause or facts.kind == STALL
            if _has_reset(incident) and not _has_reset(before):
                self._series.add(metric.INCIDENTS_WITH_RESET, (incident.app, incident.device))
            if (incident.cause, incident.repeats) != (before.cause, before.repeats):
                self._stamp(facts, incident)

    def _count(self, facts: Facts, incident: Incident) -> None:
        self.has_news = True
        self._series.add(metric.INCIDENTS, (incident.app, incident.device, incident.cause))
        if _has_reset(incident):
            self._series.add(metric.INCIDENTS_WITH_RESET, (incident.app, incident.device))
        self._stamp(facts, incident)
        self._spans.send_incident(facts, incident, self._calls.pop(incident.id, []))
        structlog.get_logger().warning(
            "incident",
            id=incident.id,
            app=printable(incident.app),
            cause=incident.cause,
            confidence=incident.confidence,
            summary=printable(incident.summary),
        )

    def _stamp(self, facts: Facts, incident: Incident) -> None:
        latest = facts.last_ns if facts.repeats > 1 or facts.kind == STALL else facts.time_ns
        labels = (incident.app, incident.device, incident.cause)
        self._series.raise_to(
            metric.LAST_INCIDENT, labels, (facts.wall_ns + latest - facts.time_ns) / 1e9
        )

    def save(self, store: Store, everything: bool) -> None:
        """Within a transaction."""
        diagnosis = self.diagnosis
        for key in self._verdicts if everything else self._unsaved:
            store.put_incident(
                diagnosis.facts[key], self._verdicts[key], self._unsaved_calls.get(key)
            )
        store.put_events((diagnosis.events if everything else self._unsaved_events).values())
        cells = diagnosis.table.cells
        store.put_sizes(
            cells if everything else {key: cells[key] for key in diagnosis.table.changed}
        )
        store.put_progress("ledger", {"uncounted": list(self._uncounted)})

    def mark_saved(self) -> None:
        for unsaved in (self._unsaved, self._unsaved_calls, self._unsaved_events):
            unsaved.clear()
        self.diagnosis.table.changed.clear()

    def trim(self) -> None:
        """Keep memory bounded. What could not be saved goes last, and only beyond twice the cap."""
        facts, events = self.diagnosis.facts, self.diagnosis.events
        if len(facts) > _IN_MEMORY:
            busy = self._unsaved | self._uncounted.keys()
            order = sorted(facts, key=lambda key: (key in busy, facts[key].on_device))
            for key in order[: len(facts) - _IN_MEMORY * 9 // 10]:
                if key not in busy or len(facts) > 2 * _IN_MEMORY:
                    self.forget(key)
        for key in list(events)[:-_IN_MEMORY] if len(events) > _IN_MEMORY else ():
            del events[key]
            self._unsaved_events.pop(key, None)
        for key in list(self._unsaved_calls)[_MAX_UNSAVED_CALLS:]:
            del self._unsaved_calls[key]

    def forget(self, key: str) -> None:
        if key in self._uncounted and key in self._verdicts:
            del self._uncounted[key]
            self._count(self.diagnosis.facts[key], self._verdicts[key])
        for table in (self.diagnosis.facts, self._verdicts, self._unsaved_calls, self._calls):
            table.pop(key, None)
        self._unsaved.discard(key)
