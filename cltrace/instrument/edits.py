"""Changes to source, and the temporaries that they need."""

from collections.abc import Iterable
from typing import NamedTuple

from cltrace.instrument.syntax import Node


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def replacing(node: Node, text: str) -> list[Edit]:
    return [Edit(node.start, node.end, text)]


def edited(source: str, start: int, end: int, edits: Iterable[Edit]) -> str:
    parts = []
    for edit in sorted(edits, key=lambda each: (each.start, each.end)):
        parts += [source[start : edit.start], edit.text]
        start = edit.end
    return "".join([*parts, source[start:end]])


def text_with(node: Node, edits: Iterable[Edit]) -> str:
    return edited(node.source, node.start, node.end, edits)


def type_of(node: Node) -> str:
    """That of its value: the comma drops qualifiers and the address space, and decays an array."""
    return f"__typeof__((void)0, ({node.text}))"


def block(*statements: str) -> str:
    """An expression with the value of the last. Every compiler that is built on Clang takes it."""
    return "({ " + "".join(f"{each}; " for each in statements) + "})"
