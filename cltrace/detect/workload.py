"""Launches, failures and time by size: the table behind `sizes`, `profile` and their metrics."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cltrace.recording.model import UNNAMED

BYTES, WORK_ITEMS, JOB_SIZE = DIMENSIONS = ("bytes", "work_items", "job_size")
# In place of a dimension: calls whose size was not kept, and calls within expected_errors().
UNSIZED = "unsized"
EXPECTED = "expected"
COUNTED_ONCE = (BYTES, UNSIZED, EXPECTED)  # every call is under exactly one of these
DEVICE = "device"
SAMPLED = "sampled"
POLLED = "polled"
ENOUGH_SAMPLES = 10
STEPS_PER_DOUBLING = 4
MAX_KERNELS = 1000
MAX_BUCKETS = 50_000


def steps_of(sizes: ArrayLike) -> NDArray[np.int64]:
    steps = np.ceil(STEPS_PER_DOUBLING * np.log2(np.maximum(sizes, 1)))
    return np.asarray(np.minimum(steps, 64 * STEPS_PER_DOUBLING), np.int64)


class Key(NamedTuple):
    app: str
    kernel: str
    is_kernel: bool
    device: str
    dimension: str
    step: int  # sizes up to 2 ** (step / STEPS_PER_DOUBLING)

    @property
    def size_class(self) -> int:
        """The power of two that the sizes do not exceed."""
        return int(2 ** -(-self.step // STEPS_PER_DOUBLING))


@dataclass
class Bucket:
    launches: int = 0
    passed: int = 0
    failures: int = 0
    shared_failures: int = 0  # in which another kernel, or another size, was a suspect too
    largest_ok: float | None = None
    smallest_failed: float | None = None
    timed: int = 0  # launches behind the mean run time, with their seconds and sizes summed
    timed_seconds: float = 0.0
    timed_size: float = 0.0
    bytes: int = 0  # only under COUNTED_ONCE
    device_seconds: float = 0.0
    sampled_seconds: float = 0.0
    polled_seconds: float = 0.0
    samples: int = 0
    squared_seconds: float = 0.0  # each timed launch's, summed; 0 where the recorder kept none
    has_sampler: bool = False  # then a command with no time was too short to be sampled
    false_times: int = 0

    @property
    def attempts(self) -> int:
        """Some launches are known only by how they ended."""
        return max(self.launches, self.passed + self.failures)

    @property
    def seconds_by_timing(self) -> dict[str, float]:
        return {
            SAMPLED: self.sampled_seconds,
            DEVICE: self.device_seconds,
            POLLED: self.polled_seconds,
        }

    @property
    def seconds(self) -> float:
        # An old store has only the seconds behind the mean.
        return max(sum(self.seconds_by_timing.values()), self.timed_seconds)

    @property
    def timing(self) -> str:
        """How most of the time was taken."""
        timing, seconds = max(self.seconds_by_timing.items(), key=lambda item: item[1])
        return timing if seconds or self.has_sampler else POLLED

    @property
    def means(self) -> tuple[float, float] | None:
        """The mean size and run time, if enough is known to tell."""
        too_few = self.timing == SAMPLED and self.samples < ENOUGH_SAMPLES
        if too_few or not self.timed or self.timed_seconds <= 0:
            return None
        return self.timed_size / self.timed, self.timed_seconds / self.timed

    def add(self, other: "Bucket") -> None:
        self.launches += other.launches
        self.passed += other.passed
        self.failures += other.failures
        self.shared_failures += other.shared_failures
        self.timed += other.timed
        self.timed_seconds += other.timed_seconds
        self.timed_size += other.timed_size
        self.bytes += other.bytes
        self.device_seconds += other.device_seconds
        self.sampled_seconds += other.sampled_seconds
        self.polled_seconds += other.polled_seconds
        self.samples += other.samples
        self.squared_seconds += other.squared_seconds
        self.has_sampler |= other.has_sampler
        self.false_times += other.false_times
        if other.largest_ok is not None:
            self.largest_ok = max(other.largest_ok, self.largest_ok or 0.0)
        if other.smallest_failed is not None:
            known = math.inf if self.smallest_failed is None else self.smallest_failed
            self.smallest_failed = min(other.smallest_failed, known)


Counts = list[tuple[Key, Bucket]]


class SizeTable:
    def __init__(self) -> None:
        self.buckets: dict[Key, Bucket] = {}
        self.passed: dict[tuple[str, str], int] = {}  # by app and kernel
        self.changed: set[Key] = set()

    def add(self, counts: Iterable[tuple[Key, Bucket]]) -> None:
        for key, bucket in counts:
            if key not in self.buckets:
                key = self._admit(key, bucket)
                self.buckets.setdefault(key, Bucket())
            self.buckets[key].add(bucket)
            self.changed.add(key)
            known = self.passed.get((key.app, key.kernel), 0)
            self.passed[key.app, key.kernel] = known + (
                bucket.passed if key.dimension in (BYTES, UNSIZED) else 0
            )

    def _admit(self, key: Key, bucket: Bucket) -> Key:
        room = 2 if bucket.failures else 1  # kernels that fail may go past the caps
        is_known = (key.app, key.kernel) in self.passed
        if len(self.buckets) < room * MAX_BUCKETS and (
            is_known or len(self.passed) < room * MAX_KERNELS
        ):
            return key
        return key._replace(app=UNNAMED, kernel=UNNAMED, device=UNNAMED)
