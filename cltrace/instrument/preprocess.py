"""Expands a program's macros and headers, and remembers the line that each part came from.

Clang's library has no way to print what its preprocessor makes. So each file is turned into a row
of string literals among its own directives: a number for each stretch of text, and the expansion
of each macro that it uses, stringified. The one literal that Clang makes of them is the result.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cltrace.instrument import syntax
from cltrace.instrument.conditions import COMMENT_OR_LITERAL, conditions_of, directives_for
from cltrace.instrument.errors import NotRewritable
from cltrace.instrument.macros import Macros, definition_of_test
from cltrace.instrument.program import Program, file_named

_TOKEN = re.compile(rf"{syntax.LITERAL}|\.?\d(?:[eEpP][+-]|[\w.])*|(?P<name>[A-Za-z_$][\w$]*)|[()]")
_SPLICED_LINE = re.compile(r"^(?:.*\\[ \t]*\n)+.*", re.MULTILINE)
_SPLICE = re.compile(r"\\[ \t]*\n")
_IN_COMMENT = "\v"  # stands for a line's end that does not end a directive
_DIRECTIVE = re.compile(r"^[^\S\n]*(?:#|%:)[^\S\n]*(\w*)(.*)", re.MULTILINE)
_DEFINITION = re.compile(r"\s*([\w$]+)(?:\([^)]*\))?")
_OPENING = re.compile(r"\s*\(")
_OF_PREPROCESSOR = re.compile(r"\s*(once|push_macro|pop_macro)\b")
_NOT_EXPANDED = re.compile(r"\s*(OPENCL|STDC)\b")
_LITERAL = re.compile(syntax.LITERAL)
_STRINGIFIES = re.compile(r"[^#\s][ \t]*#(?!#)|\\\s*#")
_MARK = re.compile(r"\x01(\d+)\x02")
_OPENING_LINES = """\
#define CLTRACE_TEXT(...) #__VA_ARGS__
#define CLTRACE_EXPANDED(...) CLTRACE_TEXT(__VA_ARGS__)
__constant char cltrace_source[] = ""
"""

_Spacing = Callable[[str, set[str] | None], str]


class Place(NamedTuple):
    file: int  # in the program's files
    line: int


class Expanded:
    """Its text has a character for each byte."""

    def __init__(self, parts: list[tuple[Place, str]]) -> None:
        self.text = "".join(text for _, text in parts)
        self._places = [place for place, _ in parts]
        self._starts = [0]
        for _, text in parts[:-1]:
            self._starts.append(self._starts[-1] + len(text))

    def place(self, offset: int) -> Place:
        part = bisect_right(self._starts, offset) - 1
        file, line = self._places[part]
        return Place(file, line + self.text.count("\n", self._starts[part], offset))


def preprocess(program: Program, macros: Macros) -> Expanded:
    """With `macros` in place of the compiler's own."""
    parts = _expand(program, macros, _spaced)
    if not any(map(_STRINGIFIES.search, (program.source, *program.headers.values()))):
        return Expanded(parts)
    # The spaces that keep tokens apart must not show in the program's own strings.
    unspaced = "".join(text for _, text in _expand(program, macros, lambda text, names: text))
    literals = iter(_LITERAL.findall(unspaced))
    return Expanded([(x, _LITERAL.sub(lambda _: next(literals), text)) for x, text in parts])


def _expand(program: Program, macros: Macros, spaced: _Spacing) -> list[tuple[Place, str]]:
    tests = map(definition_of_test, conditions_of(program).operators)
    given = "\n".join([directives_for(macros), *tests, *program.options.directives])
    texts = [_without_comments(each) for each in (program.source, *program.headers.values())]
    quoter = _Quoter([given, *texts], spaced)
    main, *headers = (quoter.quote(file, text) for file, text in enumerate(texts))
    predefined = _DIRECTIVE.sub(quoter.with_room_between_tokens, _without_comments(given))
    files = {f"{syntax.FOLDER}/{x}": y for x, y in zip(program.headers, headers, strict=True)}
    files[syntax.MAIN_FILE] = f"{_OPENING_LINES}{predefined}\n#line 1\n{main}\n;"
    unit, errors = syntax.parse(
        {name: text.encode("latin-1") for name, text in files.items()},
        [*syntax.dialect(macros), "-cl-no-stdinc"],
    )
    if errors:
        raise NotRewritable(_in_words(program, errors[0], files[syntax.MAIN_FILE], main))
    *_, variable = unit.cursor.get_children()
    literal = syntax.Node(variable, "").children[-1]
    _, *marked = _MARK.split(literal.name[1:-1].encode().decode("unicode_escape"))
    parts = [(Place(0, 1), "")]
    for number, expansion in zip(map(int, marked[::2]), marked[1::2], strict=True):
        place, text = quoter.parts[number]
        if number in quoter.interrupted and expansion.strip().endswith(quoter.take_arguments):
            raise NotRewritable(f"{program.where(*place)} has a directive in a macro's arguments")
        parts.append((place, f" {expansion} " if text is None else text))
    return parts


