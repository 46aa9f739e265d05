"""A kernel's twin: the kernel and the functions that it calls, with their checks.

Every function's declaration stays, so that `__typeof__` can still be asked about calls of it.
"""

import re
import sys
from typing import Any

from clang.cindex import CursorKind, TypeKind

from cltrace.instrument import loops, runtime, syntax
from cltrace.instrument.accesses import Accesses
from cltrace.instrument.edits import Edit, edited, text_with
from cltrace.instrument.errors import NotRewritable
from cltrace.instrument.macros import Macros
from cltrace.instrument.origins import NOWHERE, SPACE_NUMBERS
from cltrace.instrument.preprocess import Expanded, closing_parenthesis, preprocess
from cltrace.instrument.program import Program
from cltrace.instrument.survey import CONTEXT, Survey
from cltrace.instrument.syntax import GLOBAL, LOCAL, Node
from cltrace.instrument.tables import Function, Memory, Twin

_DEEPEST = 15_000  # frames; generated code has sums of thousands of terms
_SPECIFIER = re.compile(r"\b(static|extern|inline|__inline|__inline__|kernel|__kernel)\b")
_ATTRIBUTE = re.compile(r"\b(__attribute(__)?|_*kernel_exec)\b")
_OF_WIDTH = re.compile("sub_group|vec_len_hint")
_OPENING_PRAGMAS = re.compile(r"\{(?:\s*#pragma\s+(?:OPENCL|STDC|clang\s+fp)\b.*\n)*")


class ParsedProgram:
    def __init__(self, program: Program, macros: Macros) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST))
        self._program, self._macros = program, macros
        self.expanded: Expanded = preprocess(program, macros)
        self._arguments = syntax.dialect(macros)
        self._arguments += [x for x in program.options.flags if x.endswith("precision-constant")]
        self._unit, self._errors = self._parse(self.expanded.text)
        if any("undeclared" in each.text for each in self._errors):
            self._arguments += ["-include", "opencl-c.h"]  # slow, but it has vendors' functions
            self._unit, self._errors = self._parse(self.expanded.text)
        declared = [
            Node(each, self.expanded.text)
            for each in self._unit.cursor.get_children()
            if str(each.location.file) == syntax.MAIN_FILE
        ]
        self._functions = [each for each in declared if each.kind == CursorKind.FUNCTION_DECL]
        variables = (each for each in declared if each.kind == CursorKind.VAR_DECL)
        self._has_global_variables = any(each.type.space == GLOBAL for each in variables)

    def _parse(self, text: str) -> tuple[Any, list[syntax.Error]]:
        return syntax.parse({syntax.MAIN_FILE: text.encode("latin-1")}, self._arguments)

    def _extent(self, function: Node) -> Function:
        first, last = map(self.expanded.place, (function.name_start, function.end - 1))
        return Function(function.name, *first, last.line if last.file == first.file else first.line)

    def _refuse_errors(self, start: int, end: int) -> None:
        for error in self._errors:
            if start <= error.offset <= end:
                where = self._program.where(*self.expanded.place(error.offset))
                raise NotRewritable(f"Clang cannot parse its source ({where}: {error.text})")

    def twin(self, name: str, checks: type[Accesses] = Accesses) -> Twin:
        source = self.expanded.text
        kernel = next((x for x in self._functions if x.name == name and _body(x)), None)
        if kernel is None:
            self._refuse_errors(0, len(source))
            raise NotRewritable("Clang does not find it in its program's source")
        survey = Survey(self.expanded, self._macros, self._has_global_variables)
        entry = _Entry(self._checked(kernel, survey, checks))
        copies = {}
        for function in survey.functions:  # which grows meanwhile
            copies[function.name_start] = _Helper(self._checked(function, survey, checks))
        edits = entry.edits() + self._edits_beside(kernel, copies)
        prelude = runtime.prelude(
            version=syntax.language_version(self._macros),
            tallies=[each.name for each in entry.checks.tallies],
            pads=survey.is_for_pocl and loops.has_barrier(kernel),
            known_count=entry.known_count,
            may_meet_strangers=survey.may_meet_strangers,
        )
        text = prelude + checks.prelude + edited(source, 0, len(source), edits)
        if errors := self._parse(text)[1]:
            for error in self._errors:
                if error.text == errors[0].text:
                    self._refuse_errors(error.offset, error.offset)
            raise NotRewritable(f"cltrace rewrote its source wrongly ({errors[0].text})")
        return Twin(
            text.encode("latin-1").decode(),
            entry.pointers,
            list(survey.sites),
            survey.memories,
            [self._extent(each) for each in (kernel, *survey.functions)],
            survey.may_meet_strangers,
            list(survey.gaps),
        )

    def _checked(self, function: Node, survey: Survey, checks: type[Accesses]) -> Accesses:
        self._refuse_errors(function.start, function.end)
        for node in function.walk():
            if node.kind == CursorKind.BLOCK_EXPR:
                raise NotRewritable("it uses blocks")
            is_global = node.kind == CursorKind.DECL_REF_EXPR and node.type.space == GLOBAL
            if is_global and node.declaration.kind == CursorKind.VAR_DECL and _can_change(node):
                raise NotRewritable(f"it shares the variable {node.name} with its whole program")
        return checks(survey, function)

    def _edits_beside(self, kernel: Node, copies: "dict[int, _Helper]") -> list[Edit]:
        edits = []
        for function in self._functions:
            definition = function.cursor.get_definition()
            place = Node(definition, function.source).name_start if definition else None
            copy, body = copies.get(place or 0), _body(function)
            if body and place != kernel.name_start:
                edits.append(Edit(body.start, body.end, f";\n{copy.text if copy else ''}"))
            elif copy:
                edits.append(Edit(function.start, function.start, f"{copy.header};\n"))
            elif not body and place == kernel.name_start:
                edits.append(Edit(function.name_start, function.name_start, "clt_declared_"))
        return edits


