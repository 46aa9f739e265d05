"""`cltrace explain --fail | head`: a reader that has left must not change the exit status."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import IO, Any


def discard_the_rest(stream: IO[str]) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Forgiving:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._try(self._stream.write, text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self._try(self._stream.writelines, lines)

    def flush(self) -> None:
        self._try(self._stream.flush)

    def _try(self, method: Callable[..., object], *given: object) -> None:
        try:
            method(*given)
        except BrokenPipeError:
            discard_the_rest(self._stream)


@contextmanager
def carrying_on() -> Iterator[None]:
    """Within it, what is printed to a closed pipe is dropped."""
    out: Any = sys.stdout and _Forgiving(sys.stdout)
    err: Any = sys.stderr and _Forgiving(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            if out:
                out.flush()
