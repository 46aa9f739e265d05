"""What the sources of driver events have in common."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import structlog

from cltrace.driverlog.boot import current_boot_id
from cltrace.driverlog.line import LogLine

T = TypeVar("T")


@dataclass(frozen=True)
class Clock:
    monotonic_ns: Callable[[], int] = time.monotonic_ns
    wall_ns: Callable[[], int] = time.time_ns
    boot_id: str | None = current_boot_id()

    def stamp(self, line: LogLine) -> LogLine:
        """Mark a line as having arrived just now."""
        # Other estimates come from counting lines or steps, and arrival is the better clock.
        estimate_ns = line.moment.estimate_ns if line.unread_month else None
        moment = line.moment._replace(
            received_ns=self.monotonic_ns(), estimate_ns=estimate_ns, boot_id=self.boot_id
        )
        return line._replace(moment=moment, arrived_wall_ns=self.wall_ns())


class Problem(NamedTuple):
    finding: str
    remedy: str


class LogSource(Protocol):
    """A kernel log that is read as it grows. It retries by itself, and no method blocks."""

    @property
    def readable(self) -> bool: ...

    @property
    def problem(self) -> Problem | None:
        """Why it is not readable; None also while that is not yet known."""

    @property
    def covered_since_ns(self) -> int | None: ...

    @property
    def lines_lost(self) -> int: ...

    def read(self) -> list[LogLine]: ...

    def place(self) -> dict[str, Any]:
        """JSON from which a new source goes on after the lines returned so far."""

    def close(self) -> None: ...


class NoLog:
    """For an exporter that cannot have the kernel log, and is not meant to."""

    readable = False
    problem = None
    covered_since_ns = None
    lines_lost = 0

    def __init__(self, place: dict[str, Any] | None) -> None:
        self._place = place or {}

    def read(self) -> list[LogLine]:
        return []

    def place(self) -> dict[str, Any]:
        return self._place

    def close(self) -> None:
        pass


class Notice:
    """Logs a source's trouble when it begins and when it ends, not at every retry."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._problem: Problem | None = None

    def update(self, readable: bool, problem: Problem | None) -> None:
        if readable and self._problem:
            self._problem = None
            structlog.get_logger().info("source is readable again", source=self._source)
        elif problem and problem != self._problem:
            self._problem = problem
            structlog.get_logger().warning(
                "source cannot be read", source=self._source, **problem._asdict()
            )


def saved_value(place: dict[str, Any], name: str, kind: type[T]) -> T | None:
    """A field of a stored place, unless it is missing or damaged."""
    value = place.get(name)
    return value if isinstance(value, kind) else None
