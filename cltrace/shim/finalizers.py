"""Notices that an object is gone, without running any Python code at that moment.

Python throws away an exception raised in `__del__`. A Ctrl-C or a timeout whose handler ran inside
a finalizer of ours would be lost, so these are chains of C iterators, in which no handler runs.
"""

from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic_ns
from typing import Any

clock = iter(monotonic_ns, -1)


class Token:
    """Set as an attribute of the watched object. `__del__` is a slot, so each has its own."""

    __slots__ = ("__del__", "holds")

    holds: Any


def token(action: Callable[[], object]) -> Token:
    made = Token()
    made.__del__ = action  # type: ignore[attr-defined]
    return made


def one_step(steps: Iterator[object]) -> Callable[[], object]:
    return partial(next, steps, None)
