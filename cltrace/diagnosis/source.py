"""From an incident to its capsule, and so to its line of kernel source."""

import shlex

from cltrace.capsule import words
from cltrace.capsule.model import COMPLETED, Finding, Launch
from cltrace.capsule.saved import SavedLaunch, bad_accesses, culprit
from cltrace.detect.facts import Facts, Violation
from cltrace.diagnosis.incident import Source

ALSO = "Also, "  # begins the evidence of a further mistake, which a short verdict shows too


def belongs_to(launch: Launch, facts: Facts) -> bool:
    if launch.recording != facts.recording:
        return False
    if launch.outcome == COMPLETED and not isinstance(facts, Violation):
        return False
    return any(call and call.id == launch.call for call in (facts.call, *facts.launches))


def source_of(facts: Facts, saved: SavedLaunch | None) -> Source | None:
    finding = culprit(saved.launch) if saved else None
    if saved is None or finding is None:
        if not (isinstance(facts, Violation) and facts.damage and facts.call):
            return None
        return Source(facts.call.kernel or "", facts.damage.argument or None)
    launch = saved.launch
    excerpt = saved.excerpt(finding)
    return Source(
        kernel=launch.kernel,
        argument=None if finding.position is None else launch.arguments[finding.position].name,
        line=finding.line,
        text=saved.text(finding),
        file=_header(launch, finding),
        work_item=finding.work_item,
        excerpt=excerpt.lines if excerpt else [],
        excerpt_line=excerpt.first_line if excerpt else None,
    )


def _header(launch: Launch, finding: Finding) -> str | None:
    return launch.files[finding.file].name if finding.file else None


def quoted_line(saved: SavedLaunch, finding: Finding) -> str:
    header = _header(saved.launch, finding)
    text = saved.text(finding)
    return f"line {finding.line}{f' of {header}' if header else ''}:  {text}" if text else ""


def replay_advice(saved: SavedLaunch) -> str:
    return f"cltrace replay {shlex.quote(saved.path)}"


def evidence(saved: SavedLaunch | None) -> list[str]:
    """The capsule's other findings, and how far the replay went."""
    if saved is None:
        return []
    launch = saved.launch
    main = culprit(saved.launch)
    told = main and (main.cause, main.position, main.line)
    lines = [
        f"{ALSO}{words.describe(launch, each)}{f', at line {each.line}' if each.line else ''}."
        for each in bad_accesses(launch)[:4]
        if (each.cause, each.position, each.line) != told
    ]
    if launch.examination and main and main.line:
        lines.append(f"{words.coverage(launch.examination)}.")
    return lines


def unseen(saved: SavedLaunch | None) -> list[str]:
    if saved is None:
        return []
    launch = saved.launch
    main = culprit(saved.launch)
    lines = []
    examination = launch.examination
    if examination is None:
        lines.append(f"The line: the launch has not been replayed yet. Run {replay_advice(saved)}")
    elif not (main and main.line):
        result = "" if examination.obstacle else ", and found no access that explains it"
        lines.append(f"The line: {words.coverage(examination)}{result}.")
    if launch.contents_lost:
        lines.append(
            f"The capsule has sizes without contents where those were {launch.contents_lost}; "
            "a replay takes them for zeros."
        )
    return lines
