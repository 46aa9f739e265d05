"""What else differs between two launches whose outputs do, in sentences."""

import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum

import numpy as np

from cltrace.capsule.numbers import ELEMENTS
from cltrace.diff.distance import have_same_shape, measure
from cltrace.diff.records import Launch, Origin, Source
from cltrace.diff.run import Run, beside
from cltrace.instrument.options import sift
from cltrace.text import listed

_LONGEST_LINE, _MOST_LINES = 160, 20_000


class Cause(Enum):
    """The one that comes first here explains a difference best."""

    SOURCE = "source"
    INPUTS = "inputs"
    SCALARS = "scalars"
    SIZES = "sizes"
    ROUNDING = "rounding"  # of its inputs
    KERNEL = "kernel"
    # These matter only if it reads what its output held before, which cannot be seen.
    EARLIER_CONTENTS = "earlier contents"
    UNWRITTEN = "unwritten"

    @property
    def is_doubt(self) -> bool:
        return self in (Cause.EARLIER_CONTENTS, Cause.UNWRITTEN)


@dataclass(frozen=True)
class Reason:
    cause: Cause
    lines: list[str]
    is_from_host: bool = False
    position: int | None = None  # of the buffer that it is about


@dataclass(frozen=True)
class Sides:
    """A launch of each run."""

    a: Run
    b: Run
    first: Launch
    second: Launch

    def each(self, in_a: object, in_b: object) -> str:
        return f"{in_a} in {self.a.label}, and {in_b} in {self.b.label}"

    def has_written(self, position: int) -> bool:
        launches = self.first, self.second
        return any(each.before[position] != each.after[position] for each in launches)

    @property
    def positions(self) -> range:
        return range(min(len(self.first.values), len(self.second.values)))

    @property
    def drivers(self) -> tuple[str, str]:
        one, other = (
            f"{each.name} ({each.platform} {each.driver_version})"
            for each in (self.first.kernel.device, self.second.kernel.device)
        )
        return one, other

    @property
    def has_one_driver(self) -> bool:
        return len(set(self.drivers)) == 1


def reasons_for(sides: Sides, tolerance: float) -> list[Reason]:
    found = [*_of_source(sides), *_of_inputs(sides, tolerance), *_of_scalars(sides)]
    found += _of_sizes(sides)
    return sorted(found, key=lambda each: list(Cause).index(each.cause))


def _options(source: Source) -> list[str]:
    """Without -I, whose paths differ between machines: the headers themselves are compared."""
    sifted = sift(source.options)
    macros = [
        each.replace("#define ", "-D").replace("#undef ", "-U").replace(" ", "=", 1)
        for each in sifted.directives
    ]
    of_vendors = [flag for flags in sifted.vendor_flags.values() for flag in flags]
    return [*macros, *sifted.flags, *of_vendors, *sifted.refused]


def _of_source(sides: Sides) -> Iterator[Reason]:
    one, other = sides.a.source(sides.first), sides.b.source(sides.second)
    if not one or not other:
        return
    for (name, text), (_, changed) in zip(one.files, other.files, strict=False):
        if lines := _changed_line(sides, name, text.splitlines(), changed.splitlines()):
            yield Reason(Cause.SOURCE, lines)
            break
    options = _options(one), _options(other)
    only = [[each for each in own if each not in rest] for own, rest in (options, options[::-1])]
    if any(only):
        built = sides.each(*(listed(each) or "nothing more" for each in only))
        yield Reason(Cause.SOURCE, [f"It was built with {built}."])


def _changed_line(sides: Sides, file: str, one: list[str], other: list[str]) -> list[str]:
    """The first change from the kernel's own start on, or else the last one before it."""
    if one == other:
        return []
    named = re.compile(rf"\b{re.escape(sides.first.kernel.name)}\s*\(")
    start = next((number for number, line in enumerate(one) if named.search(line)), 0)
    if len(one) + len(other) > _MOST_LINES:  # matching them up could take minutes
        at = next(
            (n for n, pair in enumerate(zip(one, other, strict=False)) if len({*pair}) > 1), 0
        )
        changes = [(at, at + 1, at, at + 1)]
    else:
        steps = difflib.SequenceMatcher(None, one, other).get_opcodes()
        changes = [step[1:] for step in steps if step[0] != "equal"]
    begin, end, other_begin, other_end = next((c for c in changes if c[1] >= start), changes[-1])
    width = max(len(sides.a.label), len(sides.b.label))

    def quoted(run: Run, lines: list[str]) -> str:
        text = lines[0].strip().expandtabs(1)[:_LONGEST_LINE] if lines else "(no such line)"
        return f"  {run.label + ':':{width + 1}}  {text}"

    place = f"line {other_begin + 1}" + (f" of {file}" if file else "")
    more = f", and in {len(changes) - 1:,} more places" if len(changes) > 2 else ""
    more = ", and in one more place" if len(changes) == 2 else more
    return [
        f"Its program's source differs at {place}{more}:",
        quoted(sides.a, one[begin:end]),
        quoted(sides.b, other[other_begin:other_end]),
    ]


