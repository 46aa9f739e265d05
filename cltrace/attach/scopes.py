"""What a call is part of: its job and the application's span, as the recorder reads them."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from struct import Struct
from time import monotonic_ns, process_time_ns
from typing import NamedTuple

# `struct scope` in cltrace/native/process/scopes.c.
_PACKED = Struct("<IIdQQ16s8sB???e?201s304s")
_MAX_NESTING = 8


class Span(NamedTuple):
    trace_id: int = 0
    span_id: int = 0
    trace_flags: int = 0


class Scope:
    def __init__(self, within: "Scope | None" = None) -> None:
        self.job: str | None = within.job if within else None
        self.item: bytes = within.item if within else b""
        self.size: float = within.size if within else math.nan
        self.stall_seconds: float = within.stall_seconds if within else 0
        self.span: Span = within.span if within else Span()
        self.expected: bool = within.expected if within else False
        self.number: int = next(_numbers) % 0xFFFFFFFF + 1 if within else 0
        self.parent: int = within.number if within else 0
        self.is_first_run: bool = within.is_first_run if within else False
        self.began = monotonic_ns()
        self.cpu_began = 0
        self.is_job = self.ended = False
        self.outer: Scope | None = None  # the block around this one
        self._around: bytes = within.packed()[: _MAX_NESTING * _PACKED.size] if within else b""

    def packed(self) -> bytes:
        """Followed by the scopes around it, which the recorder may not have heard of yet."""
        trace, span, flags = self.span
        own = _PACKED.pack(
            *(self.number, self.parent, self.size, self.began, self.cpu_began),
            *(trace.to_bytes(16, "big"), span.to_bytes(8, "big"), flags),
            *(self.is_job, self.job is not None, self.expected, self.stall_seconds),
            self.is_first_run,
            (self.job or "").encode(errors="replace"),
            self.item,
        )
        return own + self._around


_numbers = itertools.count()
_NO_SCOPE, _NO_SPAN = Scope(), Span()
_block = ContextVar("cltrace_block", default=_NO_SCOPE)
_span = ContextVar("cltrace_span", default=_NO_SPAN)
_innermost = ContextVar("cltrace_innermost", default=_NO_SCOPE)
current: ContextVar[bytes] = ContextVar("cltrace_scope")  # what the recorder reads
job_began: Callable[[bytes], bool] | None = None
job_ended: Callable[[bytes, int, bool], None] | None = None


def _update() -> None:
    scope, span = _block.get(), _span.get()
    if span.span_id and span != scope.span:
        scope = Scope(scope)
        scope.span = span
    _innermost.set(scope)
    current.set(scope.packed())


def set_span(span: Span) -> None:
    if span != _span.get():
        _span.set(span)
        _update()


def new_job(name: str, size: float, item: bytes, stall_seconds: float) -> Scope:
    scope = Scope(_innermost.get())
    scope.stall_seconds = stall_seconds or scope.stall_seconds
    scope.item = item or scope.item
    scope.job = name
    scope.size = size
    scope.is_job = True
    scope.cpu_began = process_time_ns()
    if report := job_began:
        scope.is_first_run = report(name.encode(errors="replace"))
    return scope


def new_expecting() -> Scope:
    outer = _block.get()
    scope = Scope(outer)
    # It is no scope of its own in the recording: only its calls are marked.
    scope.number, scope.parent, scope.began = outer.number, outer.parent, outer.began
    scope.expected = True
    return scope


def enclosing() -> Iterator[Scope]:
    """The blocks around the caller, innermost first."""
    return _outwards_from(_block.get())


def _outwards_from(scope: Scope | None) -> Iterator[Scope]:
    while scope is not None:
        yield scope
        scope = scope.outer


def begin(scope: Scope) -> None:
    scope.outer = _block.get()
    _block.set(scope)
    _update()


def end(scope: Scope, raised: bool) -> None:
    scope.ended = True
    # A callback or task inherits the block that scheduled it, even one that ends first. Were
    # ended blocks to keep each other, a callback that schedules the next would keep them all.
    scope.outer = next((each for each in _outwards_from(scope) if not each.ended), _NO_SCOPE)
    if scope in enclosing():
        _block.set(scope.outer)
        _update()
    if scope.is_job and (report := job_ended):
        packed = scope.packed()
        report(packed, len(packed), raised)
