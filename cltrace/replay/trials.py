"""Runs a launch on one real device several times, and counts what happens."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cltrace.capsule.file import Capsule
from cltrace.capsule.words import name_of
from cltrace.replay.child import Child, started, untraced_environment
from cltrace.replay.examine import why_not_on_a_device
from cltrace.replay.program import prepare
from cltrace.text import format_seconds, listed

# The least time to start, build and fill the buffers.
SET_UP_SECONDS = 60.0


@dataclass
class Trial:
    place: str  # PLATFORM:DEVICE, by index
    name: str
    driver: str
    runs: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # runs, by how they failed
    outputs: Counter[str] = field(default_factory=Counter)  # runs, by a digest of all memory
    folder: Path | None = None  # for the outputs of one run
    has_saved: bool = False
    stopped_at_fault: bool = False
    obstacle: str | None = None  # why it could not be run, which is no failure of a run

    @property
    def label(self) -> str:
        return f"{self.place} ({self.name})"

    @property
    def failed(self) -> int:
        return self.failures.total()


def run_trial(
    capsule: Capsule,
    trial: Trial,
    *,
    times: int,
    seconds: float,
    keep_going: bool,
    on_run: Callable[[Trial], None],
    driver: Mapping[str, str] = {},
) -> None:
    """Fills in `trial`. The time limit is for each run. `driver` has variables that choose one."""
    if obstacle := why_not_on_a_device(capsule):
        trial.obstacle = obstacle
        return
    program, environment = prepare(capsule), {**untraced_environment(), **driver}
    while trial.runs < times and not (trial.obstacle or trial.stopped_at_fault):
        outputs = str(trial.folder) if trial.folder and not trial.has_saved else None
        job = {"place": trial.place, "times": times - trial.runs, "outputs": outputs}
        deadline = time.monotonic() + max(seconds, SET_UP_SECONDS)
        with started(
            "cltrace.replay.runner", job, capsule, program, environment, deadline
        ) as child:
            fault = _follow(child, capsule, trial, times, seconds, on_run)
        if fault:
            trial.runs += 1
            trial.failures[fault] += 1
            trial.stopped_at_fault = not keep_going and trial.runs < times
            on_run(trial)


def _follow(
    child: Child,
    capsule: Capsule,
    trial: Trial,
    times: int,
    seconds: float,
    on_run: Callable[[Trial], None],
) -> str | None:
    """Gives the fault that ended the child's context, if one did."""
    is_in_flight = False
    for said in child.output():
        match said:
            case {"launching": True}:
                is_in_flight, child.deadline = True, time.monotonic() + seconds
            case {"saved": True}:
                trial.has_saved = True
            case {"output": output, "overrun": overrun}:
                is_in_flight = False
                child.deadline = time.monotonic() + max(seconds, SET_UP_SECONDS)
                trial.runs += 1
                trial.outputs[output] += 1
                if names := [name_of(capsule.launch, int(each)) for each in overrun]:
                    trial.failures[f"wrote outside argument {listed(names)}"] += 1
                on_run(trial)
                if trial.runs == times:
                    return None
            case {"fault": fault}:
                return f"lost the context ({fault})"
            case {"obstacle": obstacle}:
                trial.obstacle = obstacle
                return None
    ending = f"did not end within {format_seconds(seconds)}" if child.timed_out else child.ending()
    if is_in_flight and not child.was_killed:
        return ending
    trial.obstacle = (
        "its set-up did not end in time" if child.timed_out else f"the process {ending}"
    )
    return None
