"""A capsule as a verdict needs it: its manifest, and the source around each of its findings."""

from dataclasses import dataclass, field, replace

from cltrace.capsule import non_finite
from cltrace.capsule.model import BUFFER_OVERRUN, MISALIGNED_ACCESS, Finding, Launch
from cltrace.capsule.strays import findings_among
from cltrace.recording.source import SourcePlace


@dataclass(frozen=True)
class Excerpt:
    first_line: int
    lines: list[str]


@dataclass(frozen=True)
class SavedLaunch:
    path: str
    launch: Launch
    excerpts: dict[tuple[int, int | None], Excerpt] = field(default_factory=dict)  # by file, line
    is_at_hand: bool = True  # else `path` is where it was, when a bundle was made without it

    def excerpt(self, finding: Finding) -> Excerpt | None:
        return self.excerpts.get((finding.file, finding.line))

    def text(self, file: int, line: int | None) -> str | None:
        excerpt = self.excerpts.get((file, line))
        if excerpt is None or line is None:
            return None
        return excerpt.lines[line - excerpt.first_line].strip()


def findings_of(launch: Launch) -> list[Finding]:
    examined = launch.examination.findings if launch.examination else []
    return findings_among(launch.strays) + non_finite.findings_in(launch) + examined


def lines_of(launch: Launch, finding: Finding) -> list[tuple[int, int, SourcePlace]]:
    """The file, line and place of its access, and of a race's other one if that differs."""
    other_file = finding.file if finding.other_file is None else finding.other_file
    lines = {(finding.file, finding.line): finding.place}
    lines.setdefault((other_file, finding.other_line), finding.other_place)
    return [
        (file, line, place or SourcePlace(line, launch.files[file].name or None))
        for (file, line), place in lines.items()
        if line
    ]


def doubt_of(launch: Launch) -> str | None:
    return launch.examination.doubt if launch.examination else None


def is_bad_access(finding: Finding) -> bool:
    """Those are incidents. Other findings are hazards."""
    return finding.cause in (BUFFER_OVERRUN, MISALIGNED_ACCESS)


def bad_accesses(launch: Launch) -> list[Finding]:
    return list(filter(is_bad_access, findings_of(launch)))


def culprit(launch: Launch) -> Finding | None:
    """The access that best explains how the launch went. Only a write damages a guard zone."""
    found = bad_accesses(launch)
    if launch.strays or not launch.overruns:
        return next(iter(found), None)
    damaged = [each.position for each in launch.overruns]
    writes = [each for each in found if each.access == "write" and each.cause == BUFFER_OVERRUN]
    if doubt_of(launch):  # the guard zone must bear it out
        writes = [each for each in writes if each.position in damaged]
    return min(writes, key=lambda each: each.position not in damaged, default=launch.overruns[0])


def without_data(saved: SavedLaunch) -> SavedLaunch:
    """All that a verdict needs, and no source, value, option or macro."""
    launch = saved.launch
    arguments = [
        replace(
            each,
            value=each.value and "00",
            memory=each.memory and replace(each.memory, contents=None),
        )
        for each in launch.arguments
    ]
    examination = launch.examination and replace(launch.examination, macros={})
    bare = replace(launch, arguments=arguments, options="", macros={}, examination=examination)
    return SavedLaunch(saved.path, bare, is_at_hand=False)
