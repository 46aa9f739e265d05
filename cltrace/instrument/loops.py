"""Which loops need a way out, and which of their accesses can be reported after the last turn."""

from clang.cindex import CursorKind

from cltrace.instrument import runtime
from cltrace.instrument.edits import Edit
from cltrace.instrument.preprocess import closing_parenthesis
from cltrace.instrument.survey import CONTEXT
from cltrace.instrument.syntax import Node

KINDS = (CursorKind.WHILE_STMT, CursorKind.DO_STMT, CursorKind.FOR_STMT)
_OF_A_GROUP = ("barrier", "work_group_", "sub_group_", "wait_group_events")


def is_counted(loop: Node) -> bool:
    """Its end does not depend on what it reads."""
    header = loop.children[:-1] if loop.kind == CursorKind.FOR_STMT else []
    if len(header) < 2 or header[-2].bare.operator not in ("<", "<=", ">", ">="):
        return False
    condition, step = (list(each.walk()) for each in header[-2:])
    stepped = {each.children[0].bare.name for each in step if each.steps or each.assigns}
    is_tested = any(x.kind == CursorKind.DECL_REF_EXPR and x.name in stepped for x in condition)
    return is_tested and not any(each.is_access for each in condition + step)


def has_barrier(node: Node, callers: tuple[int, ...] = ()) -> bool:
    for call in (each for each in node.walk() if each.kind == CursorKind.CALL_EXPR):
        if not (callee := call.callee):
            if any(word in call.name for word in _OF_A_GROUP):
                return True
        elif callee.start not in callers and has_barrier(callee, (*callers, callee.start)):
            return True
    return False


def way_out(loop: Node, is_for_pocl: bool) -> list[Edit]:
    """A search that has left its buffer reads only zeros, and might never end.

    PoCL puts barriers of its own into loops that all work-items take alike, and can then miscompile
    the branches around them. A way out that might differ between work-items keeps it from that.
    """
    is_search = not is_counted(loop)
    if not (is_search or is_for_pocl) or has_barrier(loop):
        return []
    conditions = [f"{CONTEXT}->strays > {runtime.MAX_STRAYS}"] * is_search
    conditions += ["get_local_id(0) >> 31"] * is_for_pocl
    at = loop.start + len("do")
    if loop.kind != CursorKind.DO_STMT:
        at = closing_parenthesis(loop.source, loop.start) or at
    return [Edit(at, at, f" if ({' || '.join(conditions)}) break; else ")]
