"""Reads one run's summaries, a few at a time. An address is a file's number and an offset."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cltrace.capsule.model import Placed
from cltrace.capsule.numbers import ELEMENTS
from cltrace.diff import records
from cltrace.diff.folders import command_of, files_of
from cltrace.diff.records import (
    FILE_HEAD,
    LAUNCH_COUNTS,
    LAUNCH_COUNTS_AT,
    LAUNCH_KEYS,
    LAUNCH_SUMMARIES_AT,
    RECORD_HEAD,
    SUMMARY,
    Kernel,
    Kind,
    Launch,
    Origin,
    Settings,
    Source,
    Summaries,
)
from cltrace.errors import CltraceError
from cltrace.plain import from_json, from_plain, parse_json

_OFFSET_BITS = 40
_OFFSET = (1 << _OFFSET_BITS) - 1
_CHUNK, _MOST_OPEN, _MOST_ARGUMENTS, _LARGEST_RECORD = 2**20, 64, 1024, 2**28


_READ_WITH_A_RECORD = 4096  # bytes between two of them, to save a system call

Addresses = NDArray[np.int64]
_A = TypeVar("_A", int, Addresses)


def beside(address: _A, offset: _A) -> _A:
    """The address of an offset in the same file; 0 stays 0."""
    found: _A = (address & ~_OFFSET | offset & _OFFSET) * (offset != 0)
    return found


class Run:
    def __init__(self, folder: Path, label: str) -> None:
        self.folder, self.label = folder, label
        self.command = command_of(folder)
        self.is_cut = False  # some process's later launches were not stored
        self._paths = files_of(folder)
        self._open: dict[int, int] = {}
        self.kernel = functools.lru_cache(4096)(self._kernel)

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])

    def _read_each(self, number: int, offsets: list[int], size: int) -> list[bytes]:
        try:
            if (file := self._open.get(number)) is None:
                if len(self._open) == _MOST_OPEN:
                    os.close(self._open.pop(next(iter(self._open))))
                file = os.open(self._paths[number], os.O_RDONLY | os.O_NONBLOCK)
                self._open[number] = file
            return [os.pread(file, size, each) for each in offsets]
        except OSError as error:
            raise CltraceError(f"{self._paths[number]}: {error.strerror}") from error

    def _read(self, address: int, size: int) -> bytes:
        return self._read_each(address >> _OFFSET_BITS, [address & _OFFSET], size)[0]

    def _gather(self, addresses: Addresses, size: int) -> NDArray[np.int64]:
        """A row of words for each. What lies beyond the end of its file is zeros."""
        rows, numbers = np.empty(len(addresses), f"S{size}"), addresses >> _OFFSET_BITS
        for number in np.unique(numbers).tolist():
            chosen = numbers == number
            offsets = addresses[chosen] & _OFFSET
            start, span = int(offsets.min()), int(np.ptp(offsets)) + size
            if span > _READ_WITH_A_RECORD * len(offsets):
                rows[chosen] = self._read_each(number, offsets.tolist(), size)
                continue
            whole = self._read_each(number, [start], span)[0].ljust(span, b"\0")
            at_each_byte = np.ndarray(span - size + 1, rows.dtype, whole, strides=(1,))
            rows[chosen] = at_each_byte[offsets - start]
        return rows.view("<i8").reshape(len(addresses), size // 8)

    def _name(self, address: int) -> str:
        return str(self._paths[address >> _OFFSET_BITS])

    def _damaged(self, address: int) -> CltraceError:
        return CltraceError(f"{self._name(address)} is damaged at byte {address & _OFFSET:,}")

    def keys(self) -> Iterator[tuple[int, ...]]:
        """Of each launch: its address, and what `LAUNCH_KEYS` has."""
        for number in range(len(self._paths)):
            start = number << _OFFSET_BITS
            head = self._read(start, FILE_HEAD.size)
            if len(head) < FILE_HEAD.size and records.MAGIC.startswith(head[:8]):
                self.is_cut = True
                continue
            if len(head) < FILE_HEAD.size or not head.startswith(records.MAGIC):
                raise CltraceError(f"{self._name(start)}: not a file of summaries")
            if (version := FILE_HEAD.unpack(head)[1]) != records.VERSION:
                raise CltraceError(
                    f"{self._name(start)}: its format is version {version}, and this cltrace "
                    f"reads {records.VERSION}; upgrade it"
                )
            yield from self._keys_from(start + FILE_HEAD.size)

    def _keys_from(self, address: int) -> Iterator[tuple[int, ...]]:
        head_at, keys_at = RECORD_HEAD.unpack_from, LAUNCH_KEYS.unpack_from
        head_size, launch, cut = RECORD_HEAD.size, Kind.LAUNCH.value, Kind.CUT.value
        wanted = _CHUNK
        while chunk := self._read(address, wanted):
            at, size, end = 0, 0, len(chunk)
            while at + head_size <= end:
                size, kind = head_at(chunk, at)
                if not head_size <= size <= _LARGEST_RECORD:
                    raise self._damaged(address + at)
                if at + size > end:
                    break
                if kind == launch and size >= LAUNCH_SUMMARIES_AT:
                    yield (address + at, *keys_at(chunk, at + head_size))
                elif kind == cut:
                    self.is_cut = True
                    return
                at += size
            if not at and end < wanted:  # the process ended, or the disk was full, as it wrote
                self.is_cut = True
                return
            address, wanted = address + at, max(_CHUNK, size)

    def _record(self, address: int, kind: Kind) -> bytes:
        start = self._read(address, 1024)
        size, found = RECORD_HEAD.unpack(start[: RECORD_HEAD.size].ljust(RECORD_HEAD.size))
        if found != kind or size > _LARGEST_RECORD:
            raise self._damaged(address)
        return start[:size] if size <= len(start) else self._read(address, size)

    def _json(self, address: int, kind: Kind, at: int = RECORD_HEAD.size) -> str:
        return self._record(address, kind)[at:].decode(errors="replace") or "{}"

    def _kernel(self, address: int) -> Kernel:
        return from_json(self._json(address, Kind.KERNEL), Kernel, self._name(address))

    def summaries_of(self, launches: Addresses, room: int = 8) -> Addresses:
        """By launch and argument, the addresses of the summaries before and after it; else 0."""
        start = LAUNCH_SUMMARIES_AT // 8
        words = self._gather(launches, LAUNCH_SUMMARIES_AT + 16 * room)
        counts = words[:, start - 1]
        if (most := int(counts.max())) > _MOST_ARGUMENTS:
            raise self._damaged(int(launches[counts.argmax()]))
        if most > room:
            return self.summaries_of(launches, most)
        offsets = words[:, start:].reshape(-1, room, 2)[:, : max(most, 0)]
        offsets[np.arange(offsets.shape[1]) >= counts[:, None]] = 0
        return beside(launches[:, None, None], offsets)

    def kernel_of(self, address: int) -> Kernel:
        counts = self._read(address + LAUNCH_COUNTS_AT, LAUNCH_COUNTS.size)
        return self.kernel(beside(address, LAUNCH_COUNTS.unpack(counts)[0]) or address)

    def launch(self, address: int) -> Launch:
        record, name = self._record(address, Kind.LAUNCH), self._name(address)
        _, number, count = LAUNCH_COUNTS.unpack_from(record, LAUNCH_COUNTS_AT)
        kernel = self.kernel_of(address)
        fields = parse_json(
            record[LAUNCH_SUMMARIES_AT + 16 * count :].decode(errors="replace"), name
        )
        values = fields.get("values") if isinstance(fields, dict) else None
        if not isinstance(values, list) or not len(values) == len(kernel.parameters) == count:
            raise self._damaged(address)
        before, after = self.summaries_of(np.array([address]))[0].T.tolist()
        settings = from_plain(fields, Settings, name)
        return Launch(address, kernel, number, settings, values, before, after)

    def summaries(self, given: ArrayLike) -> Summaries:
        addresses = np.asarray(given, np.int64)
        found = self._gather(addresses, SUMMARY.itemsize).view(SUMMARY)[:, 0]
        is_sound = (found["kind"] == Kind.SUMMARY) & (found["origin"] <= max(Origin))
        is_sound &= (found["element"] < len(ELEMENTS)) & (found["block_length"] > 0)
        if not is_sound.all():
            raise self._damaged(int(addresses[is_sound.argmin()]))
        return found

    def written_at(self, summary: int) -> str | None:
        """The line of the transfer that a summary's contents came from."""
        text = self._json(summary, Kind.SUMMARY, SUMMARY.itemsize)
        return from_json(text, Placed, self._name(summary)).where

    def source(self, launch: Launch) -> Source | None:
        if not (address := beside(launch.address, launch.kernel.source)):
            return None
        fields = parse_json(self._json(address, Kind.SOURCE), self._name(address))
        try:  # `from_plain` would cut the texts short
            files = [(str(each["name"]), str(each["text"])) for each in fields["files"]]
            return Source(str(fields["options"]), files)
        except (LookupError, TypeError):
            raise self._damaged(address) from None
