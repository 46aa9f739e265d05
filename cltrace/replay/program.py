"""A capsule's program."""

from cltrace.capsule.file import Capsule
from cltrace.instrument.program import File, Program, program_of


def as_written(capsule: Capsule) -> Program:
    files = [
        File(file.name, capsule.read(file.text), {x.line: x.file for x in file.includes})
        for file in capsule.launch.files
    ]
    return program_of(files, capsule.launch.options)


def prepare(capsule: Capsule) -> Program:
    """For a compiler whose messages must name the capsule's own files and lines."""
    return as_written(capsule).without_renumbering()
