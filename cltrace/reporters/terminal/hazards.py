"""Hazards for a terminal."""

from collections.abc import Iterable

from cltrace.diagnosis.hazards import Hazard
from cltrace.hazards import TITLES
from cltrace.reporters.terminal.printing import (
    console,
    describe_work,
    print_heading,
    print_sections,
)
from cltrace.text import plural


def print_hazards(hazards: Iterable[Hazard]) -> None:
    out = console()
    for hazard in hazards:
        title = f"Hazard: {TITLES[hazard.cause]} ({hazard.cause}, {hazard.confidence})"
        print_heading(out, title, "yellow", hazard.summary)
        work = describe_work(hazard.job, hazard.item)
        sections = {
            "Where": _where(hazard),
            "During": [f"{work}, when it was found"] if work else [],
        }
        print_sections(out, {**sections, "Do": hazard.advice, "Evidence": hazard.evidence})
        out.print()


def _where(hazard: Hazard) -> list[str]:
    often = plural(hazard.count, "time")
    if hazard.processes > 1:
        often += f" in {hazard.processes:,} processes"
    return [
        f"{hazard.app}, pid {hazard.pid} on {hazard.host}, device {hazard.device}",
        f"{hazard.time}, hazard {hazard.id}, seen {often}",
    ]
