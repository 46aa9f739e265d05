"""Puts a check before each of a function's accesses.

A bad access is noted and not made, and a bad read gives zero. An expression keeps its shape, so
that the compiler contracts the same multiplications and additions.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from clang.cindex import CursorKind

from cltrace.instrument import builtins, loops
from cltrace.instrument.edits import Edit, block, replacing, text_with, type_of
from cltrace.instrument.origins import NULL, Origins, is_null, subscript_parts
from cltrace.instrument.survey import CONTEXT, Survey
from cltrace.instrument.syntax import PRIVATE, Node, Type
from cltrace.instrument.tables import READ, WRITE

_MAX_TALLIES = 12  # each takes a register


@dataclass(frozen=True)
class Lvalue:
    text: str  # which has no side effects, once `setup` has run
    range: str
    whole: str  # the same, less any choice of a vector's components
    type: Type  # of that
    alignment: int  # that the compiler takes for granted
    setup: list[str] = field(default_factory=list)
    subscript: tuple[Node, Node, str] | None = (
        None  # if `whole` is just that: base, index, its value
    )


class Tally(NamedTuple):
    """The variable that has the furthest index of one access, and what gives it its first value."""

    name: str
    start: str


def _has_effects(node: Node) -> bool:
    return any(
        each.assigns
        or each.steps
        or (each.kind == CursorKind.CALL_EXPR and (each.callee or _takes_pointers(each)))
        for each in node.walk()
    )


def _takes_pointers(call: Node) -> bool:
    return any(each.is_pointer for each in call.children[1:])


def _is_plain(node: Node) -> bool:
    """Whether it can be evaluated twice."""
    bare = node.bare
    if bare.kind != CursorKind.DECL_REF_EXPR:
        return bool(bare.kind == CursorKind.INTEGER_LITERAL)
    return bare.type.space == PRIVATE and not bare.type.is_volatile


class Accesses(Origins):
    prelude = ""  # that a subclass needs, after the runtime's

    def __init__(self, survey: Survey, function: Node) -> None:
        super().__init__(survey, function)
        self.tallies: list[Tally] = []
        self._is_kernel = function not in survey.functions
        self._loops: list[bool] = []  # whether each of those around is counted
        changes = (each.children[0] for each in function.walk() if each.assigns or each.steps)
        self._moved = set(map(self.range_variable, changes))

    def edits(self, node: Node) -> list[Edit]:
        kind = node.kind
        if kind in (CursorKind.CXX_UNARY_EXPR, CursorKind.DECL_REF_EXPR):  # the first is sizeof
            return []
        if kind == CursorKind.VAR_DECL:
            return self._alignment(node) + self._declaration(node)
        if kind == CursorKind.CALL_EXPR:
            return self._call(node, node.callee) if node.callee else self._builtin(node)
        if kind == CursorKind.RETURN_STMT:
            return self._return(node)
        if kind in loops.KINDS:
            self._loops.append(loops.is_counted(node))
            edits = loops.way_out(node, self.survey.is_for_pocl) + self.inner(node)
            self._loops.pop()
            return edits
        if kind == CursorKind.ASM_STMT:
            if any(each.kind.is_expression() and each.is_pointer for each in node.walk()):
                self.survey.gaps["inline assembly"] = None
            return []
        if node.assigns or node.steps:
            return self._change(node)
        if node.operator == "&x":
            return self.address(node.children[0]).edits
        if node.is_access:
            return self.address(node).edits if node.is_array else self._read(node)
        return self.inner(node)

    def _evaluated(self, node: Node, setup: list[str], edits: list[Edit] | None = None) -> str:
        """An expression for its value that can be used many times."""
        text = text_with(node, self.edits(node) if edits is None else edits)
        if _is_plain(node) and text == node.text:
            return f"({text})"
        name = self.temporary()
        setup.append(f"{type_of(node)} {name} = {text}")
        return name

    def _through(self, node: Node, index: Node | None = None) -> Lvalue:
        pointer = self.pointer(node)
        setup: list[str] = []
        base = self._evaluated(node, setup, pointer.edits)
        at = self._evaluated(index, setup) if index else "0"
        text, element = f"{base}[{at}]", node.type.element
        subscript = (node, index, at) if index else None
        return Lvalue(text, pointer.range, text, element, element.alignment, setup, subscript)

    def _lvalue(self, node: Node) -> Lvalue | None:
        """None for what is no part of a variable, or of what a pointer points to."""
        if node.kind == CursorKind.PAREN_EXPR:
            return self._lvalue(node.children[0])
        if node.kind == CursorKind.DECL_REF_EXPR:
            range_ = self.range_of_variable(node.declaration)
            return Lvalue(node.name, range_, node.name, node.type, 1)
        if node.operator == "*x":
            return replace(self._through(node.children[0]), type=node.type)
        if node.kind == CursorKind.ARRAY_SUBSCRIPT_EXPR:
            base, index = subscript_parts(node)
            is_literal = base.bare.kind == CursorKind.STRING_LITERAL
            if base.is_pointer and (is_literal or not base.bare.is_array):
                return replace(self._through(base, index), type=node.type)
            if (outer := self._lvalue(base.bare)) is None:
                return None
            setup = list(outer.setup)
            part = self._part(outer, node, f"[{self._evaluated(index, setup)}]", base.bare.is_array)
            return replace(part, setup=setup)
        if not node.selector:
            return None
        base = node.children[0]
        outer = self._through(base) if node.selector == "->" else self._lvalue(base)
        if outer is None:
            return None
        if node.is_anonymous_member:
            return outer
        if node.kind == CursorKind.MEMBER_REF_EXPR:
            return self._part(outer, node, f".{node.name}", True)
        components = node.source[base.end : node.end].replace("->", ".")
        return self._part(outer, node, components, False)

    @staticmethod
    def _part(outer: Lvalue, node: Node, suffix: str, has_address: bool) -> Lvalue:
        part = replace(outer, text=outer.text + suffix)
        if not has_address:
            return part
        alignment = min(outer.alignment, node.type.alignment)
        return replace(part, whole=part.text, type=node.type, alignment=alignment, subscript=None)

    def _checked(self, node: Node) -> Lvalue | None:
        if not self._may_stray(node.bare) or node.type.is_opaque or not node.type.size:
            return None
        return self._lvalue(node)

    def _may_stray(self, node: Node) -> bool:
        if node.kind == CursorKind.ARRAY_SUBSCRIPT_EXPR:
            base, index = (each.bare for each in subscript_parts(node))
            is_within = index.text.isdecimal() and int(index.text) < base.type.length
            if base.type.is_vector and not is_within:
                self.survey.gaps["subscripts of vectors"] = None
            if base.is_array and not is_within:
                return True
            return base.is_pointer or self._may_stray(base)
        if node.selector == ".":
            return self._may_stray(node.children[0].bare)
        return node.selector == "->" or node.operator == "*x"

    def _allows(
        self, node: Node, access: str, range_: str, address: str, size: object, alignment: int
    ) -> str:
        site = self.survey.site(node, self.function.name, access)
        return f"clt_allows({CONTEXT}, {site}, {range_}, {address}, {size}, {alignment})"

    def _tallied(self, node: Node, lvalue: Lvalue, access: str) -> str | None:
        """In a loop, a branch to the report costs more than the check. So where it can, an access
        keeps only its furthest index, and is reported as the work-item ends."""
        is_in_loop = self._is_kernel and self._loops and all(self._loops)
        if not (is_in_loop and lvalue.subscript and len(self.tallies) < _MAX_TALLIES):
            return None
        base, index, value = lvalue.subscript
        range_ = self.range_variable(base)
        if not range_ or range_ in self._moved or not index.type.is_narrow_integer:
            return None
        if base.bare.declaration.kind != CursorKind.PARM_DECL:
            return None
        name, site = f"clt_f{len(self.tallies)}", self.survey.site(node, self.function.name, access)
        address = self.survey.address(base.bare.name, lvalue.type.space)
        sizes = f"{lvalue.type.size}, {lvalue.alignment}, {int(index.type.is_signed)}"
        self.tallies.append(Tally(name, f"clt_tally_of({site}, {range_}, {address}, {sizes})"))
        return f"clt_counts(&{name}, {value})"

    def _check(self, node: Node, lvalue: Lvalue, access: str) -> str:
        if tallied := self._tallied(node, lvalue, access):
            return tallied
        address = self.survey.address(f"&{lvalue.whole}", lvalue.type.space)
        return self._allows(node, access, lvalue.range, address, lvalue.type.size, lvalue.alignment)

    def _or_zero(self, node: Node, setup: list[str], condition: str, value: str) -> list[Edit]:
        result = self.temporary()
        if node.type.is_record:
            last = [f"{type_of(node)} {result} = {{}}", f"{condition} ? {value} : {result}"]
        elif node.type.size:
            last = [f"{type_of(node)} {result} = 0", f"if ({condition}) {result} = {value}", result]
        else:
            last = [f"if ({condition}) {value}"]
        return replacing(node, block(*setup, *last))

    def _read(self, node: Node) -> list[Edit]:
        if lvalue := self._checked(node):
            return self._or_zero(node, lvalue.setup, self._check(node, lvalue, READ), lvalue.text)
        return self._unchecked(node)

    def _unchecked(self, node: Node) -> list[Edit]:
        return self.address(node).edits if self._may_stray(node.bare) else self.inner(node)

    def _change(self, node: Node) -> list[Edit]:
        target = node.children[0]
        if node.operator == "=" and (variable := self.range_variable(target)):
            return self.keeping_range(node.children[1], variable, type_of(target))
        if not (lvalue := self._checked(target)):
            others = [edit for each in node.children[1:] for edit in self.edits(each)]
            return self._unchecked(target) + others
        check = self._check(target, lvalue, WRITE)
        if node.steps:
            return self._or_zero(node, lvalue.setup, check, node.operator.replace("x", lvalue.text))
        source, value, is_allowed = node.children[1], self.temporary(), self.temporary()
        if node.operator == "=":
            first = f"{type_of(target)} {value} = {self.text(source)}"
            return replacing(
                node, block(first, *lvalue.setup, f"if ({check}) {lvalue.text} = {value}", value)
            )
        setup: list[str] = []
        operand = self._evaluated(source, setup) if _has_effects(source) else self.text(source)
        statements = [
            f"bool {is_allowed} = {check}",
            f"{type_of(target)} {value} = 0",
            f"if ({is_allowed}) {value} = {lvalue.text}",
            f"{value} {node.operator} {operand}",
            f"if ({is_allowed}) {lvalue.text} = {value}",
        ]
        return replacing(node, block(*setup, *lvalue.setup, *statements, value))

    def _alignment(self, node: Node) -> list[Edit]:
        promised = self.survey.promised_alignment(node.type.space)
        if not node.is_array or promised <= node.type.alignment or "aligned" in node.text:
            return []
        return [Edit(node.name_start, node.name_start, f"__attribute__((aligned({promised}))) ")]

    def _declaration(self, node: Node) -> list[Edit]:
        if not (value := node.initialiser) or node.type.space != PRIVATE:
            return []
        if variable := self.range_variable(node):
            return self.keeping_range(value, variable, f"__typeof__({node.name})")
        return self.edits(value)

    def _return(self, node: Node) -> list[Edit]:
        value = next(iter(node.children), None)
        if self._is_kernel and not value:
            return [Edit(node.start, node.start, "if (CLT_SETTLE, 0) {} else ")]
        if self._is_kernel and value:  # a call that gives nothing
            return replacing(value, f"({self.text(value)}, CLT_SETTLE)")
        if not (value and value.is_pointer):
            return self.inner(node)
        if not is_null(value):
            return self.keeping_range(value, f"{CONTEXT}->returned")
        return [Edit(node.start, node.start, f"if ({CONTEXT}->returned = {NULL}, 0) {{}} else ")]

    def _arguments(self, call: Node, setup: list[str]) -> tuple[list[str], dict[int, str]]:
        """Each pointer is evaluated beforehand, so that its range is known."""
        texts, ranges = [], {}
        for position, argument in enumerate(call.children[1:]):
            if argument.is_pointer and not is_null(argument):
                pointer = self.pointer(argument)
                texts.append(self._evaluated(argument, setup, pointer.edits))
                ranges[position] = pointer.range
            elif argument.is_pointer:
                texts.append(argument.text)
                ranges[position] = NULL
            elif argument.type.is_opaque:  # there are no variables of some such types
                texts.append(self.text(argument))
            else:
                texts.append(self._evaluated(argument, setup))
        return texts, ranges

    def _call(self, node: Node, callee: Node) -> list[Edit]:
        name, setup = self.survey.checked_name(callee), list[str]()
        if _takes_pointers(node):
            texts, ranges = self._arguments(node, setup)
        else:
            texts, ranges = [self.text(each) for each in node.children[1:]], {}
        call = f"{name}({', '.join([CONTEXT, *ranges.values(), *texts])})"
        return replacing(node, block(*setup, call) if setup else call)

    def _builtin(self, node: Node) -> list[Edit]:
        name, arguments = node.name, node.children[1:]
        if not _takes_pointers(node) or builtins.is_harmless(name):
            return self.inner(node)
        if (reaches := builtins.reaches_of(name, arguments)) is None:
            self.survey.gaps[f"its calls of {name}"] = None
            return self.inner(node)
        setup: list[str] = []
        texts, ranges = self._arguments(node, setup)
        checks = []
        for reach in reaches:
            kind = arguments[reach.position].type
            size, alignment = kind.element.size, kind.element.alignment * reach.aligned_to
            start = self.survey.address(texts[reach.position], kind.target_space)
            address = f"{start} + {reach.first.format(*texts)} * {size}"
            range_ = ranges[reach.position]
            range_ = f"clt_cast({range_})" if reach.aligned_to > 1 else range_
            length = f"({reach.length.format(*texts)}) * {size}"
            checks.append(self._allows(node, reach.access, range_, address, length, alignment))
        condition = " && ".join(checks)
        if builtins.is_async_copy(name):  # all of a work-group must make the call
            texts[2] = f"{texts[2]} && {condition} ? {texts[2]} : 0"
            return replacing(node, block(*setup, f"{name}({', '.join(texts)})"))
        return self._or_zero(node, setup, condition, f"{name}({', '.join(texts)})")
