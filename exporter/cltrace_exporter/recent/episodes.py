"""Failures of one kind in one place, which are one alert for as long as they keep coming."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from cltrace.plain import from_plain, to_plain
from cltrace_exporter.metrics.series import Labels

MOST_CASES = 20  # of an episode: of those that alert, and of the others
_MOST_EPISODES = 1000
_KEPT_SECONDS = 3600


@dataclass(frozen=True)
class Case:
    """An incident or a driver event."""

    id: str
    at: float
    facts: Labels
    gravity: int = 0
    alerts: bool = True

    @property
    def rank(self) -> tuple[bool, int]:
        return self.alerts, self.gravity


@dataclass
class Episode:
    """The example's facts are labels of the alert, and new labels are a new notification. So the
    first case stays the example, until a graver one comes or it proves to be something else."""

    example: Case
    cases: dict[str, Case] = field(default_factory=dict)

    def has_alerted_since(self, since: float) -> bool:
        return any(case.alerts and case.at >= since for case in self.cases.values())

    def gravest_since(self, since: float) -> Case:
        return max(self.cases.values(), key=lambda case: (case.at >= since, case.rank))


class Episodes:
    def __init__(self, now: Callable[[], float], hold_seconds: int) -> None:
        self._now = now
        self._hold_seconds = hold_seconds
        self.by_key: dict[Labels, Episode] = {}
        self._changed: set[Labels] = set()

    def _held_since(self) -> float:
        return self._now() - self._hold_seconds

    def is_active(self, key: Labels) -> bool:
        return key in self.by_key and self.by_key[key].has_alerted_since(self._held_since())

    def active(self) -> Iterator[Labels]:
        """The key and the example's facts of each."""
        for key, episode in self.by_key.items():
            if self.is_active(key):
                yield (*key, *episode.example.facts)

    def case(self, key: Labels, case_id: str) -> Case | None:
        return self.by_key[key].cases.get(case_id) if key in self.by_key else None

    def note(self, key: Labels, case: Case) -> None:
        """A new case, or news of a known one."""
        was_active = self.is_active(key)
        episode = self.by_key.setdefault(key, Episode(case))
        episode.cases[case.id] = case
        alike = [each for each in episode.cases.values() if each.alerts == case.alerts]
        if len(alike) > MOST_CASES:
            del episode.cases[min(alike, key=lambda each: each.at).id]
        example = episode.example
        if not was_active or (case.id == example.id and case.rank != example.rank):
            episode.example = episode.gravest_since(self._held_since())
        elif case.rank > example.rank and case.at >= self._held_since():
            episode.example = case
        self._changed.add(key)

    def withdraw(self, key: Labels, case_id: str) -> None:
        episode = self.by_key.get(key)
        if episode is None:
            return
        episode.cases.pop(case_id, None)
        if not episode.cases:
            del self.by_key[key]
        elif episode.example.id == case_id:
            episode.example = episode.gravest_since(self._held_since())
        self._changed.add(key)

    def expire(self, is_kept: Callable[[Labels], bool] = lambda _: False) -> None:
        now = self._now()
        for key, episode in self.by_key.items():
            for case in episode.cases.values():
                if case.at > now:  # the clock has been set back
                    episode.cases[case.id] = replace(case, at=now)
                    self._changed.add(key)
        latest = {key: max(c.at for c in each.cases.values()) for key, each in self.by_key.items()}
        for number, key in enumerate(sorted(latest, key=lambda key: -latest[key])):
            if (number >= _MOST_EPISODES or latest[key] < now - _KEPT_SECONDS) and not is_kept(key):
                del self.by_key[key]
                self._changed.add(key)

    def changes(self, everything: bool) -> dict[str, object]:
        keys = self._changed.union(self.by_key if everything else ())
        return {json.dumps(key): to_plain(self.by_key.get(key)) for key in keys}

    def mark_saved(self) -> None:
        self._changed.clear()

    def restore(self, stored: dict[str, Any]) -> None:
        for key, episode in stored.items():
            self.by_key[tuple(json.loads(key))] = from_plain(episode, Episode, "the store")
