"""Says each incident, revision, hazard and driver event whole: in the log, and in the journal."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import structlog

from cltrace.detect.facts import Facts, Stall
from cltrace.diagnosis.diagnosis import Judgement
from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.incident import Incident
from cltrace.driverlog.event import DriverEvent
from cltrace.errors import CltraceError
from cltrace.hazards.base import HazardFacts
from cltrace.plain import to_plain
from cltrace.store import journal as tables
from cltrace.store.journal import DRAFT, DRIVER_EVENT, HAZARD, INCIDENT, REVISION, Announced, Entry
from cltrace.store.store import Store
from cltrace.text import printable
from cltrace_exporter.delivery.journal import Journal
from cltrace_exporter.parts.base import REST_SECONDS, Part
from cltrace_exporter.parts.persistence import Persistence
from cltrace_exporter.spans import Spans

# Details such as a count can change with every call. Their wait doubles with each revision.
_FIRST_WAIT_NS = 10 * 10**9
_MOST_DOUBLINGS = 8
_MOST_HELD = 5000


def _gist(event: DriverEvent) -> tuple[object, ...]:
    return event.id, *event.kinds, *event.xids, event.pid, len(event.lines)


def _state_of(facts: Facts, incident: Incident) -> Announced:
    ended = facts.ended if isinstance(facts, Stall) else None
    verdict = (incident.cause, incident.confidence, ended, *map(_gist, incident.driver_events))
    details = (incident.repeats, incident.echoes, incident.recovered, *incident.first_suspects)
    return Announced(0, incident.kind, _digest(verdict), _digest(details))


def _digest(values: tuple[object, ...]) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


class Announcer(Part):
    def __init__(self, journal: Journal, persistence: Persistence, spans: Spans) -> None:
        self._journal = journal
        self._persistence = persistence
        self._spans = spans
        self.node = journal.origin.node
        self._unsaved: dict[str, Announced] = {}
        self._drafted: dict[str, str] = {}
        self._held: dict[str, tuple[int, Facts, Judgement]] = {}  # with when each is due

    def draft(self, facts: Facts, judgement: Judgement) -> None:
        """For the spool alone, since the node may not last until the verdict stands."""
        verdict = _state_of(facts, judgement.incident).verdict
        is_urgent = facts.on_device or facts.may_involve_driver  # the rest are settled at once
        if is_urgent and self._drafted.get(facts.id) != verdict:
            self._drafted[facts.id] = verdict
            self._journal.append(_entry(DRAFT, {"id": facts.id}, facts, judgement))

    def settle(self, facts: Facts, judgement: Judgement) -> None:
        """Its verdict stands. That happens again to a stall that ends in an error."""
        self._drafted.pop(facts.id, None)
        said = self._said(facts.id)
        if said is None or said.kind != facts.kind:
            self._say(INCIDENT, facts, judgement)
        else:
            self.revise(facts, judgement)

    def revise(self, facts: Facts, judgement: Judgement, before: Incident | None = None) -> None:
        """`before` stands for what an earlier release has said, and kept no note of."""
        now = _state_of(facts, judgement.incident)
        said = self._said(facts.id) or (_state_of(facts, before) if before else now)
        if now.verdict != said.verdict:
            self._say(REVISION, facts, judgement)
        elif facts.id in self._held:
            self._held[facts.id] = (self._held[facts.id][0], facts, judgement)
        elif now.details != said.details:
            wait_ns = _FIRST_WAIT_NS << min(said.revision, _MOST_DOUBLINGS)
            self._held[facts.id] = (time.monotonic_ns() + wait_ns, facts, judgement)

    def withdraw(self, facts: Facts, judgement: Judgement) -> None:
        """A build that seemed stuck has ended."""
        was_drafted = self._drafted.pop(facts.id, None)
        if self._said(facts.id):
            self._say(REVISION, facts, judgement, withdrawn=True)
        elif was_drafted:
            self._journal.append(
                _entry(DRAFT, {"id": facts.id, "withdrawn": True}, facts, judgement)
            )

    def _said(self, key: str) -> Announced | None:
        with suppress(CltraceError):  # then it is said once more
            return self._unsaved.get(key) or tables.announced(self._persistence.store, key)
        return None

    def _say(self, topic: str, facts: Facts, judgement: Judgement, **more: object) -> None:
        incident = judgement.incident
        said = self._said(facts.id)
        revision = said.revision + 1 if said else int(topic == REVISION)
        self._unsaved[facts.id] = replace(_state_of(facts, incident), revision=revision)
        self._held.pop(facts.id, None)
        line = {"event": INCIDENT, **_headline(incident), "revision": revision, **more}
        entry = _entry(topic, line | {"incident": to_plain(incident)}, facts, judgement)
        self._publish(replace(entry, span=self._spans.place_of(facts)))

    def hazard(self, facts: HazardFacts, hazard: Hazard) -> None:
        line = {"event": HAZARD, **_headline(hazard), "hazard": to_plain(hazard)}
        self._publish(Entry(HAZARD, line, facts.wall_ns, facts.recording, facts.process))

    def driver_event(self, event: DriverEvent, before: DriverEvent | None) -> None:
        """Again, under the same id, whenever further lines add to it."""
        if before is None or _gist(before) != _gist(event):
            line = {
                "event": DRIVER_EVENT,
                "id": event.id,
                "node": event.node,
                "driver": event.driver,
                "device": event.pci,
                "kinds": list(event.kinds),
                "historic": event.historic,
                "driver_event": to_plain(event),
            }
            self._publish(Entry(DRIVER_EVENT, line, event.wall_ns or self._journal.now_ns()))

    def _publish(self, entry: Entry) -> None:
        structlog.get_logger().warning(**entry.line)
        self._journal.append(entry)

    def poll(self, now_ns: int) -> float:
        for due_ns, facts, judgement in list(self._held.values()):
            if due_ns <= now_ns or len(self._held) > _MOST_HELD:
                self._say(REVISION, facts, judgement)
        return REST_SECONDS

    def flush(self) -> None:
        for _, facts, judgement in list(self._held.values()):
            self._say(REVISION, facts, judgement)

    def save(self, store: Store, everything: bool) -> None:
        tables.put_announced(store, self._unsaved)

    def mark_saved(self) -> None:
        self._unsaved.clear()

    def clean_up(self) -> None:
        """So many wait only while the store cannot be written."""
        for table in (self._unsaved, self._drafted):
            for key in list(table)[:-_MOST_HELD]:
                del table[key]


def _headline(found: Incident | Hazard) -> dict[str, Any]:
    return {
        "id": found.id,
        "node": found.node,
        "app": printable(found.app),
        "device": printable(found.device),
        "cause": found.cause,
        "confidence": found.confidence,
        "summary": printable(found.summary),
    }


def _entry(topic: str, line: dict[str, Any], facts: Facts, judgement: Judgement) -> Entry:
    return Entry(topic, line, facts.wall_ns, facts.recording, facts.process, judgement.peers)
