"""Calls, bytes and time by kernel, counted over every call."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from cltrace.detect.workload import DEVICE, POLLED, SAMPLED
from cltrace.recording import layout, records
from cltrace.recording.model import Names
from cltrace.recording.reader import Recording
from cltrace.recording.records import Mask, Table


@dataclass
class Total:
    calls: float = 0
    failed: float = 0
    bytes: float = 0
    host_seconds: float = 0
    device_seconds: float = 0
    sampled_seconds: float = 0
    polled_seconds: float = 0

    @property
    def timings(self) -> dict[str, float]:
        """Its run time, by each way in which some was taken."""
        ways = {DEVICE: self.device_seconds, SAMPLED: self.sampled_seconds}
        return {way: time for way, time in (ways | {POLLED: self.polled_seconds}).items() if time}

    @property
    def run_seconds(self) -> float:
        return sum(self.timings.values())


def have_failed(rows: Table) -> Mask:
    failed: Mask = (rows["code"] != 0) | (rows["state"] == records.FAILED)
    failed &= rows["expected"] == 0
    return failed


class Totals:
    def __init__(self) -> None:
        self._sums: dict[tuple[bool, str], NDArray[np.float64]] = {}
        self.false_times = 0

    def count(self, rows: Table, names: Names) -> None:
        """Takes the rows that belong to none of the recording's own totals."""
        rows = rows.compress(rows["total"] == 0)
        by_device, polled = records.seconds_by_timing(rows, records.run_seconds(rows))
        returned = (rows["end"] != 0) & (rows["outcome"] == layout.RETURNED)
        on_host = (np.maximum(rows["end"], rows["time"]) - rows["time"]) / 1e9
        counts = (np.ones(len(rows)), have_failed(rows), rows["bytes"] * returned, on_host)
        self._count(rows, names, counts, (by_device, np.zeros(len(rows)), polled))
        self.false_times += int(rows["false_times"].sum())

    def count_stored(self, recording: Recording) -> None:
        false_times = recording.refresh()[layout.FALSE_TIMES]
        stored = recording.totals()[1:]
        recording.refresh()  # for their names
        failed = stored["failed"] * (stored["expected"] == 0)
        counts = (stored["calls"], failed, stored["bytes"], stored["host_ns"] / 1e9)
        times = (stored["device_ns"] / 1e9, stored["sampled_ns"] / 1e9, np.zeros(len(stored)))
        self._count(stored, recording.names, counts, times)
        self.false_times += false_times

    def _count(
        self, table: Table, names: Names, counts: Sequence[Table], times: Sequence[Table]
    ) -> None:
        api = table["api"].astype(np.int32)
        keys = np.where(api == records.LAUNCH, table["kernel"].astype(np.int32) + 256, api)
        columns = (*counts, *(seconds * records.DEVICE_WORK[api] for seconds in times))
        sums = np.array([np.bincount(keys, each.astype(np.float64)) for each in columns], float)
        for key in np.flatnonzero(sums[0]).tolist():
            is_kernel = key >= 256
            name = names.kernel(key - 256) if is_kernel else names.api(key)
            self._sums[is_kernel, name] = sums[:, key] + self._sums.get((is_kernel, name), 0)

    def add(self, other: "Totals") -> None:
        self.false_times += other.false_times
        for key, sums in other._sums.items():
            self._sums[key] = sums + self._sums.get(key, 0)

    def of(self, *, kernels: bool) -> list[tuple[str, Total]]:
        """Of kernels or of other calls, the costliest first."""
        found = [
            (name, Total(*sums.tolist()))
            for (is_kernel, name), sums in self._sums.items()
            if is_kernel == kernels
        ]
        return sorted(found, key=lambda item: -max(item[1].run_seconds, item[1].host_seconds))

    def overall(self) -> Total:
        return Total(*sum(self._sums.values(), np.array(astuple(Total()))).tolist())
