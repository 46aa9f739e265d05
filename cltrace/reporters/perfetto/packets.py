"""Writes the few protobuf messages of a Perfetto trace that cltrace needs, as a stream.

The field numbers are those of Perfetto's perfetto_trace.proto.
"""

import itertools
import struct
from collections.abc import Mapping
from functools import lru_cache
from typing import BinaryIO

Value = str | int | float | bool | None
Details = Mapping[str, Value]  # shown as a slice's arguments; None leaves one out

_VARINT, _FIXED64, _BYTES = 0, 1, 2
_SLICE_BEGIN, _SLICE_END, _INSTANT, _COUNTER = 1, 2, 3, 4
_UNIT_BYTES = 3
_INT64_MAX = 2**63 - 1
_SMALL = [bytes([value]) for value in range(128)]


def _varint(value: int) -> bytes:
    if 0 <= value < 128:
        return _SMALL[value]
    value &= 2**64 - 1
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


@lru_cache
def _tag(field: int, wire_type: int) -> bytes:
    return _varint(field << 3 | wire_type)


def _integer(field: int, value: int) -> bytes:
    return _tag(field, _VARINT) + _varint(value)


def _message(field: int, body: bytes) -> bytes:
    return _tag(field, _BYTES) + _varint(len(body)) + body


def _text(field: int, text: str) -> bytes:
    return _message(field, text.encode(errors="replace"))


@lru_cache(maxsize=4096, typed=True)
def _annotation(name: str, value: str | int | float | bool) -> bytes:
    if isinstance(value, str):
        encoded = _text(6, value)
    elif isinstance(value, bool):
        encoded = _integer(2, value)
    elif isinstance(value, int) and abs(value) <= _INT64_MAX:
        encoded = _integer(4, value)
    else:
        encoded = _tag(5, _FIXED64) + struct.pack("<d", value)
    return _message(4, _text(10, name) + encoded)


class TraceWriter:
    """Perfetto sorts events by time, and keeps the file's order among those of one time."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._ids = itertools.count(1)
        self._sequence = _integer(10, 1)

    def new_flow(self) -> int:
        return next(self._ids)

    def process(self, pid: int, name: str) -> int:
        return self._describe(_message(3, _integer(1, pid) + _text(6, name)))

    def track(self, name: str, parent: int = 0) -> int:
        return self._describe(_text(2, name) + (_integer(5, parent) if parent else b""))

    def bytes_counter(self, name: str, parent: int) -> int:
        unit = _message(8, _integer(3, _UNIT_BYTES))
        return self._describe(_text(2, name) + _integer(5, parent) + unit)

    def mark(
        self,
        track: int,
        time_ns: int,
        name: str,
        details: Details,
        *,
        begins_slice: bool = False,
        flow_out: int = 0,
        flow_in: int = 0,
    ) -> None:
        """An instant, or the beginning of a slice."""
        parts = [_annotation(key, value) for key, value in details.items() if value is not None]
        parts.append(_text(23, name))
        for field, flow in ((47, flow_out), (48, flow_in)):
            if flow:
                parts.append(_tag(field, _FIXED64) + struct.pack("<Q", flow))
        self._event(_SLICE_BEGIN if begins_slice else _INSTANT, track, time_ns, b"".join(parts))

    def end_slice(self, track: int, time_ns: int) -> None:
        self._event(_SLICE_END, track, time_ns, b"")

    def count(self, track: int, time_ns: int, value: int) -> None:
        self._event(_COUNTER, track, time_ns, _integer(30, min(value, _INT64_MAX)))

    def _describe(self, fields: bytes) -> int:
        track = next(self._ids)
        self._packet(_message(60, _integer(1, track) + fields))
        return track

    def _event(self, kind: int, track: int, time_ns: int, fields: bytes) -> None:
        event = _message(11, _integer(9, kind) + _integer(11, track) + fields)
        self._packet(_integer(8, min(max(time_ns, 0), _INT64_MAX)) + event)

    def _packet(self, fields: bytes) -> None:
        self._file.write(_message(1, fields + self._sequence))
