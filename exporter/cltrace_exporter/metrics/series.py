"""The values behind the metrics, within their caps, and in a form that the store can keep."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import add
from typing import Any

import structlog

from cltrace.recording.model import UNNAMED
from cltrace.text import printable
from cltrace_exporter.metrics import catalogue
from cltrace_exporter.metrics.catalogue import LABEL_CAPS, MAX_LABEL_LENGTH, MAX_SERIES, Metric

Labels = tuple[str, ...]
# In a series that overflows, these become `other`; the code, cause or size is kept.
_MERGED_LABELS = ("app", "device", "kernel", "api", "job_name")
UNKNOWN_CAUSE = "unknown"
# Stored counts carry over to today's labels.
_LABELS_IN_0_1_0 = {
    catalogue.LAUNCHES: "app device kernel dimension size_class",
    catalogue.LAUNCH_FAILURES: "app device kernel dimension size_class",
    catalogue.CALL_SECONDS: "app device kind",
    catalogue.COMMAND_SECONDS: "app device kernel clock",
    catalogue.BUILD_SECONDS: "app device",
}


def as_served(labels: Sequence[str]) -> Labels:
    return tuple(printable(value)[:MAX_LABEL_LENGTH] for value in labels)


@lru_cache(maxsize=16384)
def _stored_key(name: str, labels: Labels) -> str:
    return json.dumps([name, *labels])


@dataclass(slots=True)
class Value:
    numbers: tuple[float, ...]  # one; for a histogram, a count for each bucket and then the sum
    created: float
    touched: float
    saved: tuple[float, ...] | None = None  # the numbers as the store has them


class _LabelValues:
    """The values that each capped label has in some series."""

    def __init__(self, scale: float) -> None:
        self._caps = {label: int(cap * scale) for label, cap in LABEL_CAPS.items()}
        self._used: dict[str, Counter[str]] = {label: Counter() for label in LABEL_CAPS}

    def has_room(self, label: str, value: str, room: int) -> bool:
        used = self._used.get(label)
        return used is None or value in used or len(used) < room * self._caps[label]

    def count(self, metric: Metric, labels: Labels, change: int) -> None:
        for label, value in zip(metric.labels, labels, strict=True):
            if (used := self._used.get(label)) is not None:
                used[value] += change
                if not used[value]:
                    del used[value]

    def used_ratio(self) -> float:
        return max(len(self._used[label]) / cap for label, cap in self._caps.items())


class SeriesSet:
    """Kept across restarts, so that a counter never falls and nothing is counted twice."""

    def __init__(self, now: Callable[[], float], max_series: int = MAX_SERIES) -> None:
        self.now, self._max_series = now, max_series
        self.values: dict[Metric, dict[Labels, Value]] = {m: {} for m in catalogue.ALL.values()}
        scale = max(1, max_series / MAX_SERIES)
        self._max_jobs = int(catalogue.MAX_JOBS * scale)
        # Launches have their own, or a failure could win a name that its attempts were denied.
        self._in_launches, self._elsewhere = _LabelValues(scale), _LabelValues(scale)
        self._changed: set[tuple[Metric, Labels]] = set()
        self._warned: set[Metric] = set()
        self._superseded: list[str] = []  # keys in the store

    def _label_values(self, metric: Metric) -> _LabelValues:
        is_launches = metric in (catalogue.LAUNCHES, catalogue.LAUNCH_FAILURES)
        return self._in_launches if is_launches else self._elsewhere

    def _cap(self, metric: Metric) -> int:
        # Each of a histogram's series is 14 in Prometheus.
        return self._max_series // (10 if metric.kind == catalogue.HISTOGRAM else 1)

    def used_ratio(self) -> float:
        by_metric = (len(series) / self._cap(metric) for metric, series in self.values.items())
        return min(1, max(self._in_launches.used_ratio(), self._elsewhere.used_ratio(), *by_metric))

    def labels(self, metric: Metric, given: Sequence[str]) -> Labels:
        """The label values as they are served."""
        # A failure is rare and is what the label is for, so it may go past the usual cap.
        room, known = 2 if metric.with_created else 1, self._label_values(metric)
        return tuple(
            value if known.has_room(label, value, room) else UNNAMED
            for label, value in zip(metric.labels, as_served(given), strict=True)
        )

    def job_labels(self, app: str, job: str) -> Labels:
        """For all of a job's metrics, so that none has a name that another was denied."""
        labels = self.labels(catalogue.JOB_SECONDS, (app, job))
        known = self.values[catalogue.JOB_SECONDS]
        if labels in known or sum(name != UNNAMED for _, name in known) < self._max_jobs:
            return labels
        self._note_overflow(catalogue.JOB_SECONDS)
        return labels[0], UNNAMED

    def _place(self, metric: Metric, given: Labels) -> Labels:
        """The labels under which these count."""
        series = self.values[metric]
        if given in series:
            return given
        labels = self.labels(metric, given)
        is_full = len(series) >= self._cap(metric) and metric is not catalogue.SERIES_OVERFLOWS
        if is_full and labels not in series:
            labels = tuple(
                UNNAMED if name in _MERGED_LABELS or metric is catalogue.DEVICE_INFO else value
                for name, value in zip(metric.labels, labels, strict=True)
            )
        if labels != as_served(given):
            self._note_overflow(metric)
        return labels

    def _place_failure(self, given: Labels) -> Labels:
        """Beside its attempts, or 1 in 1,000 would read as 100%."""
        app, device, kernel, dimension, size_class, cause = given
        attempts = self._place(catalogue.LAUNCHES, (app, kernel, dimension, size_class))
        self.add(catalogue.LAUNCHES, attempts, 0)
        failures = catalogue.LAUNCH_FAILURES
        labels = (attempts[0], self.labels(failures, given)[1], *attempts[1:], cause)
        series = self.values[failures]
        if labels not in series and len(series) >= self._cap(failures):
            labels = (attempts[0], UNNAMED, *labels[2:])
        if labels[1:2] != as_served([device]):
            self._note_overflow(failures)
        return labels

    def _note_overflow(self, metric: Metric) -> None:
        self.add(catalogue.SERIES_OVERFLOWS, (metric.name,))
        if metric not in self._warned:
            self._warned.add(metric)
            structlog.get_logger().warning(
                "new series count under `other`", metric=metric.name, remedy="raise --max-series"
            )

    def _value(self, metric: Metric, labels: Labels, width: int) -> Value:
        series = self.values[metric]
        if metric is catalogue.LAUNCH_FAILURES:
            labels = self._place_failure(labels)
        elif labels not in series:
            labels = self._place(metric, labels)
        if labels not in series:
            self._admit(metric, labels, Value((0.0,) * width, self.now(), 0.0))
        value = series[labels]
        value.touched = self.now()
        self._changed.add((metric, labels))
        return value

    def _admit(self, metric: Metric, labels: Labels, value: Value) -> None:
        self.values[metric][labels] = value
        self._label_values(metric).count(metric, labels, 1)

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
        self._label_values(metric).count(metric, labels, -1)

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
        changes: dict[str, object] = dict.fromkeys(self._superseded)
        for metric, labels in keys:
            value = self.values[metric].get(labels)
            stored = value and [value.created, value.touched, *value.numbers]
            changes[_stored_key(metric.name, labels)] = stored
        return changes

    @property
    def unsaved(self) -> int:
        return len(self._changed)

    def mark_saved(self) -> None:
        for metric, labels in self._changed:
            if value := self.values[metric].get(labels):
                value.saved = value.numbers
        self._changed.clear()
        self._superseded.clear()

    def restore(self, stored: Mapping[str, Any]) -> None:
        for key, (created, touched, *numbers) in stored.items():
            name, *labels = json.loads(key)
            metric = catalogue.ALL.get(name)
            if metric is not None and len(labels) == len(metric.labels):
                value = Value(tuple(numbers), created, touched, saved=tuple(numbers))
                self._admit(metric, tuple(labels), value)
            elif metric in _LABELS_IN_0_1_0:
                self._superseded.append(key)
                old = dict(zip(_LABELS_IN_0_1_0[metric].split(), labels, strict=True))
                now_as = tuple(old.get(label, UNKNOWN_CAUSE) for label in metric.labels)
                self._merge(metric, now_as, Value(tuple(numbers), created, touched))

    def _merge(self, metric: Metric, labels: Labels, value: Value) -> None:
        if known := self.values[metric].get(labels):
            known.numbers = tuple(map(add, known.numbers, value.numbers))
            known.touched = max(known.touched, value.touched)
        else:
            self._admit(metric, labels, value)
        self._changed.add((metric, labels))
