"""Whether each kernel and transfer takes longer than in an earlier run, size for size."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from cltrace.detect.workload import DIMENSIONS, SAMPLED, Bucket, Key
from cltrace.diagnosis.profile import ProfileEntry, profile_of

FEWEST_LAUNCHES = 5  # whose spread says anything
_STANDARD_ERRORS = 3
_SAMPLE_SECONDS = 0.001
LEAST_CHANGE = 0.005  # anything less reads as 1.00x

_BySize = dict[tuple[str, int], Bucket]  # by dimension and step


@dataclass(frozen=True)
class Change:
    """Of the mean time of a launch. `noise` is in seconds too, and None where it is unknown."""

    seconds: float
    old_seconds: float
    noise: float | None
    load: float = 1.0  # the factor that a busier machine may account for; the noise includes it

    @property
    def ratio(self) -> float | None:
        return self.seconds / self.old_seconds if self.old_seconds else None

    @property
    def ratio_noise(self) -> float | None:
        return self.noise / self.old_seconds if self.noise and self.old_seconds else None

    @property
    def verdict(self) -> str:
        if self.noise is None:
            return "unknown"
        if abs(self.seconds - self.old_seconds) <= max(self.noise, LEAST_CHANGE * self.old_seconds):
            return "within_noise"
        return "slower" if self.seconds > self.old_seconds else "faster"

    def exceeds(self, ratio: float) -> bool:
        return self.verdict == "slower" and self.seconds / self.load > ratio * self.old_seconds

    def could_hide(self, ratio: float) -> bool:
        """Whether a slowdown by this much may be there, and would pass for noise."""
        allowed = (ratio - 1) * self.old_seconds
        least = max(allowed, allowed + self.old_seconds - self.seconds)
        return self.noise is not None and self.noise > least


@dataclass(frozen=True)
class SizeChange:
    dimension: str
    size: float
    launches: int
    old_launches: int
    change: Change


@dataclass(frozen=True)
class NewSize:
    dimension: str
    size: float
    launches: int
    seconds: float  # of each


@dataclass(frozen=True)
class Compared:
    entry: ProfileEntry
    change: Change | None = None  # at the new run's mix of the sizes that both ran
    sizes: list[SizeChange] = field(default_factory=list)
    remark: str = ""  # why there is no verdict
    new_sizes: list[NewSize] = field(default_factory=list)  # which the old run lacks

    @property
    def _changes(self) -> list[Change]:
        return [each for each in (self.change, *(size.change for size in self.sizes)) if each]

    def exceeds(self, ratio: float) -> bool:
        return any(change.exceeds(ratio) for change in self._changes)

    def could_hide(self, ratio: float) -> bool:
        return not self.exceeds(ratio) and any(each.could_hide(ratio) for each in self._changes)

    @property
    def verdict(self) -> str:
        return self.change.verdict if self.change and not self.remark else "unknown"

    @property
    def is_judged(self) -> bool:
        return self.change is not None and self.change.noise is not None


@dataclass(frozen=True)
class Comparison:
    rows: list[Compared]  # in the new profile's order
    gone: list[ProfileEntry]  # only in the old one
    false_times: int = 0


def compare(new: Mapping[Key, Bucket], old: Mapping[Key, Bucket], load: float = 1.0) -> Comparison:
    """Over all apps and devices: a release may run under another name, or on another card."""
    sizes = _by_subject(new)
    old_sizes = _by_subject(old)
    earlier = {(entry.kernel, entry.is_kernel): entry for entry in profile_of(old).entries}
    rows = []
    profile = profile_of(new)
    for entry in profile.entries:
        subject = entry.kernel, entry.is_kernel
        if (before := earlier.pop(subject, None)) is None:
            rows.append(Compared(entry, remark="new"))
        elif before.timing != entry.timing:
            rows.append(Compared(entry, remark=f"{entry.timing} time against {before.timing}"))
        else:
            row = _allowing_for(load, _compared(entry, sizes[subject], old_sizes[subject]))
            rows.append(_minding_growth(row, before))
    return Comparison(rows, list(earlier.values()), profile.false_times)


def _minding_growth(row: Compared, before: ProfileEntry) -> Compared:
    """A quicker transfer is no gain if far more is moved, nor a quicker size beside new ones."""
    is_partial = row.new_sizes or any(size.change.noise is None for size in row.sizes)
    has_grown = row.entry.seconds > before.seconds and (is_partial or not row.entry.is_kernel)
    if row.verdict == "faster" and has_grown:
        return replace(row, remark="more time in all")
    return row


def _allowing_for(load: float, row: Compared) -> Compared:
    def widened(change: Change) -> Change:
        if change.noise is None:
            return change
        return replace(change, noise=change.noise + change.seconds * (1 - 1 / load), load=load)

    sizes = [replace(size, change=widened(size.change)) for size in row.sizes]
    return replace(row, change=row.change and widened(row.change), sizes=sizes)


def _by_subject(buckets: Mapping[Key, Bucket]) -> dict[tuple[str, bool], _BySize]:
    merged: dict[tuple[str, bool], _BySize] = defaultdict(lambda: defaultdict(Bucket))
    for key, bucket in buckets.items():
        if key.dimension in DIMENSIONS and bucket.timed:
            merged[key.kernel, key.is_kernel][key.dimension, key.step].add(bucket)
    return merged


def _compared(entry: ProfileEntry, new: _BySize, old: _BySize) -> Compared:
    shared = sorted(new.keys() & old.keys())
    if not shared:
        return Compared(entry, remark="no size in common")

    def merit(dimension: str) -> tuple[bool, int]:
        """The one that tells most sizes apart, or a larger input could pass for a slowdown."""
        has_shared = any(each == dimension for each, _ in shared)
        return has_shared, sum(each == dimension for each, _ in new.keys() | old.keys())

    dimension = max(DIMENSIONS, key=merit)
    sizes = [_size_change(dimension, new[at], old[at]) for at in shared if at[0] == dimension]
    judged = [size for size in sizes if size.change.noise is not None]
    weighed = [(size.launches, size.change) for size in judged or sizes]
    launches = sum(count for count, _ in weighed)
    whole = Change(
        sum(count * change.seconds for count, change in weighed) / launches,
        sum(count * change.old_seconds for count, change in weighed) / launches,
        math.hypot(*(count * (c.noise or 0) for count, c in weighed)) / launches
        if judged
        else None,
    )
    is_few = all(min(size.launches, size.old_launches) < FEWEST_LAUNCHES for size in sizes)
    remark = "" if judged else "too few launches" if is_few else "no spread was recorded"
    new_sizes = [
        NewSize(
            dimension, each.timed_size / each.timed, each.timed, each.timed_seconds / each.timed
        )
        for at, each in sorted(new.items())
        if at[0] == dimension and at not in old
    ]
    return Compared(entry, whole, sizes, remark, new_sizes)


def _size_change(dimension: str, new: Bucket, old: Bucket) -> SizeChange:
    size = new.timed_size / new.timed
    old_size = old.timed_size / old.timed
    seconds = new.timed_seconds / new.timed
    old_seconds = old.timed_seconds / old.timed
    margins = (_margin(new), _margin(old))
    noise = None
    if margins[0] is not None and margins[1] is not None:
        # Sizes within one step differ by up to 19%, and the time may follow their square.
        by_size = old_seconds * abs((size / old_size) ** 2 - 1) if old_size else 0
        noise = math.hypot(margins[0], margins[1]) + by_size
    return SizeChange(dimension, size, new.timed, old.timed, Change(seconds, old_seconds, noise))


def _margin(bucket: Bucket) -> float | None:
    """Of the mean. The launches' measured times hold the sampling's error as well as their own."""
    count = bucket.timed
    if count < FEWEST_LAUNCHES or not bucket.has_sampler:
        return None
    one_sample = _SAMPLE_SECONDS / count if bucket.timing == SAMPLED else 0
    return standard_margin(count, bucket.timed_seconds, bucket.squared_seconds, one_sample)


def standard_margin(count: int, total: float, squared: float, least_error: float = 0) -> float:
    """Of the mean of some times, from their sum and the sum of their squares."""
    mean = total / count
    variance = max(squared / count - mean * mean, 0) * count / (count - 1)
    return _students_t(count - 1) * max(math.sqrt(variance / count), least_error)


def _students_t(degrees: int) -> float:
    """Widens the standard errors for few launches (Abramowitz and Stegun, 26.7.5)."""
    z = _STANDARD_ERRORS
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + math.fsum(term / degrees**power for power, term in enumerate(terms, 1))