def _can_change(variable: Node) -> bool:
    return not (variable.type.is_const or variable.type.innermost.is_const)


def _body(function: Node) -> Node | None:
    last = function.children[-1:]
    return last[0] if last and last[0].kind == CursorKind.COMPOUND_STMT else None


class _Checked:
    """A function whose accesses have their checks."""

    def __init__(self, checks: Accesses) -> None:
        self.checks, self.survey, self.function = checks, checks.survey, checks.function
        self.body = self.function.children[-1]
        self.body_edits = checks.edits(self.body)
        self.opening = self.function.source.index("(", self.function.name_start) + 1

    def with_parameters(self, own: list[str]) -> Edit:
        if self.function.parameters:
            return Edit(self.opening, self.opening, ", ".join(own) + ", ")
        return Edit(self.opening, self.function.source.index(")", self.opening), ", ".join(own))

    def with_prologue(self, statements: list[str], given: dict[int, str]) -> Edit:
        """`given` has the ranges of the parameters that are pointers, by position."""
        parameters = self.function.parameters
        ranges = dict.fromkeys(self.checks.range_variables, NOWHERE)
        for position, range_ in given.items():
            if variable := self.checks.range_variable(parameters[position]):
                ranges[variable] = range_
        statements = statements + [f"clt_range {name} = {x}" for name, x in ranges.items()]
        statements += [f"clt_tally {name} = {start}" for name, start in self.checks.tallies]
        opening = _OPENING_PRAGMAS.match(self.body.source, self.body.start)
        at = opening.end() if opening else self.body.start + 1
        return Edit(at, at, "".join(f" {each};" for each in statements) + "\n")


