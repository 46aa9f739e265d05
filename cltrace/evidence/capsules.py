"""Adds what the capsules beside a recording show. The exporter never reads them."""

import itertools
import math
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cltrace.capsule import advice, non_finite, words
from cltrace.capsule.file import Capsule, is_being_written, write_capsule
from cltrace.capsule.model import BARRIER_DIVERGENCE, SUFFIX, Launch
from cltrace.capsule.saved import (
    Excerpt,
    SavedLaunch,
    bad_accesses,
    doubt_of,
    findings_of,
    lines_of,
)
from cltrace.confidence import LIKELY, POSSIBLE
from cltrace.detect.detections import Detections
from cltrace.detect.facts import Facts, Stall, incident_id
from cltrace.detect.violations import LAUNCH_API, violation_of
from cltrace.diagnosis.source import belongs_to, quoted_lines, replay_advice, source_in
from cltrace.errors import CltraceError
from cltrace.hazards import KINDS
from cltrace.hazards.base import HazardCall
from cltrace.hazards.found_by_replay import FoundByReplay
from cltrace.hazards.non_finite import NonFiniteValues
from cltrace.recording.calls import Call
from cltrace.recording.model import Line, Process
from cltrace.text import printable

_LINES_AROUND = 5
_LONGEST_LINE = 500


def capsules_in(folder: Path) -> list[Path]:
    """Not those whose launch is still in flight. Another user's folder has none."""
    with suppress(OSError):
        names = sorted(name for name in os.listdir(folder) if name.endswith(SUFFIX))
        return [folder / name for name in names if not is_being_written(folder / name)]
    return []


def free_name(folder: Path, kernel: str) -> Path:
    """KERNEL-1.capsule or the next, as the recorder names them. It makes the file, empty."""
    stem = re.sub(r"\W", "_", kernel, flags=re.ASCII)[:200]
    for number in itertools.count(1):
        path = folder / f"{stem}-{number}{SUFFIX}"
        try:
            path.touch(0o600, exist_ok=False)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise CltraceError(f"{path}: cannot write it ({error.strerror})") from error
    return path


def copy_capsules(paths: Iterable[Path], folder: Path) -> None:
    folder.mkdir()
    for path in paths:
        with Capsule(path) as capsule:
            write_capsule(capsule, capsule.launch, free_name(folder, capsule.launch.kernel))


def read_saved(
    path: Path, shown_as: str, complain: Callable[[CltraceError], None]
) -> SavedLaunch | None:
    try:
        with Capsule(path) as capsule:
            return SavedLaunch(shown_as, capsule.launch, _excerpts(capsule))
    except CltraceError as error:
        if path.exists():  # a healthy launch's goes at once
            complain(error)
        return None


def _excerpts(capsule: Capsule) -> dict[tuple[int, int | None], Excerpt]:
    found: dict[tuple[int, int | None], Excerpt] = {}
    for finding in findings_of(capsule.launch):
        for file, line, _ in lines_of(capsule.launch, finding):
            lines = capsule.source_lines(file)
            first = max(1, line - _LINES_AROUND)
            if line <= len(lines):
                around = lines[first - 1 : line + _LINES_AROUND]
                shown = [each[:_LONGEST_LINE].expandtabs(4) for each in around]
                found[file, line] = Excerpt(first, shown)
    return found


def detect_in_capsule(process: Process, saved: SavedLaunch, known: Iterable[Facts]) -> Detections:
    """What the recording does not tell of: a further mistake, or one that a replay showed."""
    launch = saved.launch
    found = Detections()
    call = _call(process, launch)
    violation = violation_of(process, launch.device, call)
    is_known = any(belongs_to(launch, each) and not isinstance(each, Stall) for each in known)
    if bad_accesses(launch) and not is_known:
        found.report(violation, [call])
    line = Line(call.site, call.user_site)
    doubt = doubt_of(launch)
    for number, finding in enumerate(findings_of(launch)):
        kind = KINDS.get(finding.cause)
        if kind is None or not issubclass(kind, FoundByReplay):
            continue
        position = finding.position or 0
        may_work = finding.assumes_lockstep and launch.device.is_gpu
        if finding.cause == BARRIER_DIVERGENCE and not launch.local_size:
            may_work = True  # the driver may have chosen other groups than the replay did
        first, other, *_ = [*quoted_lines(saved, finding), "", ""]
        hazard = kind(
            id=incident_id(process.id, f"finding {number}", launch.call),
            recording=process.id,
            process=process.identity,
            device=launch.device,
            confidence=POSSIBLE if launch.contents_lost or doubt or may_work else LIKELY,
            count=1,
            time_ns=launch.time_ns,
            wall_ns=violation.wall_ns,
            last_ns=launch.time_ns,
            calls=[
                HazardCall(call.id, call.api, call.kernel, line, 0, position, False, call.start_ns)
            ],
            finding=words.describe(launch, finding) + (f". {doubt.rstrip('.')}" if doubt else ""),
            source_line=first,
            other_source_line=other,
            advice=advice.on_hazard(finding),
            source=source_in(saved, finding),
            replay_command=replay_advice(saved),
            job=call.job,
            item=call.item,
        )
        found.hazards.append(_with_its_trace(hazard, launch))
    return found


def _with_its_trace(hazard: FoundByReplay, launch: Launch) -> FoundByReplay:
    """Its values were seen on the device itself, whatever doubt there is about Oclgrind."""
    if not (isinstance(hazard, NonFiniteValues) and (found := launch.non_finite)):
        return hazard
    return replace(
        hazard,
        confidence=non_finite.confidence_of(found) or POSSIBLE,
        finding=printable(non_finite.summary(launch, found)),
        remarks=non_finite.evidence(found),
        advice=non_finite.advice(found),
    )


def _call(process: Process, launch: Launch) -> Call:
    sizes = [each.memory.size for each in launch.arguments if each.memory]
    return Call(
        id=launch.call,
        pid=process.identity.pid,
        api=LAUNCH_API,
        start_ns=launch.time_ns,
        kernel=launch.kernel,
        bytes=sum(sizes),
        work_items=math.prod(launch.global_size),
        site=str(launch.site) if launch.site else None,
        user_site=str(launch.user_site) if launch.user_site else None,
        global_size=launch.global_size,
        local_size=launch.local_size,
        arg_bytes=sizes,
        job=process.names.jobs.get(launch.job),
        item=launch.item,
    )
