"""Replays a run's capsules on Oclgrind, and writes into each what was found.

The recorder leaves a capsule of each bad launch in the folder. The first launch of each kernel and
size waits in a subfolder, and moves up if its edges show a mistake.
"""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from cltrace.capsule.file import Capsule, is_being_written, write_capsule
from cltrace.capsule.model import (
    BARRIER_DIVERGENCE,
    BY_UPLOAD,
    SUFFIX,
    Examination,
    Launch,
    NonFinite,
    ValueTrace,
)
from cltrace.capsule.non_finite import confidence_of
from cltrace.capsule.saved import culprit
from cltrace.doctor.devices import ListedDevice, find_devices, most_like
from cltrace.errors import CltraceError
from cltrace.evidence.capsules import capsules_in, free_name
from cltrace.replay.examine import examine
from cltrace.replay.tracing import trace

_EDGES_SECONDS, _PROGRESS_SECONDS = 60.0, 10.0
_MOST_KEPT = 100


class Examiner:
    """`run` picks one run's capsules; None takes all that have not been examined."""

    def __init__(self, folder: Path, run: str | None, tell: Callable[[str], None]) -> None:
        self._folder, self._run, self._tell = folder, run, tell
        self._waiting = folder / "unexamined"
        self._foreign: set[Path] = set()
        self._known: set[Hashable] = set()
        self._kept: set[Hashable] = set()
        self._deadline = self._told_at = float("inf")
        self.kept_though_healthy: list[Path] = []
        self.replayed = 0
        self.not_replayed: Counter[str] = Counter()  # by the reason

    def start_clock(self, seconds: float) -> None:
        """The command has ended."""
        self._told_at = time.monotonic()
        self._deadline = self._told_at + seconds

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _own(self, folder: Path) -> Iterator[Capsule]:
        for path in capsules_in(folder):
            if path in self._foreign:
                continue
            try:
                capsule = Capsule(path)
            except CltraceError:
                continue  # the verdict tells of a damaged one
            with capsule:
                if self._run in (None, capsule.launch.run) and not capsule.launch.examination:
                    yield capsule
                elif folder != self._folder:
                    self._foreign.add(path)

    def examine_a_first_launch(self) -> bool:
        """Gives whether there was one."""
        for capsule in self._own(self._waiting):
            try:
                self._examine_first_launch(capsule)
            except CltraceError as error:
                self._tell(f"{capsule.launch.kernel} has a mistake, but {error}")
            return True
        return False

    def _is_time_to_tell(self) -> bool:
        is_due = time.monotonic() > self._told_at + _PROGRESS_SECONDS
        if is_due:
            self._told_at = time.monotonic()
        return is_due

    def tell_of_progress(self) -> None:
        if self._is_time_to_tell():
            self._tell(f"first launches left to replay: {len(capsules_in(self._waiting)):,}")

    def _tell_of_groups(self, run: int, groups: int) -> None:
        if self._is_time_to_tell():
            self._tell(f"{run:,} of {groups:,} work-groups have run")

    def examine_bad_launches(self, has_incident: Callable[[Launch], bool]) -> None:
        for capsule in self._own(self._folder):
            if capsule.launch.strays:  # which have their lines
                write_capsule(
                    capsule, replace(capsule.launch, examination=Examination()), capsule.path
                )
            elif has_incident(capsule.launch):
                found = self._find_line(capsule)
                write_capsule(capsule, replace(capsule.launch, examination=found), capsule.path)
            elif capsule.launch.non_finite:
                self._examine_values(capsule, capsule.launch.non_finite)
            elif capsule.launch.is_kept:
                self._examine_kept(capsule)
            else:  # the process was only asked to end during it
                self._examine_first_launch(capsule)

    @cached_property
    def _devices(self) -> list[ListedDevice]:
        return find_devices()[0]

    def _examine_values(self, capsule: Capsule, found: NonFinite) -> None:
        """If the source means them, it is a launch like any other."""
        launch = capsule.launch
        if found.source != BY_UPLOAD and self._seconds_left() <= 0:
            found = replace(found, trace=ValueTrace(obstacle="the time limit was reached"))
        elif found.source != BY_UPLOAD:
            device = most_like(launch.device, self._devices)
            seconds = min(_EDGES_SECONDS, self._seconds_left())
            place = device.place if device else None
            found = replace(found, trace=trace(capsule, found, place, seconds))
        is_finding = confidence_of(found) is not None
        capsule.launch = replace(launch, non_finite=found if is_finding else None)
        if launch.is_kept:
            self._examine_kept(capsule)
        elif is_finding:
            self._examine_and_write(capsule)
        elif launch.contents_lost:
            capsule.path.unlink(missing_ok=True)
        else:
            self._examine_first_launch(capsule)

    def _examine_kept(self, capsule: Capsule) -> None:
        self.kept_though_healthy.append(capsule.path)
        self._examine_and_write(capsule)

    def _examine_and_write(self, capsule: Capsule) -> None:
        key = _key(capsule)
        found = Examination()
        if key not in self._known and self._seconds_left() > 0:
            self._known.add(key)
            found = self._edges(capsule)
        write_capsule(capsule, replace(capsule.launch, examination=found), capsule.path)

    def _find_line(self, capsule: Capsule) -> Examination:
        self._tell(f"replaying {capsule.path} on Oclgrind")
        found = self._edges(capsule)
        main = culprit(replace(capsule.launch, examination=found))
        has_more = 0 < found.groups_run < found.groups and not found.obstacle
        if has_more and not (main and main.line) and not _has_uneven_barrier(found):
            seconds = max(1.0, self._seconds_left())
            self._tell(
                f"its edges show nothing; running all {found.groups:,} work-groups, "
                f"for up to {seconds:.0f} s"
            )
            rest = examine(
                capsule.path, all_groups=True, seconds=seconds, on_progress=self._tell_of_groups
            )
            others = [each for each in found.findings if each not in rest.findings]
            found = replace(rest, findings=rest.findings + others, doubt=rest.doubt or found.doubt)
        return found

    def _edges(self, capsule: Capsule) -> Examination:
        seconds = min(_EDGES_SECONDS, max(1.0, self._seconds_left()))
        return examine(capsule.path, all_groups=False, seconds=seconds, tell=self._tell)

    def _examine_first_launch(self, capsule: Capsule) -> None:
        """Its file is gone afterwards."""
        key = _key(capsule)
        if key not in self._known and self._seconds_left() <= 0:
            self.not_replayed["The time limit was reached."] += 1
        elif key not in self._known:
            self._known.add(key)
            found = self._edges(capsule)
            if (why := found.obstacle or found.doubt) and not found.findings:
                self.not_replayed[why] += 1
            else:
                self.replayed += 1
            self._keep_if_new(capsule, found)
        capsule.path.unlink(missing_ok=True)

    def _keep_if_new(self, capsule: Capsule, found: Examination) -> None:
        program = _program(capsule)
        mistakes = {(program, each.cause, each.file, each.line) for each in found.findings}
        if mistakes <= self._kept:
            return
        if len(self._kept) >= _MOST_KEPT:
            self._tell(f"{capsule.launch.kernel} has a mistake too, but no more capsules are kept")
            return
        self._kept |= mistakes
        capsule.path.unlink(missing_ok=True)
        launch = replace(capsule.launch, examination=found)
        write_capsule(capsule, launch, free_name(self._folder, launch.kernel))

    def tidy(self) -> None:
        """Removes the drafts of processes that were killed between launches."""
        for draft in self._folder.glob(f"*{SUFFIX}.part"):
            with suppress(OSError):
                if draft.stat().st_size and not is_being_written(draft):
                    draft.unlink()
        with suppress(OSError):
            os.rmdir(self._waiting)


def _has_uneven_barrier(found: Examination) -> bool:
    return any(each.cause == BARRIER_DIVERGENCE for each in found.findings)


def _program(capsule: Capsule) -> Hashable:
    launch, text = capsule.launch, hashlib.sha256()
    for file in launch.files:
        text.update(capsule.read(file.text))
    return launch.kernel, launch.options, text.digest()


def _key(capsule: Capsule) -> Hashable:
    """The same for the workers of a pool, which each save their own first launch."""
    launch = capsule.launch
    sizes = tuple(each.memory.size for each in launch.arguments if each.memory)
    return _program(capsule), str((launch.global_size, launch.local_size)), sizes
