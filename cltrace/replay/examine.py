"""Finds the line of a launch's mistake, by running it on Oclgrind."""

import functools
import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cltrace.capsule.file import Capsule
from cltrace.capsule.model import UNINITIALISED_VALUE, Examination, Finding, Launch
from cltrace.capsule.saved import is_bad_access
from cltrace.capsule.words import name_of
from cltrace.errors import CltraceError
from cltrace.fetch.cache import Tell
from cltrace.fetch.oclgrind import find_library, provide_library
from cltrace.instrument.conditions import directives_for
from cltrace.instrument.program import Program
from cltrace.replay.macros import Branches, branches_of, saved_macros
from cltrace.replay.memory import blocks_of, lacks_contents
from cltrace.replay.oclgrind import Mode, Outcome, Run, fair_local_size, group_counts
from cltrace.replay.places import placed
from cltrace.replay.pointers import has_pointers
from cltrace.replay.program import prepare
from cltrace.text import format_seconds

# What the search for races and uninitialised values may have: of all buffers, and of time.
_CLOSE_LOOK_BYTES = 2**20
_CLOSE_LOOK_SECONDS = 3.0
_MOST_GROUPS = 2**24  # it begins by listing them all, at 24 bytes each


def examine(
    path: Path | str,
    *,
    all_groups: bool,
    seconds: float,
    on_progress: Callable[[int, int], None] = lambda groups_run, groups: None,
    tell: Tell = lambda line: None,
    learnt: Callable[[Launch], Launch] = lambda launch: launch,
) -> Examination:
    """Runs the first and last work-group, or all of them until a finding.

    Only the former looks for races and uninitialised values. It raises only for a capsule that
    cannot be read. `tell` hears of it if Oclgrind has to be fetched first. `learnt` adds what a
    checked run has shown since the capsule was saved.
    """
    with Capsule(path) as capsule:
        launch = learnt(capsule.launch)
        outcome = Outcome(launch.local_size or fair_local_size(launch.global_size))
        outcome.obstacle = why_not_runnable(launch)
        if not outcome.obstacle and not find_library():
            outcome.obstacle = _fetch_oclgrind(tell)
        library = find_library()
        if all_groups and math.prod(group_counts(launch, outcome.local_size)) > _MOST_GROUPS:
            outcome.obstacle = f"Oclgrind cannot run more than {_MOST_GROUPS:,} work-groups."
        branches = Branches({})
        if library and not outcome.obstacle:
            try:
                program = prepare(capsule)
                branches = branches_of(program, saved_macros(launch))
                deadline = time.monotonic() + seconds

                def replay(built: Program) -> Outcome:
                    def run(mode: Mode, until: float) -> Outcome:
                        return Run(library, capsule, built, mode, on_progress).until(until)

                    return _all(run, deadline) if all_groups else _edges(run, launch, deadline)

                outcome = _as_on_the_device(replay, program, branches)
                outcome.findings = [placed(x, program, launch.functions) for x in outcome.findings]
            except (OSError, CltraceError) as error:
                outcome.obstacle = f"Oclgrind could not be started ({error})."
    is_cleared = launch.is_checked_in_full and not launch.strays
    if is_cleared and any(map(is_bad_access, outcome.findings)):
        outcome.findings = []
        outcome.doubt = outcome.doubt or (
            "Oclgrind has run it differently: it makes a bad access there, and none on the device."
        )
    if outcome.timed_out and not outcome.findings:
        outcome.obstacle = f"The time limit of {format_seconds(seconds)} ended the run on Oclgrind."
    return Examination(
        outcome.findings,
        math.prod(group_counts(launch, outcome.local_size)),
        outcome.groups_run,
        outcome.obstacle,
        edges_only=not all_groups,
        on_zeros=lacks_contents(launch),
        macros=branches.macros,
        doubt=outcome.doubt,
    )


