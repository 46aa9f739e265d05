"""Gathers all that is known of one incident, from memory or else from the store."""

from dataclasses import dataclass, replace

from cltrace.detect.facts import Facts
from cltrace.detect.workload import Bucket, Key
from cltrace.diagnosis.incident import Incident
from cltrace.hazards.base import HazardFacts
from cltrace.recording.blind_spots import BlindSpots
from cltrace.recording.calls import Call
from cltrace.store.selection import Selection
from cltrace.store.store import Uncounted
from cltrace_exporter.ledger import Ledger
from cltrace_exporter.parts.blind_spots import BlindSpotLog
from cltrace_exporter.parts.persistence import Persistence


@dataclass(frozen=True)
class Dossier:
    facts: Facts
    incident: Incident
    calls: list[Call]


@dataclass(frozen=True)
class Background:
    """What a reader needs beside a dossier, to judge it as the exporter did."""

    hazards: list[HazardFacts]
    sizes: dict[Key, Bucket]
    uncounted: Uncounted
    blind_spots: BlindSpots | None
    watchdog_seconds: float | None


@dataclass(frozen=True)
class Dossiers:
    """What it gives is not changed later, so another thread may read it."""

    ledger: Ledger
    persistence: Persistence
    blind_spots: BlindSpotLog

    def of(self, key: str) -> Dossier | None:
        """None if it has left the store."""
        store = self.persistence.store
        found = self.ledger.latest(key) or store.incident(key)
        return Dossier(*found, self.ledger.held_calls(key) or store.calls(key)) if found else None

    def background(self, dossier: Dossier, is_whole: bool) -> Background:
        """It has the sizes of the incident's own kernels, or if `is_whole` of all the app's."""
        facts, incident = dossier.facts, dossier.incident
        casebook = self.ledger.casebook
        stored = self.persistence.store.hazards(Selection(), facts.recording)
        held = [each for each in casebook.hazards.values() if each.recording == facts.recording]
        names = {call.kernel or call.api for call in facts.calls_named}
        return Background(
            hazards=list({each.id: each for each in (*stored, *held)}.values()),
            sizes={
                key: replace(bucket)
                for key, bucket in casebook.table.buckets.items()
                if key.app == incident.app and (is_whole or key.kernel in names)
            },
            uncounted=self.ledger.uncounted(only=facts.id),
            blind_spots=self.blind_spots.of(facts.recording),
            watchdog_seconds=casebook.watchdog_seconds,
        )
