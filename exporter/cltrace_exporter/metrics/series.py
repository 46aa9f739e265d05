"""The values behind the metrics, within their caps, and in a form that the store can keep."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from cltrace.recording.model import UNNAMED
from cltrace.text import printable
from cltrace_exporter.metrics import catalogue
from cltrace_exporter.metrics.catalogue import LABEL_CAPS, MAX_LABEL_LENGTH, Metric

Labels = tuple[str, ...]
# In a series that overflows, these become `other`; the code or cause is kept.
_MERGED_LABELS = ("app", "device", "kernel", "api", "size_class")


@lru_cache(maxsize=16384)
def _stored_key(name: str, labels: Labels) -> str:
    return json.dumps([name, *labels])


@dataclass(slots=True)
class Value:
    numbers: tuple[float, ...]  # one; for a histogram, a count for each bucket and then the sum
    created: float
    touched: float


class SeriesSet:
    """Kept across restarts, so that a counter never falls and nothing is counted twice."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.now = now
        self.values: dict[Metric, dict[Labels, Value]] = {m: {} for m in catalogue.ALL.values()}
        self._used: dict[str, Counter[str]] = {label: Counter() for label in LABEL_CAPS}
        self._changed: set[tuple[Metric, Labels]] = set()

    def labels(self, metric: Metric, given: Sequence[str]) -> Labels:
        """The label values as they are served."""
        # A failure is rare and is what the label is for, so it may go past the usual cap.
        room = 2 if metric.with_created else 1
        capped = []
        for label, value in zip(metric.labels, given, strict=True):
            value = printable(value)[:MAX_LABEL_LENGTH]
            used = self._used.get(label)
            if used is not None and value not in used and len(used) >= room * LABEL_CAPS[label]:
                value = UNNAMED
            capped.append(value)
        return tuple(capped)

    def _value(self, metric: Metric, labels: Labels, width: int) -> Value:
        series = self.values[metric]
        if labels not in series:
            labels = self.labels(metric, labels)
            if labels not in series and len(series) >= metric.max_series:
                labels = tuple(
                    UNNAMED if name in _MERGED_LABELS or metric is catalogue.DEVICE_INFO else value
                    for name, value in zip(metric.labels, labels, strict=True)
                )
            if labels not in series:
                self._admit(metric, labels, Value((0.0,) * width, self.now(), 0.0))
        value = series[labels]
        value.touched = self.now()
        self._changed.add((metric, labels))
        return value

    def _admit(self, metric: Metric, labels: Labels, value: Value) -> None:
        self.values[metric][labels] = value
        for label, text in zip(metric.labels, labels, strict=True):
            if label in self._used:
                self._used[label][text] += 1

    def add(self, metric: Metric, labels: Labels, amount: float = 1) -> None:
        value = self._value(metric, labels, 1)
        value.numbers = (value.numbers[0] + amount,)

    def set(self, metric: Metric, labels: Labels, number: float) -> None:
        self._value(metric, labels, 1).numbers = (number,)

    def raise_to(self, metric: Metric, labels: Labels, number: float) -> None:
        value = self._value(metric, labels, 1)
        # After the clock has been set back, a time in the future must not hide a new one.
        known = value.numbers[0] if value.numbers[0] <= self.now() + 60 else 0
        value.numbers = (max(known, number),)

    def observe(self, metric: Metric, labels: Labels, counts_and_sum: Sequence[float]) -> None:
        value = self._value(metric, labels, len(counts_and_sum))
        value.numbers = tuple([a + b for a, b in zip(value.numbers, counts_and_sum, strict=True)])

    def remove(self, metric: Metric, labels: Labels) -> None:
        del self.values[metric][labels]
        self._changed.add((metric, labels))
        for label, text in zip(metric.labels, labels, strict=True):
            if label in self._used:
                self._used[label] -= Counter([text])

    def expire(self, untouched_since: float) -> None:
        """Frees the places of apps and kernels that are long gone."""
        for metric, series in self.values.items():
            for labels, value in list(series.items()):
                if labels and value.touched < untouched_since:
                    self.remove(metric, labels)

    def changes(self, everything: bool = False) -> dict[str, object]:
        """For `Store.put_progress`."""
        keys: Iterable[tuple[Metric, Labels]] = self._changed
        if everything:
            keys = [(metric, labels) for metric, series in self.values.items() for labels in series]
        changes: dict[str, object] = {}
        for metric, labels in keys:
            value = self.values[metric].get(labels)
            stored = value and [value.created, value.touched, *value.numbers]
            changes[_stored_key(metric.name, labels)] = stored
        return changes

    def mark_saved(self) -> None:
        self._changed.clear()

    def restore(self, stored: Mapping[str, Any]) -> None:
        for key, (created, touched, *numbers) in stored.items():
            name, *labels = json.loads(key)
            metric = catalogue.ALL.get(name)
            if metric is not None and len(labels) == len(metric.labels):
                self._admit(metric, tuple(labels), Value(tuple(numbers), created, touched))
