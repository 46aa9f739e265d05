"""What the rest of cltrace knows of a driver's trouble."""

from collections.abc import Collection
from dataclasses import MISSING, dataclass, fields
from typing import Any

from cltrace.driverlog.actions import Action
from cltrace.errors import CltraceError

GPU_KINDS = ("fault", "hang", "hardware", "lost", "reset", "setup", "unknown")
PROCESS_KINDS = ("crash", "oom_kill")
KINDS = (*GPU_KINDS, *PROCESS_KINDS)
# Stands for the driver in an event of PROCESS_KINDS.
KERNEL = "kernel"
_NAME_THREADS = ("i915", "nouveau", "mali")


@dataclass(frozen=True)
class DriverEvent:
    """One burst of a driver's messages on one device: one fault, however many lines tell of it.

    A burst that is still growing is reported again under the same `id`. The kernel's word on
    a process that crashed or was killed for memory has the same shape, and is not `is_gpu`.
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
    # None where nothing tells: a process's end, an NVLink Xid from NVML alone, version 1's events.
    action: Action | None = None
    # The driver's or the kernel's own words, such as "Misaligned Address" or "segfault".
    reason: str | None = None
    # The Xid that clean-up lines name as their cause. It is in `xids` too.
    cause_xid: int | None = None
    # Where the driver names a thread beside its process.
    thread: int | None = None
    # The file whose code crashed.
    library: str | None = None
    # The two sides of a version mismatch.
    client_version: str | None = None
    module_version: str | None = None
    # A month's name that could not be read. `relative_ns` then still gives the distance to the
    # same log's other events.
    unread_month: str | None = None
    relative_ns: int | None = None
    # The machine whose exporter read it.
    node: str | None = None

    @property
    def is_gpu(self) -> bool:
        return self.driver != KERNEL

    @property
    def pid_may_be_thread(self) -> bool:
        """If so, a `pid` that is not a process's own may still be one of its threads."""
        return self.pid is not None and (self.driver in _NAME_THREADS or "crash" in self.kinds)

    @property
    def may_hide_fault(self) -> bool:
        """xe can log a stray access as no more than an engine reset and a timed-out job."""
        kinds = set(self.kinds)
        return self.driver == "xe" and "fault" not in kinds and bool(kinds & {"hang", "reset"})

    @property
    def is_minor(self) -> bool:
        return is_minor(self.kinds, self.action)


def is_minor(kinds: Collection[str], action: Action | None) -> bool:
    """A hardware error that leaves the GPU fit for work."""
    return (
        "hardware" in kinds
        and action in (Action.NONE, Action.RESTART_PROGRAM)
        and "fault" not in kinds
        and "hang" not in kinds
    )


_TEXT_LIMIT = 4096
_LIST_LIMIT = 256
_OPTIONAL_TYPES: dict[str, type] = {
    **dict.fromkeys(("pci", "process", "boot_id", "host", "reason", "library"), str),
    **dict.fromkeys(("client_version", "module_version", "unread_month", "node"), str),
    **dict.fromkeys(("pid", "thread", "cause_xid", "wall_ns", "uptime_ns", "relative_ns"), int),
}
_TYPES: dict[str, type] = {
    **_OPTIONAL_TYPES,
    **dict.fromkeys(("id", "driver"), str),
    **dict.fromkeys(("stamped_on_arrival", "historic"), bool),
    "duration_ns": int,
}
_ITEM_TYPES: dict[str, type] = {"kinds": str, "xids": int, "lines": str, "sources": str}


def to_dict(event: DriverEvent) -> dict[str, Any]:
    return {
        **vars(event),
        **{name: list(getattr(event, name)) for name in _ITEM_TYPES},
        "action": event.action and event.action.value,
        "pid_may_be_thread": event.pid_may_be_thread,
        "may_hide_fault": event.may_hide_fault,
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
    if name == "action":
        if value is None or value in list(Action):
            return None if value is None else Action(value)
    elif name in _ITEM_TYPES:
        if (
            isinstance(value, list | tuple)
            and len(value) <= _LIST_LIMIT
            and all(_fits(item, _ITEM_TYPES[name]) for item in value)
        ):
            return tuple(value)
    elif _fits(value, _TYPES[name]) or (value is None and name in _OPTIONAL_TYPES):
        return value
    raise CltraceError(f"a driver event's '{name}' has the wrong type or size")


def _fits(value: object, wanted: type) -> bool:
    """Whether the value has the type, and SQLite could hold it."""
    if type(value) is not wanted:
        return False
    if isinstance(value, str):
        return len(value) <= _TEXT_LIMIT and value.encode(errors="replace").decode() == value
    return isinstance(value, int) and abs(value) < 2**63
