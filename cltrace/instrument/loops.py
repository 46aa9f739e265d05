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
    return (
        len(header) > 1
        and (header[-1].steps or header[-1].assigns or header[-1].operator == ",")
        and not any(each.is_access for part in header[-2:] for each in part.walk())
    )


def way_out(loop: Node) -> list[Edit]:
    """A search that has left its buffer reads only zeros, and might never end."""
    calls = (each.name for each in loop.walk() if each.kind == CursorKind.CALL_EXPR)
    if is_counted(loop) or any(word in name for name in calls for word in _OF_A_GROUP):
        return []
    at = loop.start + len("do")
    if loop.kind != CursorKind.DO_STMT:
        at = closing_parenthesis(loop.source, loop.start) or at
    return [Edit(at, at, f" if ({CONTEXT}->strays > {runtime.MAX_STRAYS}) break; else ")]
