"""Addresses of SVM that a launch's inputs hold. They meant something only in its own process."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_WORD = 8
_CHUNK = 2**20  # words


def _pointers_in(memory: Any, ranges: list[list[int]]) -> Iterator[tuple[Any, Any, Any]]:
    """Each chunk of words, where in it those are that point into a range, and into which.

    A range begins with its address and its size. A pointer may be just past its end.
    """
    starts, sizes = (np.array([each[column] for each in ranges], np.uint64) for column in (0, 1))
    lowest, highest = starts[0], (starts + sizes).max()
    words = np.frombuffer(memory, np.uint64, len(memory) // _WORD)
    for done in range(0, len(words), _CHUNK):
        chunk = words[done : done + _CHUNK]
        places = np.flatnonzero((chunk >= lowest) & (chunk <= highest))
        owners = np.searchsorted(starts, chunk[places], side="right") - 1
        is_inside = chunk[places] - starts[owners] <= sizes[owners]
        yield chunk, places[is_inside], owners[is_inside]


def has_pointers(memory: Any, ranges: list[list[int]]) -> bool:
    return any(len(places) for _, places, _ in _pointers_in(memory, sorted(ranges)))


def relocate(memory: Any, moves: list[list[int]]) -> None:
    """In place. A move is a range's address, its size, and the address that it has now."""
    moves = sorted(moves)
    shifts = np.array([(new - old) % 2**64 for old, _, new in moves], np.uint64)
    for chunk, places, owners in _pointers_in(memory, moves):
        chunk[places] += shifts[owners]
