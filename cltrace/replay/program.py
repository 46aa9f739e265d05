"""A capsule's source, made ready to build with nothing but the capsule's own headers."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from cltrace.capsule.file import Capsule
from cltrace.replay.options import Options, sift

_SPLICE = r"(?:(?:\\|\?\?/)[ \t]*\n)*"
_GAP = r"(?:[^\S\n]|(?:\\|\?\?/)[ \t]*\n|/\*(?:[^*]|\*(?!/))*\*/)*"
# A directive up to its name, however that is spelled.
_HASH = rf"((?:^|\*/)[^\S\n]*(?:#|%:|\?\?=){_GAP})"
_INCLUDES = "|".join(map(_SPLICE.join, ("include_next", "include", "import", "embed")))
_INCLUDE = re.compile(
    rf'{_HASH}(?:{_INCLUDES})\b(?:{_GAP}(?:"([^"\n]*)"|<([^>\n]*)>))?', re.MULTILINE
)
_LINE = re.compile(rf"{_HASH}(?:{_SPLICE.join('line')}\b|(?=\d))", re.MULTILINE)
_HEADER_NAME = re.compile(r"header-(\d+)-[0-9a-f]{8}\.h$")


@dataclass(frozen=True)
class Program:
    source: str
    headers: dict[str, str]  # by names of cltrace's own, since a capsule's are no safe paths
    options: Options
    lines: list[list[str]]  # of each file, as the user wrote them
    predefined: str = ""  # directives that stand in for the macros of another compiler

    def text(self, prelude: str = "") -> str:
        """What the compiler gets. Its lines keep their numbers."""
        before = "\n".join(filter(None, [prelude, self.predefined, *self.options.directives]))
        return f"{before}\n#line 1\n{self.source}" if before else self.source

    def write_headers(self, folder: Path) -> None:
        for name, text in self.headers.items():
            (folder / name).write_text(text, encoding="utf-8")

    def line(self, file: int, line: int | None) -> str:
        lines = self.lines[file] if file < len(self.lines) else []
        return lines[line - 1] if line and line <= len(lines) else ""


def file_named(name: str) -> int | None:
    """The place in `Launch.files` of the header that a compiler names so."""
    found = _HEADER_NAME.search(name)
    return int(found[1]) if found else None


def prepare(capsule: Capsule) -> Program:
    files = capsule.launch.files
    lines = [capsule.source_lines(place) for place in range(len(files))]
    texts = ["\n".join(each) + "\n" for each in lines]
    # A driver's cache may go by the program's text alone, so that changes with any header.
    digest = hashlib.sha256("\0".join(texts).encode()).hexdigest()[:8]
    names = [f"header-{place}-{digest}.h" for place in range(len(files))]
    source, *headers = (
        _redirect(text, {each.line: names[each.file] for each in file.includes})
        for file, text in zip(files, texts, strict=True)
    )
    named = dict(zip(names[1:], headers, strict=True))
    return Program(source, named, sift(capsule.launch.options), lines)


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

    # A #line would send a finding to a file that the capsule does not have.
    return _LINE.sub(r"\1pragma line ", _INCLUDE.sub(include, text))
