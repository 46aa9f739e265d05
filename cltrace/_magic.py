"""`%%cltrace`: runs a cell of a notebook, and shows its verdict and its profile."""

import ast
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cltrace
from cltrace.commands.inputs import complain
from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.profile import Profile, profile_of, profile_since
from cltrace.diagnosis.silence import Silence
from cltrace.errors import CltraceError
from cltrace.evidence.evidence import Evidence
from cltrace.recording import blind_spots, layout
from cltrace.reporters.terminal.profile import print_profile
from cltrace.reporters.terminal.verdicts import count_of, print_last_line, print_verdicts


@dataclass
class _SoFar:
    incidents: list[Incident] = field(default_factory=list)
    hazards: list[Hazard] = field(default_factory=list)
    profile: Profile = field(default_factory=lambda: Profile([], 0))
    blind_spots: list[str] = field(default_factory=list)
    silence: Silence = field(default_factory=Silence)


def register(shell: Any) -> None:
    def magic(line: str, cell: str) -> object:
        """Run the cell, then show what went wrong in it and where the device's time went."""
        option = line.split("#")[0].strip()
        if option not in ("", "-v", "--verbose"):
            from IPython.core.error import UsageError

            raise UsageError(f"%%cltrace takes no argument but -v, and was given: {line}")
        cltrace.install()
        before = _so_far()
        try:
            return _run(shell, cell)
        finally:
            _show(before, _so_far(), verbose=bool(option))

    shell.register_magic_function(magic, "cell", "cltrace")


def _run(shell: Any, cell: str) -> object:
    """Not by `run_cell`, which would swallow an exception, so that "Run All" went on after it."""
    text = f"# %%cltrace\n{cell}"  # lines keep the numbers that the notebook shows
    source = shell.transform_cell(text)
    file = shell.compile.cache(source, shell.displayhook.prompt_count, raw_code=text)
    module = shell.transform_ast(shell.compile.ast_parse(source, filename=file))
    last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
    names = shell.user_global_ns, shell.user_ns
    exec(shell.compile(module, file, "exec"), *names)
    return last and eval(shell.compile(ast.Expression(last.value), file, "eval"), *names)


def _own_recording() -> Path | None:
    """The recorder chose the folder, and has the file mapped."""
    maps = Path("/proc/self/maps")
    name = rf"/.*/{os.getpid()}-\w+{re.escape(layout.SUFFIX)}$"
    found = maps.exists() and re.search(name, os.fsdecode(maps.read_bytes()), re.MULTILINE)
    return Path(found[0]) if found else None


def _so_far() -> _SoFar | None:
    """None if the process has recorded nothing. No trouble here may stop the cell."""
    try:
        if (path := _own_recording()) is None:
            return None
        with Evidence(path, complain) as evidence:
            casebook = evidence.casebook
            return _SoFar(
                casebook.incidents(),
                [each for each in casebook.hazard_verdicts() if each.is_above_possible],
                profile_of(casebook.table.buckets),
                blind_spots.describe(evidence.blind_spots.values()),
                evidence.silence,
            )
    except CltraceError as error:
        complain(str(error))
        return None


def _show(before: _SoFar | None, now: _SoFar | None, verbose: bool) -> None:
    if now is None:
        print("No OpenCL call has been recorded.")
        return
    before = before or _SoFar()
    for line in now.blind_spots:
        complain(line)
    known = {(each.id, each.repeats, each.echoes) for each in before.incidents}
    counted = {(each.id, each.count) for each in before.hazards}
    incidents = [
        each for each in now.incidents if (each.id, each.repeats, each.echoes) not in known
    ]
    hazards = [each for each in now.hazards if (each.id, each.count) not in counted]
    print_verdicts(incidents, hazards, verbose=verbose)
    print_last_line(now.silence.last_line(count_of(incidents, hazards)))
    print_profile(profile_since(before.profile, now.profile))
