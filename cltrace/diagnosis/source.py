"""From an incident to its capsule, and so to its line of kernel source."""

import shlex
from dataclasses import replace

from cltrace.capsule import words
from cltrace.capsule.model import COMPLETED, Finding, Launch
from cltrace.capsule.saved import SavedLaunch, bad_accesses, culprit, lines_of
from cltrace.detect.facts import Facts, Violation
from cltrace.recording.source import Source

ALSO = "Also, "  # begins the evidence of a further mistake, which a short verdict shows too


def belongs_to(launch: Launch, facts: Facts) -> bool:
    if launch.recording != facts.recording:
        return False
    if launch.outcome == COMPLETED and not isinstance(facts, Violation):
        return False
    return any(call and call.id == launch.call for call in (facts.call, *facts.launches))


def source_of(facts: Facts, saved: SavedLaunch | None) -> Source | None:
    if saved and (finding := culprit(saved.launch)):
        return source_in(saved, finding)
    if not (isinstance(facts, Violation) and facts.damage and facts.call):
        return None
    source = Source(facts.call.kernel or "", facts.damage.argument or None)
    if (finding := facts.damage.finding) and (place := finding.place):
        return replace(source, **vars(place), work_item=finding.work_item)
    return source


def source_in(saved: SavedLaunch, finding: Finding) -> Source:
    launch = saved.launch
    argument = None if finding.position is None else launch.arguments[finding.position].name
    source = Source(launch.kernel, argument, work_item=finding.work_item)
    for file, line, place in lines_of(launch, finding)[:1]:
        source = replace(source, **vars(place), text=saved.text(file, line))
        if excerpt := saved.excerpt(finding):
            hidden = max(0, line - excerpt.first_line - place.line + 1)  # by a #line among them
            first = excerpt.first_line + hidden + place.line - line
            source = replace(source, excerpt=excerpt.lines[hidden:], excerpt_line=first)
    return source


def quoted_lines(saved: SavedLaunch, finding: Finding) -> list[str]:
    texts = ((x, saved.text(file, line)) for file, line, x in lines_of(saved.launch, finding))
    return [f"{place}:  {text}" if text else str(place) for place, text in texts]


def replay_advice(saved: SavedLaunch) -> str:
    return f"cltrace replay {shlex.quote(saved.path)}"


def _at(launch: Launch, finding: Finding) -> str:
    return "".join(f", at {place}" for _, _, place in lines_of(launch, finding))


def evidence(saved: SavedLaunch | None) -> list[str]:
    """The capsule's other findings, and how far the replay went."""
    if saved is None:
        return []
    launch = saved.launch
    main = culprit(saved.launch)
    told = main and (main.cause, main.position, main.line)
    lines = [
        f"{ALSO}{words.describe(launch, each)}{_at(launch, each)}."
        for each in bad_accesses(launch)[:4]
        if (each.cause, each.position, each.line) != told
    ]
    if launch.examination and main and main.line and not launch.strays:
        lines.append(f"{words.coverage(launch.examination)}.")
    return lines


def unseen(saved: SavedLaunch | None) -> list[str]:
    if saved is None:
        return []
    launch = saved.launch
    main = culprit(saved.launch)
    lines = []
    examination = launch.examination
    if examination is None and not launch.strays:
        lines.append(f"The line: the launch has not been replayed yet. Run {replay_advice(saved)}")
    elif examination and not (main and main.line):
        result = "" if examination.obstacle else ", and found no access that explains it"
        lines.append(f"The line: {words.coverage(examination)}{result}.")
    if launch.contents_lost:
        lines.append(
            f"The capsule has sizes without contents where those were {launch.contents_lost}; "
            "a replay takes them for zeros."
        )
    return lines
