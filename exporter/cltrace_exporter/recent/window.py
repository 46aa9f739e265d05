"""Counts over the last minutes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

from cltrace_exporter.metrics.series import Labels

_MOST_IN_A_STEP = 20_000


class Window:
    """It covers `seconds`, and up to one step more."""

    def __init__(self, now: Callable[[], float], seconds: int, step_seconds: int) -> None:
        self._now = now
        self._seconds = seconds
        self._step_seconds = step_seconds
        self._steps: dict[int, Counter[Labels]] = defaultdict(Counter)
        self._changed: set[int] = set()

    def _step(self, seconds_ago: int = 0) -> int:
        return int((self._now() - seconds_ago) // self._step_seconds)

    def add(self, labels: Labels, amount: int) -> None:
        step = self._step()
        counts = self._steps[step]
        if labels in counts or len(counts) < _MOST_IN_A_STEP:
            counts[labels] += amount
            self._changed.add(step)

    def _within(self, seconds: int | None) -> Iterator[Counter[Labels]]:
        first = self._step(seconds or self._seconds)
        return (counts for step, counts in self._steps.items() if step >= first)

    def totals(self, seconds: int | None = None) -> Counter[Labels]:
        totals = Counter[Labels]()
        for counts in self._within(seconds):
            totals.update(counts)
        return totals

    def total(self, labels: Labels) -> int:
        return sum(counts[labels] for counts in self._within(None))

    def expire(self) -> None:
        """After the clock has been set back, counts from the future are taken as new."""
        first = self._step(self._seconds)
        present = self._step()
        for step in [step for step in self._steps if not first <= step <= present]:
            counts = self._steps.pop(step)
            self._changed.add(step)
            if step > present:
                self._steps[present].update(counts)
                self._changed.add(present)

    def changes(self, everything: bool) -> dict[str, object]:
        steps = self._changed.union(self._steps if everything else ())
        return {str(step): list(self._steps.get(step, {}).items()) or None for step in steps}

    def counts_of(self, wanted: Collection[Labels]) -> dict[str, object]:
        """In place of `changes`, for a window that is too large to store whole."""
        return dict.fromkeys(map(str, self._changed)) | {
            str(step): [(labels, counts[labels]) for labels in wanted if labels in counts] or None
            for step, counts in self._steps.items()
        }

    def mark_saved(self) -> None:
        self._changed.clear()

    def restore(self, stored: dict[str, Any]) -> None:
        for step, counts in stored.items():
            self._steps[int(step)].update({tuple(labels): amount for labels, amount in counts})