class _Helper(_Checked):
    """A copy that takes the context, and a range for each pointer."""

    def __init__(self, checks: Accesses) -> None:
        super().__init__(checks)
        function, source = self.function, self.function.source
        given = {at: f"clt_p{at}" for at, x in enumerate(function.parameters) if x.is_pointer}
        own = [f"__private clt_context *{CONTEXT}", *(f"clt_range {x}" for x in given.values())]
        end = closing_parenthesis(source, self.opening - 1) or self.body.start
        parameters = edited(source, self.opening - 1, end, [self.with_parameters(own)])
        returns = _SPECIFIER.sub("", source[function.start : function.name_start]).rstrip("( ")
        while attribute := _ATTRIBUTE.search(returns):
            after = closing_parenthesis(returns, attribute.end()) or len(returns)
            returns = returns[: attribute.start()] + returns[after:]
        self.header = f"CLT_INLINE {returns} {self.survey.checked_name(function)}{parameters}"
        body = text_with(self.body, [self.with_prologue([], given), *self.body_edits])
        self.text = f"{self.header} {body}"


class _Entry(_Checked):
    """The kernel, which takes the report and its memories' sizes."""

    def __init__(self, checks: Accesses) -> None:
        super().__init__(checks)
        parameters = self.function.parameters
        self.pointers = [at for at, x in enumerate(parameters) if x.is_pointer and x.name]
        self.known_count = 0
        if any(x.type.kind.name.startswith("OCLIMAGE") for x in parameters):
            self.survey.gaps["images"] = None
        if any(x.type.kind == TypeKind.PIPE for x in parameters):
            self.survey.gaps["pipes"] = None

    def _range(self, position: int) -> str:
        parameter = self.function.parameters[position]
        kind, given = parameter.type, f"clt_p{position}"
        element = kind.element.innermost.size or 1
        number = self.survey.memory(Memory(kind.target_space, position, None, element))
        address = self.survey.address(parameter.name, kind.target_space)
        return f"clt_range_of({address} - {given}.x, {given}.y, {number}, (uint){address})"

    def _listed(self, range_: str, space: str) -> str:
        """Adds a memory to those that a pointer of unknown origin may point into."""
        known = f"clt_known[{self.known_count}]"
        self.known_count += 1
        return f"{known} = {range_}, {known}.guessed_space = {SPACE_NUMBERS[space]}"

    def edits(self) -> list[Edit]:
        """Once all the functions that it calls have been rewritten."""
        given = {position: self._range(position) for position in self.pointers}
        own = ["__global clt_report *clt_out", *(f"ulong2 clt_p{at}" for at in self.pointers)]
        statements = [
            "clt_context clt_state = {clt_out}",
            f"__private clt_context *{CONTEXT} = &clt_state",
        ]
        edits = [*self.body_edits, Edit(self.body.end - 1, self.body.end, " CLT_SETTLE; }")]
        edits += self._without_vectoriser()
        if self.survey.guesses:
            edits += self._list_memories(given, statements)
        return [self.with_parameters(own), self.with_prologue(statements, given), *edits]

    def _without_vectoriser(self) -> list[Edit]:
        """Intel's for CPUs can crash on the checks. It also makes sub-groups, so those keep it."""
        functions = [self.function, *self.survey.functions]
        has_own_width = any(_OF_WIDTH.search(each.text) for each in functions)
        if has_own_width or not self.survey.is_for_intel_cpu:
            return []
        at = self.function.start
        return [Edit(at, at, "__attribute__((intel_vec_len_hint(1))) ")]

    def _list_memories(self, given: dict[int, str], statements: list[str]) -> list[Edit]:
        parameters = self.function.parameters
        spaces = {at: parameters[at].type.target_space for at in given}
        listing = [self._listed(given[at], x) for at, x in spaces.items() if x in SPACE_NUMBERS]
        edits = []
        for statement in self.body.children:
            variables = statement.children if statement.kind == CursorKind.DECL_STMT else []
            for variable in variables:
                if variable.kind == CursorKind.VAR_DECL and variable.type.space == LOCAL:
                    listed = self._listed(self.checks.range_of_variable(variable), LOCAL)
                    edits.append(Edit(statement.end, statement.end, f" {listed};"))
        self.known_count = max(self.known_count, 1)
        statements += [
            f"clt_range clt_known[{self.known_count}] = {{}}",
            "clt_state.known = clt_known",
            *listing,
        ]
        return edits
