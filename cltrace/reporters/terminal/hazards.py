"""Hazards for a terminal."""

from collections.abc import Iterable
from dataclasses import replace

from cltrace.diagnosis.hazards import Hazard
from cltrace.reporters.brief import brief_of_hazard, how_often
from cltrace.reporters.occurrences import place_of
from cltrace.reporters.terminal.printing import console, print_brief


def print_hazards(hazards: Iterable[Hazard], verbose: bool) -> None:
    out = console()
    for hazard in hazards:
        brief = brief_of_hazard(hazard)
        if verbose:
            evidence = [each for each in hazard.evidence if each not in brief.source_lines]
            in_full = {"Where": _where(hazard), "Do": hazard.advice, "Evidence": evidence}
            brief = replace(brief, sections=brief.sections | in_full)
        print_brief(out, brief, "yellow")


def _where(hazard: Hazard) -> list[str]:
    return [
        f"{hazard.app}, pid {hazard.pid} on {place_of(hazard)}, device {hazard.device}",
        f"{hazard.time}, hazard {hazard.id}, {how_often(hazard)}",
    ]
