"""How much more input one run of a program had than another. No factor here is below 1.

The number of inputs comes from the jobs' runs, and their size from the jobs' `size`. Without those,
both are guessed from the launches and transfers.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from cltrace.detect.figures import JobRuns
from cltrace.detect.workload import BYTES, WORK_ITEMS, Bucket, Key
from cltrace.diagnosis.comparison import FEWEST_LAUNCHES
from cltrace.diagnosis.profile import takes_device_time

Buckets = Mapping[Key, Bucket]


def work_in(buckets: Buckets) -> Iterator[tuple[Key, Bucket]]:
    return ((key, bucket) for key, bucket in buckets.items() if takes_device_time(key))


def of_inputs(new: Buckets, old: Buckets) -> float:
    """For a program without jobs. More inputs bring more launches and more transfers alike, so
    the lesser rise counts."""
    rises = []
    for is_kernel in (True, False):
        now, before = (
            sum(bucket.attempts for key, bucket in work_in(each) if key.is_kernel == is_kernel)
            for each in (new, old)
        )
        if before >= FEWEST_LAUNCHES:
            rises.append(now / before)
    return max(min(rises, default=1), 1)


def of_job_size(job: JobRuns, old: JobRuns) -> float | None:
    """None unless both gave their runs a size."""
    means = []
    for each in (job, old):
        sized = each.first.sized + each.later.sized
        means.append((each.first.size + each.later.size) / sized if sized else 0)
    return max(means[0] / means[1], 1) if all(means) else None


def of_size(new: Buckets, old: Buckets) -> float:
    """By the buffers and work-items of the kernels that both ran, each weighed by its old time."""
    return max(
        _of_dimension(_by_kernel(new, by), _by_kernel(old, by)) for by in (BYTES, WORK_ITEMS)
    )


def _by_kernel(buckets: Buckets, dimension: str) -> dict[str, Bucket]:
    merged: dict[str, Bucket] = defaultdict(Bucket)
    for key, bucket in buckets.items():
        if key.is_kernel and key.dimension == dimension and bucket.timed and bucket.timed_size:
            merged[key.kernel].add(bucket)
    return merged


def _of_dimension(new: dict[str, Bucket], old: dict[str, Bucket]) -> float:
    weighed = weights = 0.0
    for kernel in new.keys() & old.keys():
        now, before = new[kernel], old[kernel]
        weight = before.timed_seconds + before.timed * 1e-6  # some were too short to be sampled
        weighed += weight * (now.timed_size / now.timed) / (before.timed_size / before.timed)
        weights += weight
    return max(weighed / weights, 1) if weights else 1
