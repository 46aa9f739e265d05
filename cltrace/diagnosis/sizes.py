"""Does failure depend on size? An exact test at every step between sizes, and a forecast.

Sizes are grouped four to a doubling. The smallest p is multiplied by the number of steps that were
tried for the kernel. The forecast fits run time as a power of size, over the largest sizes. It
leaves out sizes with failures, since a kernel that the watchdog cut short has a false time.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import linear_regression

from cltrace.detect.workload import BYTES, DIMENSIONS, EXPECTED, UNSIZED, Bucket, Key

LEVEL = 0.01
TEST = "one-sided Fisher exact test at each step between sizes, Bonferroni-corrected, level 0.01"
DEPENDENT = "size_dependent"
INDEPENDENT = "size_independent"
TOO_FEW = "too_few"
# With fewer failures or passes, a test that finds nothing has shown nothing.
_ENOUGH = 5
_FORECAST_POINTS = 4
_LEAST_GROWTH = 0.3
_WORST_MISFIT = math.log(1.5)
_LONGEST_REACH = 1000


@dataclass
class SizeClass:
    up_to: int
    device: str | None = None
    launches: int = 0
    passed: int = 0
    failures: int = 0
    mean_size: float | None = None  # of the launches whose own run time is known
    mean_seconds: float | None = None
    timing: str | None = None  # how the mean was taken


@dataclass
class Forecast:
    """Run time grows as size ** exponent, and reaches the watchdog's limit at `size`."""

    device: str
    watchdog_seconds: float
    size: float
    exponent: float
    timing: str


@dataclass
class Dimension:
    largest_ok: float | None
    smallest_failed: float | None
    p_value: float | None = None  # corrected
    threshold: float | None = None  # the smallest failed size above the most significant step
    classes: list[SizeClass] = field(default_factory=list)
    by_device: list[SizeClass] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)


@dataclass
class KernelSizes:
    kernel: str  # or the call, for an allocation or a transfer
    is_kernel: bool
    app: str
    launches: int
    failures: int
    shared_failures: int
    largest_ok_bytes: int | None
    smallest_failed_bytes: int | None
    verdict: str
    p_value: float | None
    dimensions: dict[str, Dimension]


def analyse(
    buckets: Mapping[Key, Bucket], watchdog_of: Callable[[str], float | None]
) -> list[KernelSizes]:
    """Most failures first. Allocations and transfers are listed only if they failed."""
    by_kernel: dict[tuple[str, str, bool], dict[Key, Bucket]] = defaultdict(dict)
    for key, bucket in buckets.items():
        if key.dimension != EXPECTED:
            by_kernel[key.app, key.kernel, key.is_kernel][key] = bucket
    found = [
        _kernel(app, kernel, own, watchdog_of)
        for (app, kernel, is_kernel), own in by_kernel.items()
        if is_kernel or any(bucket.failures for bucket in own.values())
    ]
    return sorted(found, key=lambda sizes: (-sizes.failures, -sizes.launches, sizes.kernel))


def _merged(
    buckets: Mapping[Key, Bucket], by: Callable[[Key], tuple[int, str]]
) -> list[tuple[tuple[int, str], Bucket]]:
    merged: dict[tuple[int, str], Bucket] = defaultdict(Bucket)
    for key, bucket in buckets.items():
        merged[by(key)].add(bucket)
    return sorted(merged.items())


def _kernel(
    app: str, kernel: str, buckets: dict[Key, Bucket], watchdog_of: Callable[[str], float | None]
) -> KernelSizes:
    dimensions = {}
    totals = {}
    steps_of = {}
    for name in DIMENSIONS:
        own = {key: bucket for key, bucket in buckets.items() if key.dimension == name}
        if own:
            total = totals[name] = _merged(own, lambda _: (0, ""))[0][1]
            steps = [bucket for _, bucket in _merged(own, lambda key: (key.step, ""))]
            steps_of[name] = [bucket for bucket in steps if bucket.passed or bucket.failures]
            dimensions[name] = Dimension(
                total.largest_ok,
                total.smallest_failed,
                classes=_classes(own, lambda key: (key.size_class, "")),
                by_device=_classes(own, lambda key: (key.size_class, key.device)),
                forecasts=_forecasts(own, watchdog_of),
            )
    # Bytes and work-items often rise together; the same table twice is one test, not two.
    tables = {
        tuple((bucket.passed, bucket.failures) for bucket in steps) for steps in steps_of.values()
    }
    tests = sum(max(len(table) - 1, 0) for table in tables)
    for name, steps in steps_of.items():
        if len(steps) > 1 and totals[name].failures and totals[name].passed:
            p_value, at = _most_significant_step(steps)
            dimensions[name].p_value = min(1.0, p_value * tests)
            if p_value * tests <= LEVEL:
                failed = [bucket.smallest_failed for bucket in steps[at:] if bucket.failures]
                dimensions[name].threshold = failed[0]
    total = Bucket()
    for key, bucket in buckets.items():
        if key.dimension in (BYTES, UNSIZED):
            total.add(bucket)
    p_values = [each.p_value for each in dimensions.values() if each.p_value is not None]
    return KernelSizes(
        *(kernel, next(iter(buckets)).is_kernel, app, total.attempts),
        *(total.failures, total.shared_failures),
        None if total.largest_ok is None else int(total.largest_ok),
        None if total.smallest_failed is None else int(total.smallest_failed),
        _verdict(min(p_values, default=1.0), total, list(dimensions.values())),
        min(p_values, default=None),
        dimensions,
    )


