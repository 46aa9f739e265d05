"""What the rest of cltrace knows of a driver's trouble."""

from dataclasses import MISSING, dataclass, fields
from typing import Any

from cltrace.errors import CltraceError

KINDS = ("fault", "hang", "hardware", "lost", "reset", "unknown")


@dataclass(frozen=True)
class DriverEvent:
    """One burst of a driver's messages on one device: one fault, however many lines tell of it.

    A burst that is still growing is reported again under the same `id`.
    """

    id: str
    driver: str
    pci: str | None
    kinds: tuple[str, ...]
    pid: int | None = None
    process: str | None = None
    xids: tuple[int, ...] = ()
    lines: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    # When the burst began, on whichever clocks its source gave.
    wall_ns: int | None = None
    uptime_ns: int | None = None
    duration_ns: int = 0
    # True: `uptime_ns` is CLOCK_MONOTONIC of `boot_id`, stamped on arrival. False: the times were
    # copied from a log, whose clock drifts and whose time zone may be unknown.
    stamped_on_arrival: bool = False
    boot_id: str | None = None
    # Already in the log when the exporter first started: listed and joined, but not counted.
    historic: bool = False
    # The machine that the log names, since one syslog file can hold many.
    host: str | None = None


_TEXT_LIMIT = 4096
_LIST_LIMIT = 256
_TYPES: dict[str, type] = {
    **dict.fromkeys(("id", "driver", "pci", "process", "boot_id", "host"), str),
    **dict.fromkeys(("pid", "wall_ns", "uptime_ns", "duration_ns"), int),
    **dict.fromkeys(("stamped_on_arrival", "historic"), bool),
}
_ITEM_TYPES: dict[str, type] = {"kinds": str, "xids": int, "lines": str, "sources": str}
_NULLABLE = {"pci", "pid", "process", "wall_ns", "uptime_ns", "boot_id", "host"}


def to_dict(event: DriverEvent) -> dict[str, Any]:
    return {
        name: list(value) if name in _ITEM_TYPES else value for name, value in vars(event).items()
    }


def from_dict(data: object) -> DriverEvent:
    """Rebuild an event from untrusted JSON. Fields that a later release added are ignored."""
    if not isinstance(data, dict):
        raise CltraceError("a driver event must be a JSON object")
    values = {}
    for field in fields(DriverEvent):
        if field.name in data:
            values[field.name] = _checked(field.name, data[field.name])
        elif field.default is MISSING:
            raise CltraceError(f"a driver event has no '{field.name}'")
    event = DriverEvent(**values)
    if not set(event.kinds) <= set(KINDS):
        raise CltraceError(f"a driver event's 'kinds' must be among {', '.join(KINDS)}")
    return event


def _checked(name: str, value: object) -> Any:
    if name in _ITEM_TYPES:
        if (
            isinstance(value, list | tuple)
            and len(value) <= _LIST_LIMIT
            and all(_fits(item, _ITEM_TYPES[name]) for item in value)
        ):
            return tuple(value)
    elif _fits(value, _TYPES[name]) or (value is None and name in _NULLABLE):
        return value
    raise CltraceError(f"a driver event's '{name}' has the wrong type or size")


def _fits(value: object, wanted: type) -> bool:
    """Whether the value has the type, and SQLite could hold it."""
    if type(value) is not wanted:
        return False
    if isinstance(value, str):
        return len(value) <= _TEXT_LIMIT and value.encode(errors="replace").decode() == value
    return isinstance(value, int) and abs(value) < 2**63
