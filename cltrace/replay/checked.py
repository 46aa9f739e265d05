"""Has a launch run on a real device with a check at every access, over all its work-items."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from cltrace.capsule.file import Capsule
from cltrace.capsule.model import Finding, KernelFunction, Launch
from cltrace.capsule.strays import findings_among
from cltrace.instrument.macros import Macros
from cltrace.plain import from_plain
from cltrace.recording.source import Stray
from cltrace.replay.child import started, untraced_environment
from cltrace.replay.examine import why_not_on_a_device
from cltrace.replay.macros import branches_of, saved_macros
from cltrace.replay.program import prepare
from cltrace.replay.trials import SET_UP_SECONDS
from cltrace.text import format_seconds, listed


@dataclass
class CheckedRun:
    device: str  # its label
    is_own_compiler: bool  # that of the capsule's launch
    findings: list[Finding] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # what was not checked
    obstacle: str | None = None  # why it did not run to its end
    doubt: str | None = None  # why it may not have run what the launch's own device ran
    macros: Macros = field(default_factory=dict)
    functions: list[KernelFunction] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        return not (self.obstacle or self.gaps or self.doubt)

    @property
    def coverage(self) -> str:
        if self.obstacle:
            return f"It could not be checked on device {self.device}: {self.obstacle.rstrip('.')}."
        but = f", but for {listed(self.gaps)}" if self.gaps else ""
        said = f"Every access of every work-item was checked on device {self.device}{but}."
        return f"{said} {self.doubt}" if self.doubt else said

    def added_to(self, launch: Launch) -> Launch:
        return replace(
            launch,
            macros=(self.macros if self.is_own_compiler else {}) | saved_macros(launch),
            functions=launch.functions or self.functions,
            is_checked_in_full=launch.is_checked_in_full or self.is_full,
        )


def run_checked(capsule: Capsule, place: str, run: CheckedRun, seconds: float) -> None:
    """Fills in `run`."""
    run.obstacle = why_not_on_a_device(capsule)
    if run.obstacle:
        return
    program, environment = prepare(capsule), untraced_environment()
    deadline = time.monotonic() + max(seconds, SET_UP_SECONDS)
    job = {"place": place}
    with started("cltrace.replay.checker", job, capsule, program, environment, deadline) as child:
        for said in (each for each in child.output() if isinstance(each, dict)):
            match said:
                case {"macros": macros}:
                    run.macros = macros
                case {"launching": True}:
                    child.deadline = time.monotonic() + seconds
                case {"obstacle": obstacle}:
                    run.obstacle = obstacle
                    return
                case {"strays": _}:
                    _take(run, capsule.launch, said)
                    break
        else:
            too_long = f"it did not end within {format_seconds(seconds)}"
            run.obstacle = too_long if child.timed_out else f"the process {child.ending()}"
    if doubt := branches_of(program, run.added_to(capsule.launch).macros).doubt:
        run.doubt = doubt.replace("Oclgrind", "It", 1).replace("the device", "its own device")


def _take(run: CheckedRun, launch: Launch, said: dict[str, Any]) -> None:
    strays = [from_plain(each, Stray, "a report") for each in said["strays"]]
    run.functions = [KernelFunction(**each) for each in said["functions"]]
    kept = [each for each in strays if not _was_valid(launch, each, said["follows_pointers"])]
    run.findings = findings_among(kept)
    run.gaps = said["gaps"] + ["memory that the capsule lacks"] * (kept != strays)


def _was_valid(launch: Launch, stray: Stray, follows_pointers: bool) -> bool:
    """Whether it may have had memory to go to, in the launch's own process."""
    if stray.position is None:
        return follows_pointers and stray.space is None
    memory = launch.arguments[stray.position].memory
    return bool(memory and memory.address is not None and -memory.origin <= stray.offset < 0)
