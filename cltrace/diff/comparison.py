"""Finds the first output that is not identical, and the first that is beyond the tolerance."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cltrace.capsule.numbers import ROUNDING_OF_HALVES
from cltrace.diff.distance import Distances, by_block, have_same_shape, measure
from cltrace.diff.pairing import Pair, Pairing
from cltrace.diff.reasons import Cause, Reason, Sides, reasons_for
from cltrace.diff.records import BLOCKS, FIRST_FLOAT, IS_KNOWN, Origin, Summaries
from cltrace.diff.run import Run

_AT_ONCE, _MOST_PADDED = 2048, 4096
_HALF = FIRST_FLOAT


class Excuse(Enum):
    """Why an output that differs says nothing about the results."""

    ORDER = auto()  # it gathers work that came in another order, and ends the same
    SIZED_BY_DEVICE = auto()
    UNKNOWN_TYPE = auto()
    PADDING = auto()  # it differs only in blocks where an input has unwritten values that do


@dataclass(frozen=True)
class Difference:
    sides: Sides
    position: int
    relative: float
    first: Summaries  # one of each run
    second: Summaries
    tolerance: float

    @cached_property
    def reasons(self) -> list[Reason]:
        return reasons_for(self.sides, self.tolerance)

    @property
    def cause(self) -> Cause:
        return next((each.cause for each in self.reasons if not each.cause.is_doubt), Cause.KERNEL)

    @property
    def has_same_shape(self) -> bool:
        return bool(have_same_shape(self.first, self.second)[0])

    @property
    def is_of_known_type(self) -> bool:
        return bool(self.first["flags"][0] & self.second["flags"][0] & IS_KNOWN)


@dataclass
class Comparison:
    a: Run
    b: Run
    pairing: Pairing
    tolerance: float
    is_default: bool  # halves then get more
    first_unequal: Difference | None = None
    first_beyond: Difference | None = None
    largest: float = 0.0  # of those within the tolerance
    excused: dict[tuple[str, int], tuple[Excuse, Difference]] = field(default_factory=dict)
    _has_floats: dict[str, bool] = field(default_factory=dict)  # by the kernel's name
    _padded: dict[int, None] = field(default_factory=dict)  # the latest such outputs, in A

    @property
    def is_whole(self) -> bool:
        """Every launch of both runs was stored, and has a partner."""
        is_cut = self.a.is_cut or self.b.is_cut
        return not is_cut and self.pairing.pairs == max(self.pairing.launches)

    def run(self) -> None:
        for batch in self.pairing.unequal(_AT_ONCE):
            for pair, position, distances, at in self._worth_a_look(batch):
                if self._is_the_end(pair, position, distances, at):
                    return

    def _limits(self, summaries: Summaries) -> Summaries:
        of_halves = max(self.tolerance, ROUNDING_OF_HALVES * self.is_default)
        return np.where(summaries["element"] == _HALF, of_halves, self.tolerance)

    def _worth_a_look(
        self, batch: list[tuple[int, int, bool]]
    ) -> Iterator[tuple[Pair, int, Distances, int]]:
        launches = np.array(batch, np.int64)
        in_a, in_b = self.a.summaries_of(launches[:, 0]), self.b.summaries_of(launches[:, 1])
        shared = min(in_a.shape[1], in_b.shape[1])
        (a_before, a_after), (b_before, b_after) = (
            each[:, :shared].transpose(2, 0, 1) for each in (in_a, in_b)
        )
        is_output = (a_before != a_after) | (b_before != b_after)
        is_output &= (a_after != 0) & (b_after != 0)
        rows, positions = is_output.nonzero()
        distances = measure(self.a, self.b, a_after[is_output], b_after[is_output])
        relative, first = distances.relative, distances.a
        is_unequal, is_within = relative >= 0, relative <= self._limits(first)
        is_rounding = is_within & (first["element"] >= FIRST_FLOAT)
        if not self.first_unequal and is_unequal.any():
            is_rounding[is_unequal.argmax()] = False
        self.largest = max(self.largest, float(relative[is_within].max(initial=0)))
        for at in np.flatnonzero(is_unequal & ~is_rounding).tolist():
            yield Pair(*batch[int(rows[at])]), int(positions[at]), distances, at

    def _is_the_end(self, pair: Pair, position: int, distances: Distances, at: int) -> bool:
        name = self.a.kernel_of(pair.a).name
        earlier = self.excused.get((name, position))
        if earlier and earlier[0] is not Excuse.PADDING:  # which holds for one launch only
            return False
        first, second = distances.a[at : at + 1], distances.b[at : at + 1]
        relative, limit = float(distances.relative[at]), float(self._limits(first)[0])
        is_beyond = relative > limit or self._must_be_exact(pair, name, first)
        if not is_beyond and self.first_unequal:
            return False
        sides = Sides(self.a, self.b, self.a.launch(pair.a), self.b.launch(pair.b))
        difference = Difference(sides, position, relative, first, second, limit)
        self.first_unequal = self.first_unequal or difference
        if is_beyond and (excuse := self._excuse(difference)):
            self.excused[name, position] = excuse, difference
        elif is_beyond:
            self.first_beyond = difference
        return self.first_beyond is not None

    def _must_be_exact(self, pair: Pair, name: str, output: Summaries) -> bool:
        """Integers from the same integers have no rounding."""
        if not pair.has_same_inputs or output["element"][0] >= FIRST_FLOAT or not self.is_default:
            return False
        if name not in self._has_floats:
            launch = self.a.launch(pair.a)
            elements = self.a.summaries([each for each in launch.before if each])["element"]
            types = " ".join(each.type for each in launch.kernel.parameters)
            is_declared = any(each in types for each in ("half", "float", "double"))
            self._has_floats[name] = is_declared or bool((elements >= FIRST_FLOAT).any())
        return not self._has_floats[name]

    def _excuse(self, difference: Difference) -> Excuse | None:
        sides, reasons = difference.sides, difference.reasons
        causes = {each.cause for each in reasons} - {Cause.ROUNDING, Cause.UNWRITTEN}
        if Cause.SOURCE in causes or any(each.is_from_host for each in reasons):
            return None
        if self._is_only_in_padding(difference):
            self._padded[sides.first.after[difference.position]] = None
            if len(self._padded) > _MOST_PADDED:
                del self._padded[next(iter(self._padded))]
            return Excuse.PADDING
        if not sides.has_one_driver and not difference.has_same_shape:
            return Excuse.SIZED_BY_DEVICE
        if not sides.has_one_driver and not difference.is_of_known_type:
            return None if causes else Excuse.UNKNOWN_TYPE
        is_reordered = sides.first.number != sides.second.number
        if is_reordered and causes == {Cause.EARLIER_CONTENTS}:
            return Excuse.ORDER if self._is_same_in_the_end(difference) else None
        return None

    def _is_only_in_padding(self, difference: Difference) -> bool:
        if not difference.has_same_shape:
            return False
        sides, padding = difference.sides, np.zeros(BLOCKS, bool)
        for reason in difference.reasons:
            at = reason.position
            if at is not None and (
                reason.cause is Cause.UNWRITTEN or sides.first.before[at] in self._padded
            ):
                padding |= self._padding_of(difference, at)
            elif reason.cause is not Cause.ROUNDING and not reason.cause.is_doubt:
                return False
        floor = difference.tolerance * (difference.relative > difference.tolerance)
        differing = by_block(difference.first, difference.second)[0] > floor
        return bool(differing.any() and padding[differing].all())

    def _padding_of(self, difference: Difference, position: int) -> NDArray[np.bool_]:
        """The blocks in which an input differs, if it is as long as the output and some agree."""
        sides = difference.sides
        one = self.a.summaries([sides.first.before[position]])
        other = self.b.summaries([sides.second.before[position]])
        blocks: NDArray[np.bool_] = by_block(one, other)[0] > difference.tolerance
        count, length = one["count"][0], one["block_length"][0]
        # A kernel that wrote the very bytes that recycled memory held is not seen as a writer.
        is_blank_output = one["origin"][0] == Origin.NOTHING and sides.has_written(position)
        is_partial = not is_blank_output and blocks.sum() * length < count
        return blocks & bool(is_partial and count == difference.first["count"][0])

    def _is_same_in_the_end(self, difference: Difference) -> bool:
        sides, position = difference.sides, difference.position
        one = self.a.launch(self.pairing.last_of_its_kernel("a", sides.first.address))
        other = self.b.launch(self.pairing.last_of_its_kernel("b", sides.second.address))
        ends = [each.after[position : position + 1] for each in (one, other)]
        if not all(each and each[0] for each in ends):
            return False
        return bool(measure(self.a, self.b, *ends).relative[0] <= difference.tolerance)
