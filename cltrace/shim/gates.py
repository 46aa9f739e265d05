"""Wait lists, and which commands a user event holds back: those are waiting, not stalled."""

from collections.abc import Iterable
from typing import Any

from cltrace.shim import lanes
from cltrace.shim.lanes import Lane
from cltrace.shim.opencl import cl

unset: dict[int, int] = {}  # user events without a status yet: handle -> the call that made it

_handle_of = cl.Event.int_ptr.fget


def as_sequence(items: Any) -> Any:
    """A one-shot iterable is read once, here, and pyopencl gets the list in its place."""
    if type(items) in (list, tuple) or not isinstance(items, Iterable):
        return items
    return list(items)


def handles_of(events: Any) -> list[int]:
    return list(map(_handle_of, events))


def enter(lane: Lane, handles: list[int], call: int, is_command: bool) -> bool:
    """Whether the call, numbered `call` or later, has to wait for a user event."""
    found = {handle for handle in handles if handle in unset}
    for handle in handles:
        found.update(lanes.by_event.get(handle, lanes.NOWHERE).gates)
    found &= unset.keys()
    if is_command:
        for gate in found:
            lane.gates.setdefault(gate, call)
    return bool(found) or holds_back(lane, call)


def holds_back(lane: Lane, call: int) -> bool:
    for gate in lane.gates.keys() - unset.keys():
        lane.gates.pop(gate, None)
    return any(first <= call for first in list(lane.gates.values()))
