"""How the outputs of one launch differ between devices, value by value."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cltrace.capsule.file import Capsule
from cltrace.capsule.model import Launch
from cltrace.capsule.numbers import DEFAULT_TOLERANCE, ROUNDING_OF_HALVES, element_of
from cltrace.instrument.conditions import COMMENT_OR_LITERAL, conditions_of
from cltrace.instrument.options import fast_math_in
from cltrace.replay.program import prepare
from cltrace.replay.values import is_output, values_of
from cltrace.text import listed

OCLGRIND = "Oclgrind"
_INEXACT = re.compile(
    r"\b(?:native|half)_(?:cos|divide|exp|log|powr|recip|rsqrt|sin|sqrt|tan)\d*\b"
)
_ATOMIC = re.compile(r"\batom(?:ic)?_\w+\s*\(")
_OF_GROUPS = re.compile(r"\bget_(?:local_size|local_id|group_id|num_groups|\w*sub_group\w*)\b")


@dataclass(frozen=True)
class Difference:
    """Its field names are public, as JSON."""

    devices: list[str]
    argument: str
    values: int
    differing: int
    largest: float | None  # between finite values; None if their type is not known
    relative: float | None  # to the values themselves, or to the mean where they are smaller
    is_rounding: bool


def _compare(launch: Launch, position: int, folders: dict[str, Path]) -> Difference:
    def pieces() -> Iterator[tuple[np.ndarray, ...]]:
        return zip(*(values_of(launch, each, position) for each in folders.values()), strict=True)

    count = differing = 0
    mean = largest = relative = 0.0
    with np.errstate(all="ignore"):
        for one, other in pieces():
            count += len(one)
            differing += int(np.count_nonzero((one != other) & ((one == one) | (other == other))))
            sizes = abs(one[np.isfinite(one)].astype(float))
            mean += (float((sizes / len(one)).sum()) - mean) * (len(one) / count)
        for one, other in pieces() if differing else ():
            is_unlike = (one != other) & ((one == one) | (other == other))
            a, b = one[is_unlike].astype(float), other[is_unlike].astype(float)
            gaps = abs(a - b)
            largest = max(largest, float(gaps[np.isfinite(gaps)].max(initial=0)))
            shares = np.fmin(gaps / np.fmax(np.fmax(abs(a), abs(b)), mean), 1)
            relative = max(relative, float(shares.max(initial=0)))
    element = element_of(launch.arguments[position])[0]
    limit = {"half": ROUNDING_OF_HALVES, "float": DEFAULT_TOLERANCE, "double": DEFAULT_TOLERANCE}
    is_rounding = bool(differing) and relative <= limit.get(element or "", -1)
    name = launch.arguments[position].name or str(position)
    if not element:
        return Difference(list(folders), name, count, differing, None, None, False)
    return Difference(list(folders), name, count, differing, largest, relative, is_rounding)


def differences_in(launch: Launch, folders: dict[str, Path]) -> list[Difference]:
    """`folders` has each device's outputs, by its label."""
    outputs = [each for each in range(len(launch.arguments)) if is_output(launch, each)]
    return [
        _compare(launch, position, dict(pair))
        for pair in itertools.combinations(folders.items(), 2)
        for position in outputs
    ]


def in_words(difference: Difference) -> str:
    unit = "bytes" if difference.largest is None else "values"
    said = f"{difference.differing:,} of {difference.values:,} {unit} of `{difference.argument}`"
    said += f" differ between {listed(difference.devices)}"
    if difference.largest:
        said += f", by up to {difference.largest:.3g} ({difference.relative:.2g} relative)"
    return said


@dataclass(frozen=True)
class Freedoms:
    """What in a program lets correct devices give other results."""

    inexact: list[str]  # functions and options
    has_atomics: bool = False
    macros: list[str] | None = None  # of the compiler, which its source tests
    chooses_groups: bool = False  # the driver does, and the kernel can tell


def freedoms_of(capsule: Capsule) -> Freedoms:
    program = prepare(capsule)
    texts = [program.source, *program.headers.values(), *program.options.directives]
    code = COMMENT_OR_LITERAL.sub(" ", "\n".join(texts))
    return Freedoms(
        [*dict.fromkeys(_INEXACT.findall(code)), *fast_math_in(program.options)],
        bool(_ATOMIC.search(code)),
        conditions_of(program).of_compilers,
        not capsule.launch.local_size and bool(_OF_GROUPS.search(code)),
    )


@dataclass(frozen=True)
class Agreement:
    differences: list[Difference]
    freedoms: Freedoms

    @property
    def _beyond(self) -> list[Difference]:
        return [each for each in self.differences if each.differing and not each.is_rounding]

    @property
    def _reasons(self) -> list[str]:
        free, reasons = self.freedoms, []
        if free.inexact:
            reasons.append(f"uses {listed(free.inexact)}, whose accuracy each driver chooses")
        if free.has_atomics:
            reasons.append("uses atomics, whose order varies")
        if free.macros:
            reasons.append(f"tests {listed(free.macros)}, so each may build other code")
        if free.chooses_groups:
            reasons.append("leaves the size of its work-groups to each driver")
        return reasons

    @property
    def is_finding(self) -> bool:
        """Real devices disagree but for the order of atomics, or nothing explains the simulator."""
        of_devices = any(OCLGRIND not in each.devices for each in self._beyond)
        return bool(self._beyond and not self._reasons) or (
            of_devices and not self.freedoms.has_atomics
        )

    @property
    def verdict(self) -> str:
        devices = list(dict.fromkeys(x for each in self.differences for x in each.devices))
        if not any(each.differing for each in self.differences):
            return f"The outputs are the same on {listed(devices)}." if devices else ""
        if not self._beyond:
            return "The outputs differ only by rounding, which is no fault of a device."
        said = "The outputs differ by more than rounding"
        if reasons := self._reasons:
            return f"{said}. That shows no fault of a device: the program {'; it '.join(reasons)}."
        common = set.intersection(*({*each.devices} for each in self._beyond))
        if len(devices) > 2 and len(common) == 1:
            return (
                f"{said} on {common.pop()}, while the others agree. That points to it or its "
                "driver, or to something in the kernel that OpenCL leaves undefined."
            )
        return (
            f"{said}, and this cannot say which is right: the kernel may magnify rounding, or rely "
            "on something that OpenCL leaves undefined, or a driver may be wrong."
        )
