"""What a launch's own compiler has for the macros that decide its source's branches."""

from typing import NamedTuple

from cltrace.capsule.model import Launch
from cltrace.instrument.conditions import conditions_of
from cltrace.instrument.macros import Macros
from cltrace.instrument.program import Program
from cltrace.text import listed


class Branches(NamedTuple):
    macros: Macros
    doubt: str | None = None


def saved_macros(launch: Launch) -> Macros:
    return (launch.examination.macros if launch.examination else {}) | launch.macros


def branches_of(program: Program, known: Macros) -> Branches:
    conditions = conditions_of(program)
    if set(conditions.macros) - set(known):
        names = listed(conditions.of_compilers)
        return Branches({}, _doubt(f"{names}, and the device was not asked") if names else None)
    macros = {name: known[name] for name in conditions.macros}
    if conditions.operators:
        return Branches(
            macros, _doubt(f"{listed(conditions.operators)}, which no macro can answer")
        )
    return Branches(macros)


def _doubt(tested: str) -> str:
    return f"Oclgrind may have built other branches than the device did: the source tests {tested}."
