"""Where the devices' time went, by kernel and transfer."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cltrace.detect.figures import Cost, Costs
from cltrace.detect.workload import COUNTED_ONCE, DEVICE, SAMPLED, Bucket, Key
from cltrace.recording import apis
from cltrace.recording.model import UNNAMED


@dataclass
class ProfileEntry:
    kernel: str  # or the call, for a transfer
    is_kernel: bool
    launches: int
    bytes: int
    seconds: float
    share: float
    timing: str
    samples: int
    first_launch_seconds: float | None = None  # in a process, on average, with the driver's set-up
    later_launch_seconds: float | None = None  # the mean of the others


@dataclass
class Profile:
    entries: list[ProfileEntry]  # the costliest first
    false_times: int  # commands whose device times were left out


def takes_device_time(key: Key) -> bool:
    """Chooses each launch, transfer and command buffer once."""
    is_work = key.is_kernel or apis.is_device_work(apis.NUMBERS.get(key.kernel, 0))
    return key.dimension in COUNTED_ONCE and is_work


def profile_of(buckets: Mapping[Key, Bucket], costs: Costs | None = None) -> Profile:
    """Over all apps and devices."""
    merged: dict[tuple[str, bool], Bucket] = defaultdict(Bucket)
    for key, bucket in buckets.items():
        if takes_device_time(key):
            merged[key.kernel, key.is_kernel].add(bucket)
    entries = [
        ProfileEntry(
            *subject,
            bucket.attempts,
            bucket.bytes,
            bucket.seconds,
            0.0,
            bucket.timing,
            bucket.samples,
        )
        for subject, bucket in merged.items()
    ]
    for entry in entries:
        if entry.is_kernel and entry.kernel == UNNAMED:
            entry.launches = _unnamed_launches(merged)
    _set_first_launches_apart(entries, costs or {})
    once = (bucket for key, bucket in buckets.items() if key.dimension in COUNTED_ONCE)
    return _with_shares(entries, sum(bucket.false_times for bucket in once))


def profile_of_costs(costs: Costs) -> Profile:
    """Only a job's costs have all of its launches."""
    merged: dict[tuple[str, bool], Cost] = defaultdict(Cost)
    for key, cost in costs.items():
        if key.is_device_work:
            merged[key.name, key.role == apis.LAUNCH].add(cost)
    entries = [
        ProfileEntry(
            kernel=name,
            is_kernel=is_kernel,
            launches=cost.calls,
            bytes=cost.bytes,
            seconds=cost.seconds,
            share=0.0,
            timing=DEVICE if cost.device_seconds > cost.sampled_seconds else SAMPLED,
            samples=cost.samples,
        )
        for (name, is_kernel), cost in merged.items()
    ]
    _set_first_launches_apart(entries, costs)
    return _with_shares(entries, 0)


def _set_first_launches_apart(entries: list[ProfileEntry], costs: Costs) -> None:
    firsts: dict[str, Cost] = defaultdict(Cost)
    for key, cost in costs.items():
        if key.is_first_launch:
            firsts[key.name].add(cost)
    for entry in entries:
        if entry.is_kernel and (first := firsts.get(entry.kernel)):
            entry.first_launch_seconds = (first.host_seconds + first.seconds) / first.calls
            if (later := entry.launches - first.calls) > 0:
                entry.later_launch_seconds = max(entry.seconds - first.seconds, 0) / later


def _unnamed_launches(merged: Mapping[tuple[str, bool], Bucket]) -> int:
    """What the named kernels leave of the whole: a launch of which half was overwritten may have
    its beginning under its name and its end here, or the other way round."""
    whole = Bucket()
    named = 0
    for (kernel, is_kernel), bucket in merged.items():
        if is_kernel:
            whole.add(bucket)
            named += 0 if kernel == UNNAMED else bucket.attempts
    return max(whole.attempts - named, 0)


def profile_since(earlier: Profile, later: Profile) -> Profile:
    """What one process has added between two profiles."""
    known = {(entry.kernel, entry.is_kernel): entry for entry in earlier.entries}
    entries = []
    for entry in later.entries:
        before = known.get((entry.kernel, entry.is_kernel))
        added: dict[str, Any] = {
            name: max(getattr(entry, name) - getattr(before, name, 0), 0)
            for name in ("launches", "bytes", "seconds", "samples")
        }
        if added["launches"]:
            entries.append(replace(entry, **added))
    return _with_shares(entries, later.false_times - earlier.false_times)


def _with_shares(entries: list[ProfileEntry], false_times: int) -> Profile:
    busy = sum(entry.seconds for entry in entries)
    for entry in entries:
        entry.share = entry.seconds / busy if busy else 0.0
    entries.sort(key=lambda entry: (-entry.seconds, -entry.launches, entry.kernel))
    return Profile(entries, false_times)
