"""How far apart two buffers are, by their summaries: 0 for the same values, and 1 for unlike ones.

A block's mixed sum gives each value a weight of its own, so the two sums differ by about the length
of the vector of errors. That is held against the length of the vector of values. Large markers,
such as those of dead pixels, would be all of that length, so the others are also measured alone.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cltrace.diff.records import BLOCKS, GREATEST, LEAST, LIMITS, MAGNITUDES, MIXED, Summaries
from cltrace.diff.run import Addresses, Run, beside

Reals = NDArray[np.float64]
_TYPICAL_WEIGHT = 1.53  # they lie between 1 and 2, with either sign
_NOISE = 1e-6  # of the largest value


def _with_floor(scales: Reals) -> Reals:
    """A block near zero holds only noise, so it is measured by the median of the others."""
    scales = np.where(np.isfinite(scales), scales, 0)
    middle = BLOCKS - 1 - np.count_nonzero(scales, axis=1) // 2
    floors = np.take_along_axis(np.sort(scales, axis=1), middle[:, None], axis=1)
    return np.maximum(scales, floors)


def _of_blocks(*blocks: Reals) -> Reals:
    first, second = (np.ascontiguousarray(each.transpose(2, 0, 1), float) for each in blocks)
    gaps, sizes = abs(first - second), np.maximum(abs(first), abs(second))
    largest = _with_floor(np.maximum(sizes[LEAST], sizes[GREATEST]))
    magnitudes = _with_floor(sizes[MAGNITUDES])
    length = np.sqrt(largest) * np.sqrt(magnitudes) * _TYPICAL_WEIGHT
    of_sums = np.fmax(gaps[MAGNITUDES] / magnitudes, gaps[MIXED] / length)
    has_sums = np.isfinite(sizes[MAGNITUDES] + sizes[MIXED])  # else they have overflowed
    of_extremes = np.maximum(gaps[LEAST], gaps[GREATEST]) / largest
    found: Reals = np.fmin(np.fmax(np.fmax(of_extremes, of_sums * has_sums), 0), 1)
    return found


def _marked(a: Summaries, b: Summaries) -> Iterator[tuple[NDArray[np.intp], int]]:
    """The rows that have markers, for each limit that parts those from the other values.

    A marker is an extreme that both runs have in several blocks, well clear of the other values.
    """
    blocks = a["blocks"]
    if max(-blocks[..., LEAST].min(initial=0), blocks[..., GREATEST].max(initial=0)) < LIMITS[0]:
        return
    ends = np.stack(
        [[-each["blocks"][..., LEAST], each["blocks"][..., GREATEST]] for each in (a, b)]
    )
    extremes = ends.max(axis=3)  # by run, end and row
    is_repeated = ((ends == extremes[..., None]).sum(axis=3) > 1).all(axis=0)
    is_marker, sizes = is_repeated & (extremes[0] == extremes[1]), extremes.max(axis=0)
    for which, (limit, above) in enumerate(pairwise((*LIMITS, np.inf))):
        marker = np.where(is_marker & (sizes >= limit) & (sizes < above), sizes, 0).max(axis=0)
        rows = np.flatnonzero((marker > 0) & (is_marker | (sizes < limit)).all(axis=0))
        others = np.stack([each["below"][rows, :, which, -1].max(axis=1) for each in (a, b)])
        is_clear = others.min(axis=0) < limit / 2
        if above < np.inf:  # results of this size are common, as are peaks with noise around them
            is_clear &= others.max(axis=0) > marker[rows] * _NOISE
        if is_clear.any():
            yield rows[is_clear], which


def by_block(a: Summaries, b: Summaries) -> Reals:
    with np.errstate(all="ignore"):
        found = _of_blocks(a["blocks"], b["blocks"])
        for rows, which in _marked(a, b):
            # The largest magnitude stands for both extremes.
            others = (each["below"][rows, :, which][..., [0, 1, 2, 2]] for each in (a, b))
            found[rows] = np.maximum(found[rows], _of_blocks(*others))
    return found


def have_same_shape(a: Summaries, b: Summaries) -> NDArray[np.bool_]:
    same: NDArray[np.bool_] = (a["count"] == b["count"]) & (a["element"] == b["element"])
    return same


def _relative(a: Summaries, b: Summaries) -> Reals:
    """Below 0 for those that are identical."""
    found: Reals = by_block(a, b).max(axis=1)
    found[(a["nans"] != b["nans"]) | (a["infinities"] != b["infinities"])] = 1
    found[a["checksum"] == b["checksum"]] = -1
    found[~have_same_shape(a, b)] = 1
    return found


class Distances(NamedTuple):
    relative: Reals  # below 0 for those that are identical
    a: Summaries  # the two that it was measured on
    b: Summaries


def _written_only(run: Run, addresses: Addresses, whole: Summaries) -> Summaries:
    others = beside(addresses, whole["written_only"].astype(np.int64))
    return run.summaries(np.where(others, others, addresses))


def measure(a: Run, b: Run, in_a: ArrayLike, in_b: ArrayLike) -> Distances:
    """Each takes the nearer of all the values and the written ones.

    The second leaves out what nothing has written, and by chance any value that a kernel wrote
    over the same old one.
    """
    first, second = a.summaries(in_a), b.summaries(in_b)
    relative = _relative(first, second)
    again = np.flatnonzero((relative >= 0) & (first["written_only"] | second["written_only"] > 0))
    if not len(again):
        return Distances(relative, first, second)
    one = _written_only(a, np.asarray(in_a)[again], first[again])
    other = _written_only(b, np.asarray(in_b)[again], second[again])
    of_written = _relative(one, other)
    nearer = of_written < relative[again]
    one, other = one[nearer], other[nearer]
    first[again[nearer]], second[again[nearer]] = one, other
    relative[again[nearer]] = of_written[nearer]
    return Distances(relative, first, second)
