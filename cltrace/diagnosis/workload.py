"""Counts launches and failures by size: the table behind `cltrace sizes` and the size metrics."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.recording import apis, layout, records
from cltrace.recording.model import UNNAMED, Names
from cltrace.recording.records import Mask, Table

BYTES, WORK_ITEMS, JOB_SIZE = DIMENSIONS = ("bytes", "work_items", "job_size")
STEPS_PER_DOUBLING = 4
MAX_KERNELS = 1000
MAX_CELLS = 50_000
_TIMED_BY_POLLING_SECONDS = 0.5

# Allocations and transfers can fail for their size too; they go under the call's name.
SIZED = records.having_role(apis.LAUNCH, apis.ALLOCATE, apis.TRANSFER)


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
class Cell:
    launches: int = 0
    passed: int = 0
    failures: int = 0
    shared_failures: int = 0  # in which another kernel, or another size, was a suspect too
    largest_ok: float | None = None
    smallest_failed: float | None = None
    timed: int = 0
    timed_seconds: float = 0.0
    timed_size: float = 0.0

    def add(self, other: "Cell") -> None:
        self.launches += other.launches
        self.passed += other.passed
        self.failures += other.failures
        self.shared_failures += other.shared_failures
        self.timed += other.timed
        self.timed_seconds += other.timed_seconds
        self.timed_size += other.timed_size
        if other.largest_ok is not None:
            self.largest_ok = max(other.largest_ok, self.largest_ok or 0.0)
        if other.smallest_failed is not None:
            known = math.inf if self.smallest_failed is None else self.smallest_failed
            self.smallest_failed = min(other.smallest_failed, known)


Counts = list[tuple[Key, Cell]]


class SizeTable:
    def __init__(self) -> None:
        self.cells: dict[Key, Cell] = {}
        self.passed: dict[tuple[str, str], int] = {}  # by app and kernel
        self.changed: set[Key] = set()

    def add(self, counts: Iterable[tuple[Key, Cell]]) -> None:
        for key, cell in counts:
            if key not in self.cells:
                key = self._admit(key, cell)
            self.cells.setdefault(key, Cell()).add(cell)
            self.changed.add(key)
            known = self.passed.get((key.app, key.kernel), 0)
            self.passed[key.app, key.kernel] = known + (
                cell.passed if key.dimension == BYTES else 0
            )

    def _admit(self, key: Key, cell: Cell) -> Key:
        room = 2 if cell.failures else 1  # kernels that fail may go past the caps
        is_known = (key.app, key.kernel) in self.passed
        if len(self.cells) < room * MAX_CELLS and (
            is_known or len(self.passed) < room * MAX_KERNELS
        ):
            return key
        return key._replace(app=UNNAMED, kernel=UNNAMED, device=UNNAMED)


def count(
    app: str,
    names: Names,
    rows: Table,
    *,
    begun: Mask | None = None,
    passed: Mask | None = None,
    failed: Mask | None = None,
    shared: bool = False,
) -> Counts:
    """Group the rows that any mask chooses by kernel, device and size."""
    nothing = np.zeros(len(rows), bool)
    masks = [nothing if mask is None else mask for mask in (begun, passed, failed)]
    chosen = (masks[0] | masks[1] | masks[2]) & SIZED[rows["api"]] & (rows["expected"] == 0)
    if not chosen.any():
        return []
    if not chosen.all():
        rows, masks = rows.compress(chosen), [mask[chosen] for mask in masks]
    is_launch = rows["api"] == records.LAUNCH
    owner = rows["api"].astype(np.int64) << 24 | rows["device"].astype(np.int64) << 16
    owner |= rows["kernel"]
    seconds = _own_run_seconds(rows, is_launch & masks[1])
    sizes = {
        BYTES: rows["bytes"].astype(np.float64),
        WORK_ITEMS: np.where(is_launch, records.work_items(rows), np.nan),
        JOB_SIZE: np.ascontiguousarray(rows["job_size"]),
    }
    counts = []
    for dimension, size in sizes.items():
        for group, cell in _cells(owner, size, masks, seconds):
            api, device, kernel = group >> 34, group >> 26 & 0xFF, group >> 10 & 0xFFFF
            launched = api == records.LAUNCH
            name = names.kernel(kernel) if launched else names.api(api)
            label = names.device(device).label
            cell.shared_failures = cell.failures if shared else 0
            counts.append((Key(app, name, launched, label, dimension, group & 0x3FF), cell))
    return counts


def _own_run_seconds(rows: Table, passed: Mask) -> NDArray[np.float64]:
    """Run times that belong to one launch alone; NaN for the rest."""
    seconds = records.run_seconds(rows)
    seen = np.where(passed, rows["seen"], 0)
    at = np.flatnonzero(passed)
    same = seen[at][1:] == seen[at][:-1]
    alone = np.zeros(len(rows), bool)
    alone[at] = ~(np.append(same, False) | np.append(False, same))[: len(at)]
    prompt = alone & (rows["status_flags"] & layout.WAITED != 0)
    usable = prompt | (rows["device_end"] != 0) | (seconds >= _TIMED_BY_POLLING_SECONDS)
    return np.where(passed & usable, seconds, np.nan)


def _cells(
    owner: NDArray[np.int64],
    size: NDArray[np.float64],
    masks: list[Mask],
    seconds: NDArray[np.float64],
) -> Iterator[tuple[int, Cell]]:
    known = np.isfinite(size) & (size >= 0)
    if not known.all():
        if not known.any():
            return
        owner, size, seconds = owner[known], size[known], seconds[known]
        masks = [mask[known] for mask in masks]
    begun, passed, failed = masks
    steps = np.ceil(STEPS_PER_DOUBLING * np.log2(np.maximum(size, 1))).astype(np.int64)
    keys = owner << 10 | np.minimum(steps, 64 * STEPS_PER_DOUBLING)
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    timed = ~np.isnan(seconds)

    def total(values: NDArray[np.generic]) -> list[float]:
        return list(np.add.reduceat(values[order].astype(np.float64), starts).tolist())

    largest = np.maximum.reduceat(np.where(passed, size, -1)[order], starts).tolist()
    smallest = np.minimum.reduceat(np.where(failed, size, np.inf)[order], starts).tolist()
    for key, launches, ok, bad, top, low, timings, time, timed_size in zip(
        *(keys[starts].tolist(), total(begun), total(passed), total(failed), largest, smallest),
        *(total(timed), total(np.where(timed, seconds, 0)), total(np.where(timed, size, 0))),
        strict=True,
    ):
        yield (
            key,
            Cell(
                *(int(launches), int(ok), int(bad), 0, top if ok else None, low if bad else None),
                *(int(timings), time, timed_size),
            ),
        )
