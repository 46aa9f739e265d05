"""`job()` and `expected_errors()`: their arguments, and the `with` block that each gives."""

import math
import os
from collections.abc import Callable
from functools import partial

from cltrace.attach import environment, scopes, startup, trouble

_LONGEST_LIMIT = 65504  # that the recording's 16 bits hold; a longer one is none
_LONGEST_ITEM = 304  # in bytes


class Block:
    """A `with` block. It may be used again, and blocks in generators may end in any order."""

    def __init__(self, make_scope: Callable[[], scopes.Scope]) -> None:
        self._make_scope = make_scope
        self._open: list[scopes.Scope] = []

    def __enter__(self) -> None:
        with trouble.contained("cannot record a job"):
            if environment.can_trace():
                startup.attach()
                scope = self._make_scope()
                self._open.append(scope)
                scopes.begin(scope)

    def __exit__(self, raised: object, error: BaseException | None, _: object) -> None:
        try:
            if isinstance(error, Exception) and self._open:
                from cltrace.attach import failures

                with trouble.contained("cannot note a job's error"):
                    failures.pass_on(error, to=error)
        finally:
            self._end(raised)

    def _end(self, raised: object) -> None:
        scope = next((each for each in scopes.enclosing() if each in self._open), None)
        scope = scope or next(reversed(self._open), None)
        if scope is not None:
            self._open.remove(scope)
            scopes.end(scope, raised is not None)


def expected_errors() -> Block:
    return Block(scopes.new_expecting)


def job(name: str, size: float | None, item: object, stall_seconds: float | None) -> Block:
    given = (str(name), _as_size(size), as_item(item), _as_limit(stall_seconds))
    return Block(partial(scopes.new_job, *given))


def as_item(item: object) -> bytes:
    """Of a long one it keeps both ends: an id tends to stand first, and a file's name last."""
    if item is None:
        return b""
    text = os.fsdecode(item) if isinstance(item, bytes | os.PathLike) else str(item)
    whole = text.replace("\0", "\\x00").encode(errors="backslashreplace")
    if len(whole) > _LONGEST_ITEM:
        whole = whole[:100] + b"..." + whole[103 - _LONGEST_ITEM :]
    return whole.decode(errors="ignore").encode()


def _as_size(size: float | None) -> float:
    if size is None:
        return math.nan
    # A bad size must not stop the work that it describes.
    with trouble.contained("a job's size is not a number", "the job is recorded without one"):
        if 0 <= float(size) < 2**63:
            return float(size)
        trouble.say("a job's size is negative or not finite; the job is recorded without one")
    return math.nan


def _as_limit(seconds: float | None) -> float:
    if seconds is None:
        return 0
    with trouble.contained("a job's stall_seconds is not a number", "the usual limit holds"):
        if (limit := float(seconds)) > 0:
            return max(limit, 0.001) if limit <= _LONGEST_LIMIT else math.inf
        trouble.say("a job's stall_seconds is not above 0; the usual limit holds")
    return 0