@functools.cache  # so that a machine with no network is asked once, and not for each launch
def _fetch_oclgrind(tell: Tell) -> str | None:
    """Gives the obstacle, if there is one."""
    try:
        provide_library(tell)
    except CltraceError as error:
        tell(str(error))
        return "Oclgrind is not installed: run `cltrace fetch oclgrind`, or add your system's."
    return None


def why_not_runnable(launch: Launch) -> str | None:
    if not launch.files:
        return "The program was made from a binary, so the capsule has no source to run."
    for position, argument in enumerate(launch.arguments):
        if argument.unsaved:
            return f"Argument {name_of(launch, position)} was not saved ({argument.unsaved})."
    if not all(launch.global_size + (launch.local_size or [])):
        return "The launch has a size of 0, so there is nothing to run."
    return None


def why_not_on_a_device(capsule: Capsule) -> str | None:
    """Only on Oclgrind do pointers into SVM get new addresses."""
    launch = capsule.launch
    if (obstacle := why_not_runnable(launch)) or not launch.svm:
        return obstacle
    ranges = [[each.address, each.size] for each in launch.svm]
    for position, argument in enumerate(launch.arguments):
        saved = argument.memory and argument.memory.contents
        if has_pointers(
            capsule.view(saved) if saved else bytes.fromhex(argument.value or ""), ranges
        ):
            return (
                f"Argument {name_of(launch, position)} holds pointers into SVM, which would be "
                "stale in another process."
            )
    return None


def _as_on_the_device(
    replay: Callable[[Program], Outcome], program: Program, branches: Branches
) -> Outcome:
    """With the device's branches of the preprocessor, or failing that with Oclgrind's own."""
    outcome = replay(replace(program, predefined=directives_for(branches.macros)))
    if branches.macros and (outcome.build_error or outcome.gave_up) and not outcome.findings:
        own = replay(program)
        if own.findings or own.groups_run:
            why = f" ({outcome.build_error})" if outcome.build_error else ""
            own.doubt = (
                f"Oclgrind cannot run the device's branches of the source{why}, and ran its own."
            )
            return own
    if outcome.findings or outcome.groups_run:
        outcome.doubt = branches.doubt or outcome.doubt
    return outcome


def _all(run: Callable[[Mode, float], Outcome], deadline: float) -> Outcome:
    """Optimised code is several times as quick, but may lose a line, or be more than it knows."""
    outcome = run(Mode(all_groups=True, optimised=True), deadline)
    if outcome.findings[0].line if outcome.findings else not outcome.gave_up:
        return outcome
    plain = run(Mode(all_groups=True), deadline)
    return plain if plain.findings or not outcome.findings else outcome


def _edges(run: Callable[[Mode, float], Outcome], launch: Launch, deadline: float) -> Outcome:
    outcome = run(Mode(), deadline)
    blocks = blocks_of(launch)
    cut_to = _CLOSE_LOOK_BYTES // max(len(blocks), 1)
    can_cut = all(block.size <= cut_to for block in blocks if block.image)
    # Zeros for lost contents would make any scatter a race.
    if outcome.groups_run and not outcome.findings and can_cut and not lacks_contents(launch):
        outcome.findings = _look_closely(run, cut_to, deadline)
    return outcome


def _look_closely(
    run: Callable[[Mode, float], Outcome], cut_to: int, deadline: float
) -> list[Finding]:
    def look(scribbled: bool) -> Outcome:
        until = min(deadline, time.monotonic() + _CLOSE_LOOK_SECONDS)
        return run(Mode(cut_to=cut_to, scribbled=scribbled), until)

    first = look(scribbled=False)
    others = [each for each in first.findings if each.cause != UNINITIALISED_VALUE]
    if others == first.findings:
        return others
    # Oclgrind lets one unset lane or bit taint a whole value. So a private variable counts only
    # if the output depends on it. What it still finds once those are all set is in local memory.
    second = look(scribbled=True)
    if len({first.checksum, second.checksum} - {None}) == 2:
        return first.findings
    return others + [each for each in second.findings if each.cause == UNINITIALISED_VALUE]
