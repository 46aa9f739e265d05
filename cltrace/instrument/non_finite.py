"""A twin that also notes where each NaN or Inf that it stores was made.

A work-item remembers the last operation that made one from finite operands, unless the source has
spelled one out since. Its stores are put down to that.
"""

import re
from collections.abc import Callable

from clang.cindex import CursorKind, TypeKind

from cltrace.instrument.accesses import Accesses
from cltrace.instrument.edits import Edit, block, replacing, text_with, type_of
from cltrace.instrument.notes import Note
from cltrace.instrument.survey import CONTEXT, Survey
from cltrace.instrument.syntax import GLOBAL, LOCAL, PRIVATE, Node, Type
from cltrace.instrument.tables import WRITE

_PRELUDE = f"""
#define CLT_NAN 1
#define CLT_INF 2
#define CLT_SPELLED 0xffffffffU
/* Nothing here has a loop, since PoCL may put barriers into one. */
#define CLT_KIND(size, word, exponent, fraction) \\
    CLT_INLINE uint clt_kind_##size(word bits) {{ \\
        return (bits & exponent) != exponent ? 0 : bits & fraction ? CLT_NAN : CLT_INF; \\
    }}
CLT_KIND(2, ushort, 0x7c00, 0x3ff)
CLT_KIND(4, uint, 0x7f800000, 0x7fffff)
CLT_KIND(8, ulong, 0x7ff0000000000000UL, 0xfffffffffffffUL)

CLT_RARE void clt_mark(__global clt_report *report, uint at, uint site, ulong x, ulong y,
                       ulong z) {{
    volatile __global ulong *note = (__global ulong *)(report + 1) + 4 * at;
    volatile __global uint *taken = (volatile __global uint *)note;
    if (*taken || atomic_cmpxchg(taken, 0, site)) return;
    note[1] = x, note[2] = y, note[3] = z;
}}

CLT_INLINE void clt_tell(__private clt_context *clt, uint what, uint is_inf, uint site) {{
    clt_mark(clt->report, 2 * what + is_inf, site, get_global_id(0), get_global_id(1),
             get_global_id(2));
}}

CLT_INLINE void clt_computed(__private clt_context *clt, uint site, uint result, uint operands) {{
    if (!result) return;
    if (operands) clt_tell(clt, {Note.PASSED_ON:d}, !(result & CLT_NAN), site + 1);
    if (result & CLT_INF && !operands) {{
        clt->makers[1] = site + 1;
        clt_tell(clt, {Note.MADE:d}, 1, site + 1);
    }}
    if (!(result & CLT_NAN) || operands & CLT_NAN) return;
    clt->makers[0] = operands && clt->makers[1] != CLT_SPELLED ? clt->makers[1] : site + 1;
    if (clt->makers[0]) clt_tell(clt, {Note.MADE:d}, 0, clt->makers[0]);
}}

CLT_INLINE void clt_spelled(__private clt_context *clt, uint kind) {{
    if (kind & CLT_NAN) clt->makers[0] = CLT_SPELLED;
    if (kind & CLT_INF) clt->makers[1] = CLT_SPELLED;
}}

CLT_INLINE void clt_put(__private clt_context *clt, uint site, uint is_inf, uint is_local) {{
    uint maker = clt->makers[is_inf];
    if (maker == CLT_SPELLED) clt_tell(clt, {Note.MEANT:d}, is_inf, site + 1);
    else if (maker) clt_tell(clt, is_local ? {Note.SHARED:d} : {Note.STORED:d}, is_inf, maker);
    else if (!is_local) clt_tell(clt, {Note.UNEXPLAINED:d}, is_inf, site + 1);
}}

CLT_INLINE void clt_stored(__private clt_context *clt, uint site, uint kind, uint is_local) {{
    if (kind & CLT_NAN) clt_put(clt, site, 0, is_local);
    if (kind & CLT_INF) clt_put(clt, site, 1, is_local);
}}
"""
_FLOATS = (TypeKind.HALF, TypeKind.FLOAT, TypeKind.DOUBLE)
_WORDS = {2: "ushort", 4: "uint", 8: "ulong"}
_CONSTANTS = ("NAN", "INFINITY", "HUGE_VAL", "HUGE_VALF")
_BIT_CAST = re.compile(r"NAN$|as_\w+\s*\(")
_STORE = re.compile(r"vstorea?(_half)?\d*(_rt[ezpn])?|write_image[fh]")
# Times these, a float or a double overflows from 65520 on, where a half does.
_OVERFLOWS_AS_A_HALF = {4: "0x1.001002p112f", 8: "0x1.0010010010011p1008"}


def _is_float(kind: Type) -> bool:
    return kind.lane.kind in _FLOATS


def _is_bit_cast(node: Node) -> bool:
    """Clang shows one as a conversion, of the parentheses in its macro."""
    is_macro = node.is_conversion and node.children[0].kind == CursorKind.PAREN_EXPR
    return bool(is_macro and _BIT_CAST.match(node.text))


def _own_type(node: Node) -> Type:
    """Before any conversion that the source does not spell."""
    while node.is_conversion and not _is_bit_cast(node):
        node = node.children[0]
    return node.type


def _is_constant(node: Node) -> bool:
    return not any(each.kind == CursorKind.DECL_REF_EXPR for each in node.walk())


