"""A capsule as a verdict needs it: its manifest, and the source around each of its findings."""

from dataclasses import dataclass, field, replace

from cltrace.capsule.model import BUFFER_OVERRUN, MISALIGNED_ACCESS, Finding, Launch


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

    def text(self, finding: Finding) -> str | None:
        excerpt = self.excerpt(finding)
        if excerpt is None or finding.line is None:
            return None
        return excerpt.lines[finding.line - excerpt.first_line].strip()


def findings_of(launch: Launch) -> list[Finding]:
    return launch.examination.findings if launch.examination else []


def doubt_of(launch: Launch) -> str | None:
    return launch.examination.doubt if launch.examination else None


def bad_accesses(launch: Launch) -> list[Finding]:
    """Those of Oclgrind's findings that are incidents. The rest are hazards."""
    return [f for f in findings_of(launch) if f.cause in (BUFFER_OVERRUN, MISALIGNED_ACCESS)]


def culprit(launch: Launch) -> Finding | None:
    """The access that best explains how the launch went. Only a write damages a guard zone."""
    found = bad_accesses(launch)
    if not launch.overruns:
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
    bare = replace(launch, arguments=arguments, options="", examination=examination)
    return SavedLaunch(saved.path, bare, is_at_hand=False)
