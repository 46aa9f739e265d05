"""What a launch's own compiler has for the macros that decide its source's branches."""

import time
from typing import NamedTuple

from cltrace.capsule.file import Capsule
from cltrace.errors import CltraceError
from cltrace.replay.child import started, untraced_environment
from cltrace.replay.conditions import conditions_of
from cltrace.replay.program import Program
from cltrace.text import listed

_PATIENCE_SECONDS = 60.0


class Macros(NamedTuple):
    values: dict[str, str | None]  # None for one that is not defined
    doubt: str | None = None


class _Compiler(NamedTuple):
    name: str
    platform: str
    driver_version: str


# For all capsules that this process examines, since each question takes a second or more.
_answers: dict[tuple[_Compiler, str], dict[str, str | None]] = {}
_out_of_reach: dict[_Compiler, str] = {}


def macros_of(capsule: Capsule, program: Program) -> Macros:
    """From the capsule if it has been examined before, and else from a device here."""
    conditions, examination = conditions_of(program), capsule.launch.examination
    known = examination.macros if examination else {}
    if set(conditions.macros) - set(known):
        try:
            known = _ask(capsule, program, conditions.macros)
        except CltraceError as error:
            names = listed(conditions.of_compilers)
            return Macros({}, _doubt(f"{names}, and {error}") if names else None)
    values = {name: known[name] for name in conditions.macros}
    if conditions.operators:
        return Macros(values, _doubt(f"{listed(conditions.operators)}, which no macro can answer"))
    return Macros(values)


def _doubt(tested: str) -> str:
    return f"Oclgrind may have built other branches than the device did: the source tests {tested}."


def _ask(capsule: Capsule, program: Program, names: list[str]) -> dict[str, str | None]:
    device = capsule.launch.device
    if not device.name:
        raise CltraceError("the capsule does not name its device")
    compiler = _Compiler(device.name, device.platform, device.driver_version)
    flags = program.options.for_platform(device.platform)
    known = _answers.setdefault((compiler, " ".join(flags)), {})
    if not (unknown := [name for name in names if name not in known]):
        return known
    if compiler in _out_of_reach:
        raise CltraceError(_out_of_reach[compiler])
    job = {"compiler": compiler, "flags": flags, "names": unknown}
    deadline = time.monotonic() + _PATIENCE_SECONDS
    environment = untraced_environment()
    with started("cltrace.replay.asker", job, capsule, program, environment, deadline) as child:
        match next((said for said in child.output() if isinstance(said, dict)), None):
            case {"defined": defined}:
                known.update((name, defined.get(name)) for name in unknown)
                return known
            case {"refused": reason}:
                raise CltraceError(f"the device's compiler could not be asked ({reason})")
            case {"is_absent": True}:
                why = f"there is no {device.name} with driver {device.driver_version} here to ask"
            case _:
                ending = "did not answer in time" if child.timed_out else child.ending()
                why = f"the process that asked the device's compiler {ending}"
    _out_of_reach[compiler] = why
    raise CltraceError(why)