def _verdict(p_value: float, total: Bucket, dimensions: list[Dimension]) -> str:
    if p_value <= LEVEL:
        return DEPENDENT
    overlap = all(
        each.smallest_failed <= each.largest_ok
        for each in dimensions
        if each.smallest_failed is not None and each.largest_ok is not None
    )
    return INDEPENDENT if overlap and min(total.failures, total.passed) >= _ENOUGH else TOO_FEW


def _classes(
    buckets: Mapping[Key, Bucket], by: Callable[[Key], tuple[int, str]]
) -> list[SizeClass]:
    return [
        SizeClass(
            *(up_to, device or None, bucket.launches, bucket.passed, bucket.failures),
            *((*bucket.means, bucket.timing) if bucket.means else (None, None, None)),
        )
        for (up_to, device), bucket in _merged(buckets, by)
    ]


def _most_significant_step(steps: list[Bucket]) -> tuple[float, int]:
    failures = sum(bucket.failures for bucket in steps)
    total = failures + sum(bucket.passed for bucket in steps)
    best = (1.0, 0)
    above = 0
    failed_above = 0
    for at in range(len(steps) - 1, 0, -1):
        above += steps[at].passed + steps[at].failures
        failed_above += steps[at].failures
        best = min(best, (fisher_tail(failed_above, above, failures, total), at))
    return best


def fisher_tail(observed: int, drawn: int, failures: int, total: int) -> float:
    """The chance that `drawn` launches, picked at random, hold at least `observed` failures."""
    passes = total - failures
    if observed * total <= drawn * failures and min(drawn, failures) > 1000:
        return 1.0  # at most the expected number: never significant, and long to add up

    def log_choose(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    log_term = log_choose(failures, observed) + log_choose(passes, drawn - observed)
    log_term -= log_choose(total, drawn)
    tail = 0.0
    for count in range(observed, min(drawn, failures) + 1):
        term = math.exp(log_term)
        tail += term
        ratio = (failures - count) * (drawn - count) / ((count + 1) * (passes - drawn + count + 1))
        if ratio <= 0 or (ratio < 1 and term <= tail * 1e-12):
            break
        log_term += math.log(ratio)
    return min(tail, 1.0)


def _forecasts(
    buckets: Mapping[Key, Bucket], watchdog_of: Callable[[str], float | None]
) -> list[Forecast]:
    points: dict[str, list[tuple[float, float, str]]] = defaultdict(list)
    for (_, device), bucket in _merged(buckets, lambda key: (key.step // 2, key.device)):
        # A kernel that the watchdog cut short has a false time.
        if bucket.means and bucket.means[0] > 0 and not bucket.failures:
            points[device].append(
                (math.log(bucket.means[0]), math.log(bucket.means[1]), bucket.timing)
            )
    forecasts = []
    for device, known in points.items():
        limit = watchdog_of(device)
        # Fixed costs flatten the curve at small sizes, so only the largest are fitted.
        sizes, times, timings = zip(*known[-_FORECAST_POINTS:], strict=True)
        if not limit or sizes[-1] - sizes[0] < math.log(1.5):
            continue
        exponent, intercept = linear_regression(sizes, times)
        misfit = max(abs(intercept + exponent * x - y) for x, y in zip(sizes, times, strict=True))
        if exponent >= _LEAST_GROWTH and misfit <= _WORST_MISFIT:
            size = (math.log(limit) - intercept) / exponent
            if size - sizes[-1] <= math.log(_LONGEST_REACH):
                forecasts.append(Forecast(device, limit, math.exp(size), exponent, timings[-1]))
    return forecasts