class NonFiniteValues(Accesses):
    prelude = _PRELUDE

    def __init__(self, survey: Survey, function: Node) -> None:
        super().__init__(survey, function)
        self._stores: dict[Node, Node] = {}  # calls, by their values that have yet to be rewritten

    def edits(self, node: Node) -> list[Edit]:
        if call := self._stores.pop(node, None):
            return self._given_to(call, node)
        if node.kind == CursorKind.CALL_EXPR and not node.callee and _STORE.fullmatch(node.name):
            self._stores[node.children[1 if node.name.startswith("v") else -1]] = node
        if not node.kind.is_expression() or not _is_float(node.type):
            return super().edits(node)
        if node.is_conversion and not _is_bit_cast(node):
            return super().edits(node)
        is_arithmetic = node.kind == CursorKind.BINARY_OPERATOR and node.operator in "+-*/"
        spelled = f"clt_spelled({CONTEXT}, {{}})"
        if node.text in _CONSTANTS or (is_arithmetic and _is_constant(node)):
            return self._watched(node, node.text, spelled)
        if _is_bit_cast(node) or (node.kind == CursorKind.CALL_EXPR and node.name == "nan"):
            return self._watched(node, text_with(node, super().edits(node)), spelled)
        if is_arithmetic:
            return self._operation(node, node.children, f" {node.operator} ".join)
        if node.kind == CursorKind.CALL_EXPR and self._only_computes(node):
            return self._operation(
                node, node.children[1:], lambda x: f"{node.name}({', '.join(x)})"
            )
        if node.assigns:
            return self._assignment(node)
        return super().edits(node)

    @staticmethod
    def _only_computes(call: Node) -> bool:
        takes_memory = any(each.is_pointer or each.type.is_opaque for each in call.children[1:])
        return not (call.callee or takes_memory or "group" in call.name)

    def _site(self, node: Node) -> int:
        return self.survey.site(node, self.function.name, "value")

    def _kind(self, value: str, kind: Type) -> str:
        """Through volatile bits, or fast math would take every value for finite."""
        if not _is_float(kind):
            return "0"
        name, size = self.temporary(), kind.lane.size
        members = f"__typeof__((void)0, {value}) value; {_WORDS[size]} bits[{kind.size // size}];"
        return block(
            f"volatile union {{ {members} }} {name}",
            f"{name}.value = {value}",
            " | ".join(f"clt_kind_{size}({name}.bits[{lane}])" for lane in range(kind.lanes)),
        )

    def _watched(self, node: Node, text: str, note: str) -> list[Edit]:
        """`note` gets the kind of its value."""
        value = self.temporary()
        noted = note.format(self._kind(value, node.type))
        return replacing(node, block(f"{type_of(node)} {value} = {text}", noted, value))

    def _computed(self, node: Node, result: str, operands: list[tuple[str, Type]]) -> str:
        kinds = " | ".join(self._kind(*each) for each in operands) or "0"
        name = self.temporary()
        return block(
            f"uint {name} = {self._kind(result, node.type)}",
            f"if ({name}) clt_computed({CONTEXT}, {self._site(node)}, {name}, {kinds})",
        )

    def _operation(
        self, node: Node, operands: list[Node], written: Callable[[list[str]], str]
    ) -> list[Edit]:
        setup: list[str] = []
        texts = [self._evaluated(each, setup) for each in operands]
        result = self.temporary()
        typed = [(text, _own_type(each)) for text, each in zip(texts, operands, strict=True)]
        computed = f"__typeof__({written(texts)}) {result} = {written(texts)}"
        return replacing(node, block(*setup, computed, self._computed(node, result, typed), result))

    def _stored(self, node: Node, kind: str, space: str) -> str:
        if space == PRIVATE:
            return "(void)0"
        return f"clt_stored({CONTEXT}, {self._site(node)}, {kind}, {int(space == LOCAL)})"

    def _assignment(self, node: Node) -> list[Edit]:
        target, source = node.children
        if not (lvalue := self._lvalue(target)):
            return super().edits(node)
        space = lvalue.type.space
        if node.operator == "=":
            text = text_with(node, super().edits(node))
            return self._watched(node, text, self._stored(node, "{}", space))
        setup: list[str] = []
        operand = self._evaluated(source, setup)
        old, new, is_allowed = self.temporary(), self.temporary(), self.temporary()
        check = self._check(target, lvalue, WRITE) if self._may_stray(target.bare) else "true"
        statements = [
            f"bool {is_allowed} = {check}",
            f"{type_of(target)} {old} = 0, {new}",
            f"if ({is_allowed}) {old} = {lvalue.text}",
            f"{new} = {old}, {new} {node.operator} {operand}",
            f"if ({is_allowed}) {lvalue.text} = {new}",
            self._computed(node, new, [(old, node.type), (operand, _own_type(source))]),
            self._stored(node, self._kind(new, node.type), space),
        ]
        return replacing(node, block(*setup, *lvalue.setup, *statements, new))

    def _given_to(self, call: Node, value: Node) -> list[Edit]:
        """The value that a built-in function stores. A half has less room than it."""
        kind, name = _own_type(value), self.temporary()
        statements = [f"{type_of(value)} {name} = {self.text(value)}"]
        found = self._kind(name, kind)
        if "_half" in call.name and _is_float(kind):
            scaled = self.temporary()
            factor = _OVERFLOWS_AS_A_HALF[kind.lane.size]
            statements.append(f"{type_of(value)} {scaled} = {name} * {factor}")
            rounded = self._kind(scaled, kind)
            statements.append(f"clt_computed({CONTEXT}, {self._site(call)}, {rounded}, {found})")
            found = rounded
        target = call.children[-1]
        space = target.type.target_space if target.is_pointer else GLOBAL
        return replacing(value, block(*statements, self._stored(call, found, space), name))
