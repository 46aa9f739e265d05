"""Which memory each pointer came from.

Beside each of a function's pointer variables goes a variable that holds its range, and follows its
assignments. Ranges go into calls and come out of them too. The compiler folds most of that away.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from clang.cindex import CursorKind

from cltrace.instrument import runtime
from cltrace.instrument.edits import Edit, block, replacing, text_with, type_of
from cltrace.instrument.errors import NotRewritable
from cltrace.instrument.survey import CONTEXT, Survey
from cltrace.instrument.syntax import CONSTANT, GENERIC, GLOBAL, LOCAL, PRIVATE, Node
from cltrace.instrument.tables import Memory

NOWHERE = f"clt_range_of(0, 0, {runtime.NOWHERE}, 0)"
NULL = f"clt_range_of(0, 0, {runtime.NULL}, 0)"
ANYWHERE = f"clt_range_of(0, ~0UL, {runtime.NOWHERE}, 0)"
SPACE_NUMBERS = {GLOBAL: 1, LOCAL: 2}

_CONVERTERS = ("to_global", "to_local", "to_private", "__to_global", "__to_local", "__to_private")


class Pointer(NamedTuple):
    edits: list[Edit]
    range: str  # an expression, which is right once the pointer has been evaluated


def is_cast(node: Node) -> bool:
    return node.kind == CursorKind.CSTYLE_CAST_EXPR or node.is_conversion


def is_null(node: Node) -> bool:
    while node.kind == CursorKind.PAREN_EXPR or is_cast(node):
        node = node.children[-1]
    return node.kind == CursorKind.INTEGER_LITERAL and node.text in ("0", "0L", "0U", "NULL")


def subscript_parts(node: Node) -> tuple[Node, Node]:
    """The base and the index. C takes them in either order."""
    left, right = node.children
    return (right, left) if right.is_pointer else (left, right)


class Origins(ABC):
    def __init__(self, survey: Survey, function: Node) -> None:
        self.survey, self.function = survey, function
        self.range_variables: list[str] = []  # to declare, beside those of the parameters
        self._temporaries = 0
        nodes = list(function.walk())
        escaped = {
            operand.declaration.name_start
            for node in nodes
            if node.operator == "&x"
            and (operand := node.children[0].bare).kind == CursorKind.DECL_REF_EXPR
        }
        self._ranges: dict[int, str] = {}  # by the place of a variable's declaration
        for node in nodes:
            if self._can_follow(node) and node.name_start not in escaped:
                self._ranges[node.name_start] = self._new_range()

    @abstractmethod
    def edits(self, node: Node) -> list[Edit]:
        """Those that check all its accesses."""

    def text(self, node: Node) -> str:
        return text_with(node, self.edits(node))

    def temporary(self) -> str:
        self._temporaries += 1
        return f"clt_t{self._temporaries}"

    def _new_range(self) -> str:
        self.range_variables.append(f"clt_r{len(self.range_variables)}")
        return self.range_variables[-1]

    @staticmethod
    def _can_follow(node: Node) -> bool:
        if node.kind == CursorKind.PARM_DECL:
            return node.is_pointer
        if node.kind != CursorKind.VAR_DECL or not node.is_pointer or node.type.space != PRIVATE:
            return False
        return not (node.initialiser and node.initialiser.kind == CursorKind.INIT_LIST_EXPR)

    def range_variable(self, node: Node) -> str | None:
        """Of a declaration, or a name, of a pointer variable that is followed."""
        if node.kind in (CursorKind.VAR_DECL, CursorKind.PARM_DECL):
            return self._ranges.get(node.name_start)
        is_name = node.bare.kind == CursorKind.DECL_REF_EXPR and node.bare.is_pointer
        return self.range_variable(node.bare.declaration) if is_name else None

    def keeping_range(self, node: Node, variable: str, kind: str = "") -> list[Edit]:
        """Evaluates a pointer, and leaves its range in the variable. A null needs its `kind`."""
        pointer, value = self.pointer(node), self.temporary()
        setting = f"{kind or type_of(node)} {value} = {text_with(node, pointer.edits)}"
        return replacing(node, block(setting, f"{variable} = {pointer.range}", value))

    def pointer(self, node: Node) -> Pointer:
        children = node.children
        if node.is_array:
            return self.address(node)
        if is_null(node):
            return Pointer([], NULL)
        if node.kind == CursorKind.PAREN_EXPR:
            return self.pointer(children[0])
        if is_cast(node):
            return self._converted(node, children[-1])
        if variable := self.range_variable(children[0] if node.assigns or node.steps else node):
            return Pointer(self.edits(node), variable)
        if node.operator == "&x":
            return self.address(children[0])
        if node.operator in ("+", "-", ","):
            other, base = children if children[1].is_pointer else reversed(children)
            pointer = self.pointer(base)
            return Pointer(pointer.edits + self.edits(other), pointer.range)
        if node.kind == CursorKind.CONDITIONAL_OPERATOR:
            return self._chosen(*children)
        if node.kind == CursorKind.CALL_EXPR and node.callee:
            return self._noting(node, lambda _: f"{CONTEXT}->returned")
        if node.kind == CursorKind.CALL_EXPR and node.name in _CONVERTERS:
            return self.pointer(children[1])
        is_shared = node.type.space in (GLOBAL, CONSTANT) or self._is_from_the_host(node)
        return self._guessed(node, may_be_a_stranger=is_shared or node.type.space == GENERIC)

    def address(self, node: Node) -> Pointer:
        """Of an lvalue that is not accessed."""
        if node.kind == CursorKind.PAREN_EXPR or node.selector == ".":
            return self.address(node.children[0])
        if node.selector == "->" or node.operator == "*x":
            return self.pointer(node.children[0])
        if node.kind == CursorKind.ARRAY_SUBSCRIPT_EXPR:
            base, index = subscript_parts(node)
            pointer = self.pointer(base) if base.is_pointer else self.address(base)
            return Pointer(pointer.edits + self.edits(index), pointer.range)
        if node.kind == CursorKind.DECL_REF_EXPR:
            return Pointer([], self.range_of_variable(node.declaration))
        if node.kind == CursorKind.STRING_LITERAL:
            number = self.survey.memory(Memory(CONSTANT, element_bytes=1))
            start = partial(self.survey.address, space=CONSTANT)
            return self._noting(
                node, lambda value: f"clt_range_of({start(value)}, {node.type.size}, {number}, 0)"
            )
        if node.kind == CursorKind.COMPOUND_LITERAL_EXPR:  # it would end with the check's block
            raise NotRewritable("it takes the address of a compound literal")
        self.survey.gaps["arrays that are in no variable"] = None
        return Pointer(self.inner(node), ANYWHERE)

    def inner(self, node: Node) -> list[Edit]:
        return [edit for child in node.children for edit in self.edits(child)]

    def range_of_variable(self, variable: Node) -> str:
        kind, name = variable.type, variable.name
        size = f"sizeof({name})"
        if not kind.size:
            self.survey.gaps["arrays whose length comes later"] = None
            return ANYWHERE
        element = kind.innermost.size if variable.is_array else 1
        number = self.survey.memory(Memory(kind.space, None, name, element))
        range_ = f"clt_range_of({self.survey.address(f'&{name}', kind.space)}, {size}, {number}, 0)"
        return f"clt_aligned({range_})" if self.survey.promised_alignment(kind.space) else range_

    def _converted(self, node: Node, operand: Node) -> Pointer:
        if not (operand.is_pointer or operand.is_array):
            is_own = any(is_cast(x) and x.children[-1].is_pointer for x in operand.walk())
            return self._guessed(node, may_be_a_stranger=not is_own)
        pointer = self.pointer(operand)
        target, was = node.type.element, operand.type.element
        if target.size and target.alignment > (was.alignment if was.size else 1):
            return Pointer(pointer.edits, f"clt_cast({pointer.range})")
        return pointer

    def _chosen(self, condition: Node, *branches: Node) -> Pointer:
        variable = self._new_range()
        edits = replacing(condition, f"({variable} = {NULL}, {self.text(condition)})")
        for branch in branches:
            edits += [] if is_null(branch) else self.keeping_range(branch, variable)
        return Pointer(edits, variable)

    def _is_from_the_host(self, node: Node) -> bool:
        """A member of a struct that a kernel takes by value."""
        while node.selector == "." or node.kind == CursorKind.ARRAY_SUBSCRIPT_EXPR:
            node = node.children[0].bare
        return node.kind == CursorKind.DECL_REF_EXPR and (
            node.declaration.kind == CursorKind.PARM_DECL and node.type.is_record
        )

    def _guessed(self, node: Node, *, may_be_a_stranger: bool) -> Pointer:
        space = node.type.target_space
        if space == GENERIC and node.type.space == GLOBAL:  # what the host can see holds no other
            space = GLOBAL
        if space not in SPACE_NUMBERS or (space == GLOBAL and self.survey.has_global_variables):
            self.survey.gaps[f"{space} pointers that it keeps in memory"] = None
            return Pointer(self.edits(node), ANYWHERE)
        self.survey.guesses = True
        self.survey.may_meet_strangers |= may_be_a_stranger and space == GLOBAL
        return self._noting(
            node,
            lambda value: (
                f"clt_guess({CONTEXT}, {SPACE_NUMBERS[space]}, {self.survey.address(value)})"
            ),
        )

    def _noting(self, node: Node, range_of: Callable[[str], str]) -> Pointer:
        value, variable = self.temporary(), self._new_range()
        setting = f"{type_of(node)} {value} = {self.text(node)}"
        return Pointer(
            replacing(node, block(setting, f"{variable} = {range_of(value)}", value)), variable
        )
