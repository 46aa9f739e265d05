"""What `cltrace diff` prints."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cltrace.diff.comparison import Comparison, Difference, Excuse
from cltrace.diff.distance import by_block
from cltrace.diff.reasons import Cause
from cltrace.diff.records import (
    GREATEST,
    HIDES_UNWRITTEN,
    IS_PADDED,
    LEAST,
    MAGNITUDES,
    Launch,
    Summaries,
)
from cltrace.diff.run import Run
from cltrace.text import plural, printable

_KEPT_OF_A_KERNEL = 16  # by `debug --keep`
_EXCUSES_SHOWN = 5
_EXCUSES = {
    Excuse.ORDER: "gathers work that came in another order, and ends the same",
    Excuse.SIZED_BY_DEVICE: "has another size on each device",
    Excuse.UNKNOWN_TYPE: "differs, but its type is not one whose rounding can be measured",
    Excuse.PADDING: "differs only in blocks where an input holds values that nothing had written",
}


def _which(launch: Launch) -> str:
    item = f" (item {launch.settings.item})" if launch.settings.item else ""
    return f"launch {launch.number:,} of {launch.kernel.name}{item}"


def _placed(launch: Launch) -> str:
    return _which(launch) + (f", at {launch.kernel.where}" if launch.kernel.where else "")


def _argument(difference: Difference) -> str:
    return difference.sides.second.name_of(difference.position)


def _span(difference: Difference) -> tuple[int, int] | None:
    """The first and the last value of the blocks that differ most."""
    if not (difference.has_same_shape and difference.is_of_known_type):
        return None
    blocks = by_block(difference.first, difference.second)[0]
    if not blocks.any():
        return None
    chosen = np.flatnonzero(blocks >= blocks.max() / 100)
    length, count = (int(difference.first[name][0]) for name in ("block_length", "count"))
    return int(chosen[0]) * length, min((int(chosen[-1]) + 1) * length, count) - 1


def _extremes(summary: Summaries, span: tuple[int, int]) -> str:
    length = int(summary["block_length"][0])
    blocks = summary["blocks"][0][span[0] // length : span[1] // length + 1]
    least, greatest = f"{blocks[:, LEAST].min():.7g}", f"{blocks[:, GREATEST].max():.7g}"
    return least if least == greatest else f"{least} to {greatest}"


def _seems_reordered(difference: Difference) -> bool:
    one, other = (each["blocks"][0] for each in (difference.first, difference.second))
    totals = [
        [each[:, MAGNITUDES].sum(), each[:, LEAST].min(), each[:, GREATEST].max()]
        for each in (one, other)
    ]
    is_far = difference.relative > 100 * max(difference.tolerance, 1e-6)
    return is_far and np.allclose(totals[0], totals[1], rtol=1e-6, atol=0)


def _how_far(difference: Difference) -> Iterator[str]:
    sides, first, second = difference.sides, difference.first, difference.second
    name = f"`{_argument(difference)}`"
    if not difference.has_same_shape:
        yield f"{name} has another size or type."
        return
    if not difference.is_of_known_type:
        yield f"{name} differs. Its type is not a number's, so how far cannot be told."
        return
    for key, noun in (("nans", "NaN values"), ("infinities", "infinite values")):
        if first[key][0] != second[key][0]:
            yield f"{name} has {sides.each(f'{first[key][0]:,} {noun}', f'{second[key][0]:,}')}."
            return
    if not (span := _span(difference)):
        yield f"{name} differs by less than its sums can show."
        return
    count = int(first["count"][0])
    where = f"among values {span[0]:,} to {span[1]:,} of its {count:,}"
    if span == (0, count - 1):
        where = "in its one value" if count == 1 else f"throughout its {count:,} values"
    padding = ", counted four to a vector" if first["flags"][0] & IS_PADDED else ""
    yield f"{name} differs by about {difference.relative:.2g} (relative), {where}{padding}."
    if len(ranges := {_extremes(each, span): None for each in (first, second)}) == 2:
        yield f"Those are {sides.each(*ranges)}."
    elif _seems_reordered(difference):
        yield "Their sum and extremes agree, so they may be the same values in another order."


def _why(difference: Difference) -> Iterator[str]:
    for reason in [each for each in difference.reasons if not each.cause.is_doubt][:4]:
        yield from reason.lines
    if difference.cause in (Cause.KERNEL, Cause.ROUNDING):
        yield from _of_the_kernel(difference)
    if any(each["flags"][0] & HIDES_UNWRITTEN for each in (difference.first, difference.second)):
        yield "Part of that buffer may never have been written, and could not be left out."


def _of_the_kernel(difference: Difference) -> Iterator[str]:
    sides = difference.sides
    has_source = sides.first.kernel.source and sides.second.kernel.source
    same = "source, scalars, sizes and" if has_source else "scalars, sizes and"
    reads_unwritten = any(
        each.cause is Cause.UNWRITTEN
        and each.position is not None
        and sides.first.before[each.position] == sides.first.after[each.position]
        for each in difference.reasons
    )
    if difference.cause is Cause.ROUNDING:
        yield f"Its {same} other inputs are the same."
    elif reads_unwritten:
        yield f"Its {same} the written part of its inputs are the same."
    else:
        yield f"Its {same} inputs are the same, so the kernel itself gave other values."
    # Stale contents do not look like rounding.
    if reads_unwritten or difference.relative > difference.tolerance:
        for reason in [each for each in difference.reasons if each.cause.is_doubt][:2]:
            yield from reason.lines
    if not has_source:
        yield "It was made from a binary, which was not compared."
    if not sides.has_one_driver:
        yield f"It ran on {sides.each(*sides.drivers)}."
    elif difference.cause is Cause.KERNEL and not reads_unwritten:
        yield "On one driver, the order of atomics, a race or a faulty device can do that."


@dataclass(frozen=True)
class DiffReport:
    comparison: Comparison

    def _advice(self, difference: Difference) -> str:
        launch, run = difference.sides.second, self.comparison.b
        item, name = launch.settings.item, launch.kernel.name
        chosen = ["--kernel", f"{name}:{launch.number}" if launch.number else name]
        if item and self.comparison.pairing.place_in_item("b", launch.address) <= _KEPT_OF_A_KERNEL:
            chosen = ["--kernel", name, "--item", item]
        words = ["cltrace", "debug", *chosen, "--keep", "--", *(run.command or ["COMMAND"])]
        return shlex.join(words)

    def _unpaired(self) -> Iterator[tuple[Run, int, Launch]]:
        for side, run in (("a", self.comparison.a), ("b", self.comparison.b)):
            count, first = self.comparison.pairing.unpaired(side)
            if first is not None:
                yield run, count, run.launch(first)

    def lines(self) -> Iterator[str]:
        yield from map(printable, self._lines())

    def _lines(self) -> Iterator[str]:
        found = self.comparison
        unequal, beyond = found.first_unequal, found.first_beyond
        if unequal and unequal is not beyond:
            yield from self._difference("First output that is not identical", unequal)
        if beyond:
            yield from self._difference("First output beyond the tolerance", beyond)
        if shown := beyond or unequal:
            yield f"  to keep its capsule: {self._advice(shown)}"
        for run, count, first in self._unpaired():
            launches = plural(count, "launch", "launches")
            yield f"Only {run.label} has {launches}, starting with {_placed(first)}."
        yield from self._caveats()
        yield self._last_line()

    def _difference(self, title: str, difference: Difference) -> Iterator[str]:
        yield f"{title}: {_placed(difference.sides.second)}"
        first, second = _which(difference.sides.first), _which(difference.sides.second)
        if first != second:
            yield f"  In {self.comparison.a.label} that is {first}."
        yield from (f"  {line}" for line in (*_how_far(difference), *_why(difference)))

    def _caveats(self) -> Iterator[str]:
        found = self.comparison
        excused = list(found.excused.values())
        for excuse, each in excused[:_EXCUSES_SHOWN]:
            name = each.sides.second.kernel.name
            yield f"Not compared: `{_argument(each)}` of {name} {_EXCUSES[excuse]}."
        if others := len(excused[_EXCUSES_SHOWN:]):
            yield f"Not compared, for such reasons: {plural(others, 'further argument')}."
        for run in (found.a, found.b):
            if run.is_cut:
                yield f"Not compared: the later launches of {run.label}, which were not stored."

    def _last_line(self) -> str:
        found = self.comparison
        lined_up = f"Lined up {plural(found.pairing.pairs, 'launch', 'launches')}"
        if found.first_beyond:
            return f"{lined_up}. The tolerance is {found.tolerance:g}."
        rest = "" if found.is_whole else " The rest was not compared, so the runs may differ."
        if not found.first_unequal:
            return f"{lined_up}: their outputs are identical.{rest}"
        others = "other " if found.excused else ""
        return (
            f"{lined_up}: no {others}output is beyond the tolerance of {found.tolerance:g}. "
            f"The largest difference is {found.largest:.2g}.{rest}"
        )

    def _plain_difference(self, difference: Difference | None) -> dict[str, object] | None:
        if difference is None:
            return None
        launch = difference.sides.second
        return {
            "kernel": launch.kernel.name,
            "launch": launch.number,
            "argument": _argument(difference),
            "site": launch.kernel.where,
            "item": launch.settings.item,
            "relative": difference.relative,
            "values": _span(difference),
            "cause": difference.cause.value,
            "evidence": [*_how_far(difference), *_why(difference)],
            "advice": self._advice(difference),
        }

    def plain(self) -> dict[str, object]:
        found = self.comparison
        return {
            "first_unequal": self._plain_difference(found.first_unequal),
            "first_beyond_tolerance": self._plain_difference(found.first_beyond),
            "tolerance": found.tolerance,
            "lined_up": found.pairing.pairs,
            "unmatched": [
                {
                    "run": "A" if run is found.a else "B",
                    "launches": count,
                    "kernel": first.kernel.name,
                    "launch": first.number,
                    "site": first.kernel.where,
                    "item": first.settings.item,
                }
                for run, count, first in self._unpaired()
            ],
            "not_compared": list(self._caveats()),
        }
