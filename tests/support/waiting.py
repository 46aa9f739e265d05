"""Waiting for conditions rather than for fixed times."""

import socket
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.05


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """Call `condition` until it gives something truthy, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() >= deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}; last saw {value!r}")
        time.sleep(_POLL_SECONDS)
    return value


def free_port() -> int:
    """A loopback port that nothing listens on at this moment."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