def _in_words(program: Program, error: syntax.Error, whole: str, main: str) -> str:
    file = file_named(error.file) or 0
    before = 0 if file else whole.count("\n") - main.count("\n") - 1
    where = program.where(file, max(error.line - before, 1))
    is_of_a_test = "division by zero" in error.text or "pasting formed" in error.text
    if is_of_a_test and (operators := conditions_of(program).operators):
        return f"its source tests {operators[0]}, which the device cannot be asked about"
    return f"Clang cannot preprocess its source ({where}: {error.text})"


def _without_comments(text: str) -> str:
    """And without splices. Lines keep their numbers."""

    def joined(found: re.Match[str]) -> str:
        return _SPLICE.sub("", found[0]) + "\n" * found[0].count("\n")

    def blanked(found: re.Match[str]) -> str:
        return " " + _IN_COMMENT * found[0].count("\n") if found[0][0] == "/" else found[0]

    as_bytes = text.encode().decode("latin-1").replace(_IN_COMMENT, " ")
    return COMMENT_OR_LITERAL.sub(blanked, _SPLICED_LINE.sub(joined, as_bytes))


def _spaced(text: str, names: set[str] | None) -> str:
    """Stringifying `-x` with x as `-y` would give `--y`. So names get a space on each side."""

    def spaced(found: re.Match[str]) -> str:
        is_wanted = found[0] == ")" or (found["name"] and (names is None or found[0] in names))
        return f" {found[0]} " if is_wanted else found[0]

    return _TOKEN.sub(spaced, text)


class _Quoter:
    def __init__(self, texts: list[str], spaced: _Spacing) -> None:
        self._spaced = spaced
        self.parts: list[tuple[Place, str | None]] = []  # no text, for a macro's use
        self.interrupted: set[int] = set()  # uses whose parentheses a directive stands within
        heads = [
            head
            for text in texts
            for keyword, rest in _DIRECTIVE.findall(text)
            if keyword == "define" and (head := _DEFINITION.match(rest))
        ]
        self._names = {"__LINE__", "__COUNTER__", *(head[1] for head in heads)}
        self.take_arguments = tuple(head[1] for head in heads if head[0].endswith(")"))

    def with_room_between_tokens(self, directive: re.Match[str]) -> str:
        keyword, rest = directive[1], directive[2].replace(_IN_COMMENT, " ")
        if keyword == "define" and (head := _DEFINITION.match(rest)):
            rest = head[0] + " " + self._spaced(rest[head.end() :], None)
        return f"#{keyword}{rest}" + "\n" * directive[0].count(_IN_COMMENT)

    def quote(self, file: int, text: str) -> str:
        quoted: list[str] = []
        done, line = 0, 1
        for directive in _DIRECTIVE.finditer(text):
            code = text[done : directive.start()].replace(_IN_COMMENT, "\n")
            quoted += self._code(Place(file, line), code)
            line += code.count("\n")
            quoted += self._directive(Place(file, line), directive)
            line += directive[0].count(_IN_COMMENT)
            done = directive.end()
        quoted += self._code(Place(file, line), text[done:].replace(_IN_COMMENT, "\n"))
        return "".join(quoted)

    def _mark(self, place: Place, text: str | None) -> str:
        self.parts.append((place, text))
        return f' "\\001{len(self.parts) - 1}\\002" '

    def _directive(self, place: Place, directive: re.Match[str]) -> Iterator[str]:
        keyword, rest = directive[1], directive[2].replace(_IN_COMMENT, " ")
        if keyword == "pragma" and not _OF_PREPROCESSOR.match(rest):
            yield self._mark(place, "\n#pragma")
            if _NOT_EXPANDED.match(rest):
                yield self._mark(place, rest)
            else:
                yield from self._code(place, rest)
            yield self._mark(place, "\n") + "\n" * directive[0].count(_IN_COMMENT)
        else:
            yield self.with_room_between_tokens(directive)

    def _code(self, place: Place, code: str) -> Iterator[str]:
        file, line = place
        done = 0
        for start, end in [*self._uses(code), (len(code), len(code))]:
            plain, use = code[done:start], code[start:end]
            if rest := plain.lstrip():  # its mark must not share a line with a directive
                blank_lines = plain.count("\n") - rest.count("\n")
                mark = self._mark(Place(file, line), plain)
                yield "\n" * blank_lines + mark + "\n" * rest.count("\n")
            else:
                yield plain
            line += plain.count("\n")
            if use:
                is_nested = sum(x["name"] in self._names for x in _TOKEN.finditer(use)) > 1
                spaced = self._spaced(use, self._names) if is_nested else use
                if _OPENING.match(code, end):
                    self.interrupted.add(len(self.parts))
                yield f"{self._mark(Place(file, line), None)}CLTRACE_EXPANDED({spaced})"
            line += use.count("\n")
            done = end

    def _uses(self, code: str) -> Iterator[tuple[int, int]]:
        """Each name of a macro, with all the parentheses after it: it may stand for another's."""
        end = 0
        for token in _TOKEN.finditer(code):
            if token.start() >= end and token["name"] in self._names:
                end = token.end()
                while _OPENING.match(code, end) and (closed := closing_parenthesis(code, end)):
                    end = closed
                yield token.start(), end


def closing_parenthesis(code: str, start: int) -> int | None:
    """Just after the one that closes the first from `start` on."""
    depth = 0
    for token in _TOKEN.finditer(code, start):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == ")" and not depth:
            return token.end()
    return None
