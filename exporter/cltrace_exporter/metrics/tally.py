"""Counts a batch of calls into the series."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from cltrace.detect.workload import BYTES, EXPECTED, UNSIZED, Counts, Key
from cltrace.diagnosis.profile import takes_device_time
from cltrace.recording import apis, records
from cltrace.recording.assembler import Batch
from cltrace.recording.model import UNNAMED, Names
from cltrace.recording.totals import Remainder
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.series import Labels, SeriesSet

Keys = NDArray[np.int64]
_BUCKETS = np.array(metric.BUCKETS)
_WINDOW_SECONDS = 300
_IS_TRANSFER = records.having_role(apis.TRANSFER)


class LongestRuns:
    """The longest run of each kernel in this window and the one before."""

    def __init__(self, max_series: int) -> None:
        self._window, self._most = 0, max_series // 2
        self._now: dict[Labels, float] = {}
        self._before: dict[Labels, float] = {}

    def note(self, labels: Labels, seconds: float) -> None:
        if labels in self._now or len(self._now) < self._most:
            self._now[labels] = max(seconds, self._now.get(labels, 0))

    def read(self, monotonic: float) -> dict[Labels, float]:
        window = int(monotonic // _WINDOW_SECONDS)
        if window != self._window:
            self._before, self._now, self._window = self._now, {}, window
        return {
            labels: max(self._now.get(labels, 0), self._before.get(labels, 0))
            for labels in self._now | self._before
        }


def _sums(keys: Keys, weights: NDArray[np.float64] | None = None) -> Iterator[tuple[int, float]]:
    sums = np.bincount(keys, weights)
    found = np.flatnonzero(sums)
    return zip(found.tolist(), sums[found].tolist(), strict=True)


def _histograms(
    keys: Keys, seconds: NDArray[np.float64]
) -> Iterator[tuple[int, list[float], float]]:
    """For each key: the counts by bucket followed by the sum, and the maximum."""
    if not len(keys):
        return
    distinct, group = np.unique(keys, return_inverse=True)
    width = len(_BUCKETS) + 1
    cells = group * width + np.searchsorted(_BUCKETS, seconds)
    counts = np.bincount(cells, minlength=len(distinct) * width).reshape(-1, width)
    table = np.column_stack([counts, np.bincount(group, seconds)])
    longest = np.zeros(len(distinct))
    np.maximum.at(longest, group, seconds)
    yield from zip(distinct.tolist(), table.tolist(), longest.tolist(), strict=True)


def count_batch(
    series: SeriesSet, longest: LongestRuns | None, app: str, owner: str, names: Names, batch: Batch
) -> None:
    """`longest` is None for a recording that is too old to say anything of the present."""
    series.add(metric.RECORDS, (app,), batch.records)
    if batch.lost:
        series.add(metric.RECORDS_LOST, (app,), batch.lost)
    rows = batch.rows
    api, state = rows["api"].astype(np.int64), rows["state"]
    device = rows["device"].astype(np.int64)
    by_api = device << 8 | api

    def of(key: int) -> Labels:
        return app, names.device(key >> 8).label, names.api(key & 0xFF)

    for key, count in _sums(by_api[batch.begun]):
        series.add(metric.CALLS, of(key), count)
    moved = batch.returned & _IS_TRANSFER[api]
    for key, size in _sums(by_api[moved], rows["bytes"][moved].astype(np.float64)):
        series.add(metric.TRANSFER_BYTES, of(key), size)

    seconds = (rows["end"][batch.ended] - rows["time"][batch.ended]) / 1e9
    for key, histogram, _ in _histograms(by_api[batch.ended], seconds):
        role = apis.role(key & 0xFF)
        if role == apis.BUILD:
            series.observe(metric.BUILD_SECONDS, (app,), histogram)
        elif role != apis.RELEASE:  # most are noticed afterwards, and have no duration
            series.observe(metric.CALL_SECONDS, (app, role), histogram)

    final = batch.settled & records.ENQUEUES[api] & (state >= records.COMPLETE)
    # If its end was in lost records, its total tells of it.
    final &= (rows["doubtful"] == 0) | (rows["total"] == 0)
    for key, count in _sums(device[final] << 8 | state[final]):
        status = records.STATE_NAMES[key & 0xFF] or ""
        series.add(metric.COMMANDS, (*of(key)[:2], status), count)

    seconds = records.run_seconds(rows)
    timed = final & (state == records.COMPLETE) & ~np.isnan(seconds)
    keys = (rows["kernel"].astype(np.int64) << 1 | (rows["device_end"] != 0)) << 16 | by_api
    for key, histogram, most in _histograms(keys[timed], seconds[timed]):
        is_launch = key & 0xFF == records.LAUNCH
        kernel = names.kernel(key >> 17) if is_launch else f"({apis.role(key & 0xFF)})"
        clock = "device" if key >> 16 & 1 else "polled"
        series.observe(metric.COMMAND_SECONDS, (app, kernel, clock), histogram)
        if is_launch and longest is not None:
            labels = (*of(key & 0xFFFF)[:2], kernel, owner)
            longest.note(series.labels(metric.WATCHDOG_RATIO, labels), most)


def count_remainders(
    series: SeriesSet, app: str, names: Names, remainders: Iterable[Remainder]
) -> None:
    """The calls whose records were lost."""
    for gained in remainders:
        labels = (app, names.device(gained.device).label, names.api(gained.api))
        if gained.calls:
            series.add(metric.CALLS, labels, gained.calls)
        if gained.bytes and _IS_TRANSFER[gained.api]:
            series.add(metric.TRANSFER_BYTES, labels, gained.bytes)
        if gained.completed and records.ENQUEUES[gained.api]:
            series.add(metric.COMMANDS, (*labels[:2], "complete"), gained.completed)


def _is_launch(key: Key) -> bool:
    return key.is_kernel and key.dimension != EXPECTED


def _size(key: Key) -> Labels:
    return (BYTES, UNNAMED) if key.dimension == UNSIZED else (key.dimension, str(key.size_class))


def count_sizes(series: SeriesSet, counts: Counts) -> None:
    """All but the failures, which wait for their cause."""
    for key, cell in counts:
        if cell.launches and _is_launch(key):
            series.add(metric.LAUNCHES, (key.app, key.kernel, *_size(key)), cell.launches)
        if takes_device_time(key):
            for timing, seconds in cell.seconds_by_timing.items():
                if seconds:
                    labels = (key.app, key.device, key.kernel, timing)
                    series.add(metric.DEVICE_SECONDS, labels, seconds)


def count_failures(series: SeriesSet, counts: Counts, cause: str) -> None:
    for key, cell in counts:
        if cell.failures and _is_launch(key):
            labels = (key.app, key.device, key.kernel, *_size(key), cause)
            series.add(metric.LAUNCH_FAILURES, labels, cell.failures)
