"""Keeps each process's blind spots in the store, since its counts outlive its recording."""

from cltrace.recording.blind_spots import BlindSpots
from cltrace.store.store import Store
from cltrace_exporter.parts.base import Part

_MAX_PROCESSES = 1000


class BlindSpotLog(Part):
    def __init__(self, stored: dict[str, BlindSpots]) -> None:
        self._known = dict(sorted(stored.items(), key=lambda item: item[1].wall_ns))
        self._changed: set[str] = set()

    def note(self, recording: str, found: BlindSpots, has_ended: bool) -> None:
        known = self._known.get(recording)
        if (found or None) != known or (found and has_ended):
            self._forget(recording)
            if found:
                self._known[recording] = found
            if len(self._known) > _MAX_PROCESSES:  # the oldest goes, but a lost failure last
                self._forget(min(self._known, key=lambda key: self._known[key].has_lost_failure))

    def of(self, recording: str) -> BlindSpots | None:
        return self._known.get(recording)

    def expire(self, older_than_ns: int) -> None:
        for recording, found in list(self._known.items()):
            if found.wall_ns < older_than_ns:
                self._forget(recording)

    def _forget(self, recording: str) -> None:
        self._known.pop(recording, None)
        self._changed.add(recording)

    def save(self, store: Store, everything: bool) -> None:
        keys = self._known if everything else self._changed
        store.put_blind_spots({key: self._known.get(key) for key in keys})

    def mark_saved(self) -> None:
        self._changed.clear()
