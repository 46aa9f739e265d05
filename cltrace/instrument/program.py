"""A program's source, made ready to build with nothing but the headers that were saved with it."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from cltrace.instrument.options import Options, sift

_SPLICE = r"(?:(?:\\|\?\?/)[ \t]*\n)*"
_GAP = r"(?:[^\S\n]|(?:\\|\?\?/)[ \t]*\n|/\*(?:[^*]|\*(?!/))*\*/)*"
# A directive up to its name, however that is spelled.
_HASH = rf"((?:^|\*/)[^\S\n]*(?:#|%:|\?\?=){_GAP})"
_INCLUDES = "|".join(map(_SPLICE.join, ("include_next", "include", "import", "embed")))
_INCLUDE = re.compile(
    rf'{_HASH}(?:{_INCLUDES})\b(?:{_GAP}(?:"([^"\n]*)"|<([^>\n]*)>))?', re.MULTILINE
)
_LINE = re.compile(rf"{_HASH}(?:{_SPLICE.join('line')}\b|(?=\d))", re.MULTILINE)
_RENUMBERING = re.compile(r'\s*#\s*(?:line\s+)?(\d{1,10})\b(?:\s*"([^"]*)")?', re.ASCII)
_HEADER_NAME = re.compile(r"header-(\d+)-[0-9a-f]{8}\.h$")
# Only these end a line for a compiler; `str.splitlines` also takes a form feed.
_LINE_END = re.compile(r"\r\n|\r|\n")


class File(NamedTuple):
    name: str  # as the #include spells it; empty for the program's own text
    text: bytes
    includes: dict[int, int]  # by line, the place of the file that each #include found


@dataclass(frozen=True)
class Program:
    source: str
    headers: dict[str, str]  # by names of cltrace's own, since a capsule's are no safe paths
    options: Options
    lines: list[list[str]]  # of each file, as the user wrote them
    names: list[str]  # likewise
    predefined: str = ""  # directives that stand in for the macros of another compiler

    def text(self, prelude: str = "") -> str:
        """What the compiler gets. Its lines keep their numbers."""
        before = "\n".join(filter(None, [prelude, self.predefined, *self.options.directives]))
        return f"{before}\n#line 1\n{self.source}" if before else self.source

    def without_renumbering(self) -> "Program":
        """A #line would have a compiler name files and lines that the program does not have."""
        headers = {name: _LINE.sub(r"\1pragma line ", x) for name, x in self.headers.items()}
        return replace(self, source=_LINE.sub(r"\1pragma line ", self.source), headers=headers)

    def renumbered(self, file: int, line: int) -> tuple[str | None, int]:
        """The file's name and the line's number, as any #line before it has them."""
        name, number = self.names[file] or None, line
        for at, given, named in self._line_directives[file]:
            if at < line:
                name, number = named or name, given + line - at - 1
        return name, number

    @cached_property
    def _line_directives(self) -> list[list[tuple[int, int, str | None]]]:
        matches = (enumerate(map(_RENUMBERING.match, lines), 1) for lines in self.lines)
        return [[(at, int(x[1]), x[2]) for at, x in each if x] for each in matches]

    def where(self, file: int, line: int) -> str:
        name, number = self.renumbered(file, line)
        return f"line {number} of {name}" if name else f"line {number}"

    def line(self, file: int, line: int | None) -> str:
        lines = self.lines[file] if file < len(self.lines) else []
        return lines[line - 1] if line and line <= len(lines) else ""


def file_named(name: str) -> int | None:
    """The place in `Launch.files` of the header that a compiler names so."""
    found = _HEADER_NAME.search(name)
    return int(found[1]) if found else None


def lines_of(text: bytes) -> list[str]:
    """Split as a compiler counts them: line 1 is at index 0."""
    lines = _LINE_END.split(text.decode("utf-8-sig", errors="replace").partition("\0")[0])
    return lines if lines[-1] else lines[:-1]


def program_of(files: Sequence[File], options: str) -> Program:
    lines = [lines_of(file.text) for file in files]
    texts = ["\n".join(each) + "\n" for each in lines]
    # A driver's cache may go by the program's text alone, so that changes with any header.
    digest = hashlib.sha256("\0".join(texts).encode()).hexdigest()[:8]
    names = [f"header-{place}-{digest}.h" for place in range(len(files))]
    source, *headers = (
        _redirect(text, {line: names[place] for line, place in file.includes.items()})
        for file, text in zip(files, texts, strict=True)
    )
    named = dict(zip(names[1:], headers, strict=True))
    return Program(source, named, sift(options), lines, [file.name for file in files])


def _redirect(text: str, by_line: dict[int, str]) -> str:
    line, counted = 1, 0

    def include(found: re.Match[str]) -> str:
        nonlocal line, counted
        line += text.count("\n", counted, found.start())
        counted = found.start()
        name, spelling = by_line.get(line), found[2] or found[3] or ""
        # An #error counts only where the #include would have.
        directive = f'include "{name}"' if name else f'error the capsule lacks "{spelling}"'
        return found[1] + directive + " \\\n" * found[0].count("\n", len(found[1]))

    return _INCLUDE.sub(include, text)
