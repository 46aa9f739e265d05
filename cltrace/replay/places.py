"""Gives Oclgrind's findings their functions, and the lines that any #line has for them."""

from dataclasses import replace

from cltrace.capsule.model import Finding, KernelFunction
from cltrace.instrument.program import Program
from cltrace.recording.source import SourcePlace


def placed(finding: Finding, program: Program, functions: list[KernelFunction]) -> Finding:
    def place(file: int, line: int | None) -> SourcePlace | None:
        if not line:
            return None
        name, number = program.renumbered(file, line)
        around = (
            x.name for x in functions if x.file == file and x.first_line <= line <= x.last_line
        )
        return SourcePlace(number, name, next(around, None))

    return replace(
        finding,
        place=place(finding.file, finding.line),
        other_place=place(finding.other_file or 0, finding.other_line),
    )
