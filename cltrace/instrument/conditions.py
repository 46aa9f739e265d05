"""Which macros decide a source's branches, and the lines that give them a device's values."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from cltrace.instrument.program import Program

_SPLICE = re.compile(r"\\[ \t]*\n")
COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?(?:\*/|\Z)|//[^\n]*|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?""", re.DOTALL
)
_DIRECTIVE = re.compile(r"^(?:#|%:) ?", re.MULTILINE)
# Neither of these changes what is compiled.
_GUARD = re.compile(r"^#ifndef (?!cl_|__OPENCL)(\w+)\n#define \1(?: 1)?$", re.MULTILINE)
_ONLY_PRAGMAS = re.compile(r"^#if.*\n(?:#(?:pragma|else|elif)\b.*\n)*#endif\b", re.MULTILINE)
_DEFINITION = re.compile(r"^#define (\w+)(?:\([^)\n]*\))?(.*)", re.MULTILINE)
_CONDITION = re.compile(r"^#(?:el)?if(n?def)?\b(.*)", re.MULTILINE)
_DEFINED = re.compile(r"\bdefined\b[ (]*\w+")
_NAME = re.compile(r"\b[A-Za-z_]\w*", re.ASCII)
_VERSION = re.compile(r"\b__OPENCL_(?:C_)?VERSION__\b")  # plain code tests these too
_NO_MACROS = {"defined", "true", "false", "__COUNTER__", "__FILE__", "__LINE__", "__VA_ARGS__"}
_OPERATOR = re.compile(r"__(has|is)_")  # such as __has_extension(), which has no one value
_OF_COMPILERS = re.compile(r"_(?!_cplusplus)[_A-Z]|(cl|cles|CL|CLK|FP|LLVM|CLANG|POCL)_")
_NUMERIC = re.compile(r"(?:[ ()+\-*<>|&~]|\d[\w.]*(?![\w.]))*", re.ASCII)


class Conditions(NamedTuple):
    macros: list[str]
    operators: list[str]
    around_pragmas: list[str]  # those that decide only which pragmas count

    @property
    def of_compilers(self) -> list[str]:
        """The macros whose names are of the kind that a compiler defines."""
        return [name for name in self.macros if _OF_COMPILERS.match(name)]


def conditions_of(program: Program) -> Conditions:
    files = ["\n".join(lines) for lines in (program.options.directives, *program.lines)]
    text = _GUARD.sub("#if 1", "\n".join(map(_normalised, files)))
    given = {_NAME.findall(line)[1] for line in program.options.directives} | _NO_MACROS
    names = _tested_in(text) - given
    operators = set(filter(_OPERATOR.match, names))
    macros = _tested_in(_ONLY_PRAGMAS.sub("", text)) - given - operators
    return Conditions(sorted(macros), sorted(operators), sorted(names - operators - macros))


def _tested_in(text: str) -> set[str]:
    bodies = defaultdict(list)
    for name, body in _DEFINITION.findall(text):
        bodies[name].append(body)
    names = set(_VERSION.findall(text))
    expressions = []
    for is_ifdef, rest in _CONDITION.findall(text):
        names.update(_NAME.findall(rest))
        expressions += [] if is_ifdef else [rest]
    while expressions:  # a macro in an expression may stand for others
        expression = expressions.pop()
        names.update(_NAME.findall(expression))
        for name in _NAME.findall(_DEFINED.sub("", expression)):
            expressions += bodies.pop(name, [])
    return names


def _normalised(text: str) -> str:
    """Without comments, literals, empty lines and needless spaces."""
    lines = COMMENT_OR_LITERAL.sub(" ", _SPLICE.sub("", text)).split("\n")
    return _DIRECTIVE.sub("#", "\n".join(filter(None, (" ".join(x.split()) for x in lines))))


def directives_for(macros: Mapping[str, str | None]) -> str:
    """Only a number is taken as it is: other text is the device's own affair, or a stranger's."""
    lines = []
    for name, value in macros.items():
        if value is None:
            lines += [f"#undef {name}"]
        elif _NUMERIC.fullmatch(value):
            lines += [f"#undef {name}", f"#define {name} {value}"]
        else:
            lines += [f"#ifndef {name}", f"#define {name} {name}", "#endif"]
    return "\n".join(lines)