def _scalar(value: object, type_name: str) -> str:
    if isinstance(value, int):
        return f"{value:,} bytes of local memory" if value else "a null pointer"
    if not isinstance(value, str):
        return "memory"
    with suppress(KeyError, ValueError):
        numbers = np.frombuffer(bytes.fromhex(value), ELEMENTS[type_name.rstrip("0123456789")])
        return str(numbers[0]) if len(numbers) == 1 else f"({', '.join(map(str, numbers))})"
    return f"the bytes {value[:64]}"


def _of_scalars(sides: Sides) -> Iterator[Reason]:
    for position in sides.positions:
        one, other = sides.first.values[position], sides.second.values[position]
        if one == other:
            continue
        values = (
            _scalar(each.values[position], each.kernel.parameters[position].type)
            for each in (sides.first, sides.second)
        )
        is_size = isinstance(one, int) and isinstance(other, int)
        said = f"Its argument `{sides.first.name_of(position)}` is {sides.each(*values)}."
        yield Reason(Cause.SIZES if is_size else Cause.SCALARS, [said])


def _of_sizes(sides: Sides) -> Iterator[Reason]:
    for name in ("global_size", "local_size", "global_offset"):
        one, other = (getattr(each.settings, name) for each in (sides.first, sides.second))
        if one != other and any((*(one or ()), *(other or ()))):
            sizes = (" x ".join(map(str, each)) if each else "not given" for each in (one, other))
            yield Reason(Cause.SIZES, [f"Its {name.replace('_', ' ')} is {sides.each(*sizes)}."])


def _writer(run: Run, address: int) -> tuple[Origin, str]:
    summary = run.summaries([address])[0]
    origin = Origin(summary["origin"])
    if origin is Origin.LAUNCH:
        kernel = run.kernel(beside(address, int(summary["kernel"])) or address)
        return origin, f"launch {summary['number']:,} of {kernel.name}"
    line = run.written_at(address) or "an unknown line"
    return origin, {
        Origin.NOTHING: "nothing",
        Origin.UNSEEN: f"the host or a call that was not seen (the buffer was made at {line})",
        Origin.UPLOAD: f"the upload at {line}",
        Origin.FILL: f"the fill at {line}",
        Origin.COPY: f"the copy at {line}",
    }[origin]


def _of_unwritten(sides: Sides, name: str, position: int) -> Iterator[Reason]:
    one, other = sides.first.before[position], sides.second.before[position]
    if sides.a.summaries([one])["checksum"][0] != sides.b.summaries([other])["checksum"][0]:
        said = f"But it may read {name}, which held other bytes where nothing had written it."
        yield Reason(Cause.UNWRITTEN, [said], position=position)


def _of_inputs(sides: Sides, tolerance: float) -> Iterator[Reason]:
    for position in sides.positions:
        one, other = sides.first.before[position], sides.second.before[position]
        if not one or not other:
            continue
        relative, first, second = measure(sides.a, sides.b, [one], [other])
        name = f"`{sides.first.name_of(position)}`"
        if relative[0] < 0:
            yield from _of_unwritten(sides, name, position)
            continue
        origins, writers = zip(_writer(sides.a, one), _writer(sides.b, other), strict=True)
        is_from_host = not {*origins} & {Origin.LAUNCH, Origin.NOTHING}
        writer = writers[0] if len({*writers}) == 1 else sides.each(*writers)
        if not have_same_shape(first, second)[0]:
            shapes = (
                f"{each['count'][0]:,} values of {list(ELEMENTS)[each['element'][0]]}"
                for each in (first, second)
            )
            said = f"{name} has {sides.each(*shapes)}"
            is_upload = Origin.UPLOAD in origins
            yield Reason(
                Cause.SIZES, [f"{said}, from {writer}." if is_upload else f"{said}."], is_upload
            )
        elif {*origins} == {Origin.NOTHING}:
            continue
        elif relative[0] <= tolerance:
            said = f"{name} already differed by {relative[0]:.2g}, from {writer}."
            yield Reason(Cause.INPUTS if is_from_host else Cause.ROUNDING, [said], is_from_host)
        elif sides.has_written(position) and not is_from_host:
            said = f"But it may read {name}, which held other values, from {writer}."
            yield Reason(Cause.EARLIER_CONTENTS, [said], position=position)
        else:
            said = f"It was given other values in {name}, by {writer}."
            yield Reason(Cause.INPUTS, [said], is_from_host, position)
