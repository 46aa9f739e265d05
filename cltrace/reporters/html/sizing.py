"""Run time and failures against size, for one kernel."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from cltrace.detect.facts import WATCHDOG_SECONDS_AT_LEAST, Facts, Stall
from cltrace.detect.workload import BYTES, JOB_SIZE, UNSIZED, WORK_ITEMS, Bucket, Key
from cltrace.diagnosis.sizes import (
    INDEPENDENT,
    TOO_FEW,
    Dimension,
    KernelSizes,
    analyse,
)
from cltrace.reporters.terminal.sizes import format_size
from cltrace.text import format_seconds

_TITLES = {BYTES: "bytes", WORK_ITEMS: "work-items", JOB_SIZE: "job size"}
_PHRASES = {BYTES: "{}", WORK_ITEMS: "{} work-items", JOB_SIZE: "job size {}"}


@dataclass(frozen=True)
class SizeRow:
    """The launches of one step of size, on one device."""

    step: int
    device: str
    size: str
    passed: int
    failures: int


@dataclass
class Sizing:
    sizes: KernelSizes
    buckets: Mapping[Key, Bucket]
    steps: dict[str, list[Bucket]]  # by dimension, smallest first
    dimension: str  # the most significant
    watchdog_seconds: float | None

    def finding(self, dimension: str) -> str | None:
        """What the sizes say about the failures, in a sentence."""
        found, shown = self.sizes, self.sizes.dimensions[dimension]
        if not found.failures:
            return None
        if found.verdict == INDEPENDENT:
            return "Not a matter of size: the same sizes pass and fail."
        if _is_split(shown):
            passed = _phrase(dimension, shown.largest_ok)
            return (
                f"Worked up to {passed}, failed from {_phrase(dimension, shown.smallest_failed)}."
            )
        if shown.threshold is not None:
            return f"Fails more often from {_phrase(dimension, shown.threshold)}."
        return None

    @property
    def has_too_few(self) -> bool:
        return bool(self.sizes.failures) and self.sizes.verdict == TOO_FEW

    def forecasts(self, dimension: str) -> list[str]:
        return [
            f"On {forecast.device}, about {_phrase(dimension, forecast.size)} would reach the "
            f"{format_seconds(forecast.watchdog_seconds)} watchdog, by {forecast.timing} times."
            for forecast in self.sizes.dimensions[dimension].forecasts[:4]
        ]

    @property
    def timings(self) -> set[str]:
        return {bucket.timing for steps in self.steps.values() for bucket in steps if bucket.means}

    def rows(self, dimension: str) -> list[SizeRow]:
        """Smallest first."""
        rows = [
            SizeRow(
                key.step, key.device, _sizes_in(dimension, bucket), bucket.passed, bucket.failures
            )
            for key, bucket in self.buckets.items()
            if key.dimension == dimension and (bucket.passed or bucket.failures)
        ]
        return sorted(rows, key=lambda row: (row.step, row.device))

    def telling_rows(self, dimension: str, most: int) -> list[SizeRow]:
        """Of too many, the smallest that failed and then the largest that passed."""
        rows = self.rows(dimension)
        failed = [row for row in rows if row.failures][: most * 3 // 4]
        others = [row for row in rows if row not in failed]
        kept = {*failed, *others[len(failed) - most :]}
        return [row for row in rows if row in kept]

    def without_size(self, dimension: str) -> int:
        """The launches that are in no row, since they had no such size or it was not kept."""
        ended: Counter[str] = Counter()
        for key, bucket in self.buckets.items():
            ended[key.dimension] += bucket.passed + bucket.failures
        return max(ended[BYTES] + ended[UNSIZED] - ended[dimension], 0)

    @property
    def device_rates(self) -> list[SizeRow]:
        """Device against device, at the size that failed most, if several ran that size."""
        rows = self.rows(self.dimension)
        worst = max(rows, key=lambda row: row.failures, default=None)
        same = [row for row in rows if worst and worst.failures and row.step == worst.step]
        return sorted(same, key=lambda row: -row.failures)[:4] if len(same) > 1 else []

    def chart(self, facts: Facts | None) -> dict[str, Any]:
        return {
            "shown": self.dimension,
            "watchdog": self.watchdog_seconds,
            "dimensions": {name: self._dimension(name, facts) for name in self.steps},
        }

    def _dimension(self, name: str, facts: Facts | None) -> dict[str, Any]:
        dimension, steps = self.sizes.dimensions[name], self.steps[name]
        return {
            "title": _TITLES[name],
            "timed": [[*bucket.means, bucket.timed] for bucket in steps if bucket.means],
            "passed": [[bucket.largest_ok, bucket.passed] for bucket in steps if bucket.passed],
            "failed": [
                [bucket.smallest_failed, bucket.failures] for bucket in steps if bucket.failures
            ],
            "threshold": dimension.threshold,
            "between": [dimension.largest_ok, dimension.smallest_failed]
            if _is_split(dimension)
            else None,
            "incident": self._incident_point(name, facts) if facts else None,
        }

    def _incident_point(self, name: str, facts: Facts) -> list[float] | None:
        call = facts.work.longest
        if not call or call.kernel != self.sizes.kernel:
            return None
        size = {BYTES: call.bytes, WORK_ITEMS: call.work_items, JOB_SIZE: call.job_size}[name]
        seconds = max(facts.work.run_seconds, facts.seconds if isinstance(facts, Stall) else 0)
        return [size, seconds] if size and seconds >= WATCHDOG_SECONDS_AT_LEAST else None


def _phrase(dimension: str, size: float | None) -> str:
    return _PHRASES[dimension].format(format_size(dimension, size))


def _sizes_in(dimension: str, bucket: Bucket) -> str:
    known = sorted(size for size in (bucket.largest_ok, bucket.smallest_failed) if size is not None)
    sizes = dict.fromkeys(format_size(dimension, size) for size in known)
    return _PHRASES[dimension].format(" to ".join(sizes))


def _is_split(dimension: Dimension) -> bool:
    passed, failed = dimension.largest_ok, dimension.smallest_failed
    return passed is not None and failed is not None and passed < failed


def sizing_of(
    buckets: Mapping[Key, Bucket],
    app: str,
    kernel: str | None,
    watchdog_of: Callable[[str], float | None],
) -> Sizing | None:
    every = {
        key: bucket for key, bucket in buckets.items() if key.kernel == kernel and key.app == app
    }
    own = {key: bucket for key, bucket in every.items() if key.dimension in _TITLES}
    found = analyse(own, watchdog_of)
    if not found:
        return None
    merged: dict[str, dict[int, Bucket]] = {
        name: defaultdict(Bucket) for name in found[0].dimensions
    }
    for key in sorted(own, key=lambda key: key.step):
        merged.get(key.dimension, defaultdict(Bucket))[key.step].add(own[key])
    steps = {name: list(by_step.values()) for name, by_step in merged.items()}

    def significance(name: str) -> tuple[bool, bool, int]:
        dimension = found[0].dimensions[name]
        return dimension.threshold is not None, _is_split(dimension), len(steps[name])

    limits = filter(None, map(watchdog_of, {key.device for key in own}))
    return Sizing(found[0], every, steps, max(steps, key=significance), min(limits, default=None))
