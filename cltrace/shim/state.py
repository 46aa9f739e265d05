"""What every part of the shim shares: the process's writer, and the calls now in the driver."""

from _thread import _local, get_native_id
from typing import Any

from cltrace.recording.writer import Writer

MAX_NAME = 200

writer = Writer()
open_calls: dict[int, None] = {}


class _Thread(_local):
    def __init__(self) -> None:
        self.id = get_native_id()


thread = _Thread()


class Names(dict[str, int]):
    """Dictionary ids by name, given out on first use."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._full = False

    def __missing__(self, name: str) -> int:
        number = 0 if self._full else writer.define(self._kind, name=name[:MAX_NAME])
        if number:
            self[name] = number
        else:
            self._full = True
        return number


def forget_oldest(table: dict[Any, Any], limit: int) -> None:
    """Keep a look-up table bounded. Drops half at once, so that the cost is spread thin."""
    if len(table) > limit:
        for key in list(table)[: limit // 2]:
            table.pop(key, None)
