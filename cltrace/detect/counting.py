"""Turns rows, and what the totals hold beyond them, into counts by size."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cltrace.detect.workload import (
    BYTES,
    DIMENSIONS,
    EXPECTED,
    JOB_SIZE,
    UNSIZED,
    WORK_ITEMS,
    Bucket,
    Counts,
    Key,
    steps_of,
)
from cltrace.recording import apis, layout, records
from cltrace.recording.model import Names
from cltrace.recording.records import Mask, Table
from cltrace.recording.totals import Remainder

Sizes = NDArray[np.float64]
_TIMED_BY_POLLING_SECONDS = 0.5
_TIMES = ("timed_seconds", "timed_size", "device_seconds", "polled_seconds")

# Allocations and transfers can fail for their size too; they go under the call's name.
SIZED = records.DEVICE_WORK | records.having_role(apis.ALLOCATE)


def _subject(
    app: str, names: Names, api: int, device: int, kernel: int
) -> tuple[str, str, bool, str]:
    is_kernel = api == records.LAUNCH
    name = names.kernel(kernel) if is_kernel else names.api(api)
    return app, name, is_kernel, names.device(device).label


def count_rows(
    app: str,
    names: Names,
    rows: Table,
    *,
    begun: Mask | None = None,
    returned: Mask | None = None,
    settled: Mask | None = None,
    passed: Mask | None = None,
    failed: Mask | None = None,
) -> Counts:
    """Group the rows by kernel, device and size. Each mask says which rows count for a figure:
    those `returned` give their bytes, and those `settled` their time."""
    api = rows["api"].astype(np.int64)
    expected = rows["expected"] != 0
    chosen = np.zeros(len(rows), bool)
    for mask in (begun, returned, settled, passed, failed):
        chosen |= False if mask is None else mask
    chosen &= SIZED[api]
    if not chosen.any():
        return []
    is_launch = api == records.LAUNCH
    sizes = {
        BYTES: rows["bytes"].astype(np.float64),
        WORK_ITEMS: np.where(is_launch, records.work_items(rows), np.nan),
        JOB_SIZE: np.ascontiguousarray(rows["job_size"]),
    }
    failed = None if failed is None else failed & ~expected
    given = {"launches": begun, "passed": passed, "failures": failed}
    figures: dict[str, NDArray[Any]] = {k: mask for k, mask in given.items() if mask is not None}
    figures |= _times(rows, settled, None if passed is None else passed & is_launch)
    moved = {} if returned is None else {"bytes": sizes[BYTES] * returned}
    owner = api << 24 | rows["device"].astype(np.int64) << 16 | rows["kernel"]
    counts = []
    for dimension, size in (*sizes.items(), (EXPECTED, np.zeros(len(rows)))):
        known = chosen & (expected == (dimension == EXPECTED)) & (size >= 0) & (size < np.inf)
        own = figures | moved if dimension in (BYTES, EXPECTED) else figures
        for group, bucket in _buckets(np.flatnonzero(known), owner, size, own):
            subject = _subject(app, names, group >> 34, group >> 26 & 0xFF, group >> 10 & 0xFFFF)
            counts.append((Key(*subject, dimension, group & 0x3FF), bucket))
    return counts


def _times(rows: Table, settled: Mask | None, passed: Mask | None) -> dict[str, NDArray[Any]]:
    """Of the rows whose time no total holds."""
    own = rows["total"] == 0
    if not own.any():
        return {}
    seconds = records.run_seconds(rows)
    figures = dict[str, NDArray[Any]]()
    if settled is not None:
        figures["device_seconds"], figures["polled_seconds"] = (
            part * settled for part in records.seconds_by_timing(rows, seconds)
        )
        figures["false_times"] = settled & (rows["false_times"] != 0)
    if passed is not None:
        timed = figures["timed"] = _ran_alone(rows, passed, seconds) & own
        figures["timed_seconds"] = np.where(timed, seconds, 0)
    return {name: values for name, values in figures.items() if values.any()}


def _ran_alone(rows: Table, passed: Mask, seconds: NDArray[np.float64]) -> Mask:
    """Which run times belong to one launch alone."""
    at = np.flatnonzero(passed)
    seen = rows["seen"][at]
    same = seen[1:] == seen[:-1]
    alone = np.zeros(len(rows), bool)
    alone[at] = ~(np.append(same, False) | np.append(False, same))[: len(at)]
    prompt = alone & (rows["status_flags"] & layout.WAITED != 0)
    usable = prompt | (rows["device_end"] != 0) | (seconds >= _TIMED_BY_POLLING_SECONDS)
    return np.asarray(passed & usable & ~np.isnan(seconds))


def _buckets(
    at: NDArray[np.intp],
    owner: NDArray[np.int64],
    size: Sizes,
    figures: Mapping[str, NDArray[Any]],
) -> Iterator[tuple[int, Bucket]]:
    if not len(at):
        return
    keys = owner[at] << 10 | steps_of(size[at])
    order = np.argsort(keys)
    keys = keys[order]
    at = at[order]
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    size = size[at]
    ordered = {name: values[at] for name, values in figures.items()}
    if "timed" in ordered:
        ordered["timed_size"] = size * ordered["timed"]
    columns = {}
    for name, values in ordered.items():
        sums = np.add.reduceat(values, starts, dtype=np.float64).tolist()
        columns[name] = sums if name in _TIMES else list(map(int, sums))
    for name, of, extreme in (
        ("largest_ok", "passed", np.fmax),
        ("smallest_failed", "failures", np.fmin),
    ):
        if of in ordered:
            found = extreme.reduceat(np.where(ordered[of], size, np.nan), starts).tolist()
            columns[name] = [None if math.isnan(each) else each for each in found]
    for key, *fields in zip(keys[starts].tolist(), *columns.values(), strict=True):
        yield key, Bucket(**dict(zip(columns, fields, strict=True)))


def count_remainders(app: str, names: Names, remainders: Iterable[Remainder]) -> Counts:
    counts = []
    for gained in remainders:
        if SIZED[gained.api]:
            subject = _subject(app, names, gained.api, gained.device, gained.kernel)
            ranges = _known_sizes(gained.sized, gained.smallest, gained.largest)
            for dimension, smallest, largest in [(EXPECTED, 0, 0)] if gained.expected else ranges:
                bucket = Bucket(
                    launches=gained.calls,
                    passed=gained.completed,
                    timed=gained.timed,
                    timed_seconds=(gained.sampled_ns + gained.device_ns) / 1e9,
                    timed_size=gained.timed * (smallest + largest) / 2,
                    bytes=0 if dimension in (WORK_ITEMS, JOB_SIZE) else gained.bytes,
                    device_seconds=gained.device_ns / 1e9,
                    sampled_seconds=gained.sampled_ns / 1e9,
                    samples=gained.samples,
                    squared_seconds=gained.squared_us / 1e12,
                    has_sampler=True,
                )
                if gained.completed and dimension in DIMENSIONS:
                    bucket.largest_ok = largest if gained.largest_passed else smallest
                step = int(steps_of(np.asarray(largest)))
                counts.append((Key(*subject, dimension, step), bucket))
    return counts


def count_lost_refusals(
    app: str, names: Names, totals: Table, by_total: Mapping[int, int], were_for_size: bool
) -> Counts:
    """Any refused launch is a failure of its size; another call only if its error says so."""
    counts = []
    for index, failures in by_total.items():
        total = totals[index]
        api, device, kernel = (int(total[name]) for name in ("api", "device", "kernel"))
        if total["expected"] or not (api == records.LAUNCH or (SIZED[api] and were_for_size)):
            continue
        subject = _subject(app, names, api, device, kernel)
        ranges = _known_sizes(bool(total["sized"]), total["smallest"], total["largest"])
        for dimension, _, largest in ranges:
            # Which of the total's sizes failed is unknown, so the least is claimed.
            failed_size = float(largest) if dimension in DIMENSIONS else None
            key = Key(*subject, dimension, int(steps_of(np.asarray(largest))))
            counts.append((key, Bucket(failures=failures, smallest_failed=failed_size)))
    return counts


def _known_sizes(
    is_sized: bool, smallest: Iterable[float], largest: Iterable[float]
) -> list[tuple[str, float, float]]:
    sizes = zip(DIMENSIONS, smallest, largest, strict=True)
    known = [(name, low, high) for name, low, high in sizes if 0 <= low <= high < 2**200]
    return known if is_sized and known and known[0][0] == BYTES else [(UNSIZED, 0, 0)]
