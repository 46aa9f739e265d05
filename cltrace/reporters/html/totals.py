"""Calls, bytes and time by kernel, counted over every call."""

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from cltrace.recording import records
from cltrace.recording.model import Names
from cltrace.recording.records import Mask, Table


@dataclass
class Total:
    calls: float = 0
    failed: float = 0
    bytes: float = 0
    host_seconds: float = 0
    device_seconds: float = 0
    polled_seconds: float = 0

    @property
    def run_seconds(self) -> float:
        return self.device_seconds + self.polled_seconds


def have_failed(rows: Table) -> Mask:
    failed: Mask = (rows["code"] != 0) | (rows["state"] == records.FAILED)
    failed &= rows["expected"] == 0
    return failed


class Totals:
    def __init__(self) -> None:
        self._sums: dict[tuple[bool, str], NDArray[np.float64]] = {}

    def count(self, rows: Table, names: Names) -> None:
        api = rows["api"].astype(np.int32)
        keys = np.where(api == records.LAUNCH, rows["kernel"].astype(np.int32) + 256, api)
        seconds = np.nan_to_num(records.run_seconds(rows))
        by_device = rows["device_end"] != 0
        columns = (
            None,
            have_failed(rows),
            rows["bytes"].astype(np.float64),
            (np.maximum(rows["end"], rows["time"]) - rows["time"]) / 1e9,
            seconds * by_device,
            seconds * (~by_device & (rows["state"] != records.UNKNOWN)),
        )
        sums = np.array([np.bincount(keys, column) for column in columns], np.float64)
        for key in np.flatnonzero(sums[0]).tolist():
            is_kernel = key >= 256
            name = names.kernel(key - 256) if is_kernel else names.api(key)
            self._sums[is_kernel, name] = sums[:, key] + self._sums.get((is_kernel, name), 0)

    def add(self, other: "Totals") -> None:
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
