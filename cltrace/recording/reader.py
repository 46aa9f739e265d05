"""Opens a recording. The file is untrusted and may be changing, so it is only ever `pread`."""

import errno
import fcntl
import os
import stat
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

from cltrace.errors import CltraceError
from cltrace.plain import from_json, from_plain, parse_json
from cltrace.recording import layout
from cltrace.recording.folder import writer_is_alive
from cltrace.recording.model import (
    HOST_PID_NAMESPACE,
    Cells,
    Device,
    ErrorKey,
    Identity,
    Names,
    Note,
    Site,
)
from cltrace.recording.records import RECORD_WORDS, Words

_LARGEST = {
    "identity": 2**16,
    "counters": 2**16,
    "dictionary": 2**24,
    "notes": 256 * layout.NOTE_SIZE,
    "ring": 2**36,
}
_CELLS = struct.Struct(f"<{layout.CELLS_END // 8}Q")
_FLOCK = struct.Struct("hhqqi4x")
_NAMED = {"kernel": "kernels", "job": "jobs", "api": "routines", "library": "libraries"}


class RecordingError(CltraceError):
    def __init__(self, path: object, cause: str) -> None:
        super().__init__(f"{path}: {cause}")


class Recording:
    def __init__(self, path: Path, *, follow_links: bool = True, shown_as: str = "") -> None:
        self.path = path
        self.shown_as = shown_as or str(path)
        self.names = Names()
        self._dictionary_read = 0
        self._host_pid: int | None = None
        self._descriptor = self._open(follow_links)
        try:
            self._read_header()
            self.refresh()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def _open(self, follow_links: bool) -> int:
        try:
            # Looked at first: merely opening a device or a FIFO has effects.
            mode = os.stat(self.path, follow_symlinks=follow_links).st_mode
            if not stat.S_ISREG(mode):
                kind = "a symbolic link" if stat.S_ISLNK(mode) else "not a regular file"
                raise RecordingError(self.shown_as, f"{kind}, so not read as a recording")
            flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow_links else os.O_NOFOLLOW)
            return os.open(self.path, flags)
        except OSError as error:
            raise RecordingError(self.shown_as, os.strerror(error.errno or errno.EIO)) from error

    def _read_header(self) -> None:
        found = os.fstat(self._descriptor)
        self.inode = found.st_ino
        header = self._pread(0, layout.HEADER.size) if stat.S_ISREG(found.st_mode) else b""
        if not header:
            raise RecordingError(self.shown_as, "empty, so not a cltrace recording")
        if not layout.MAGIC.startswith(header[: len(layout.MAGIC)]):
            raise RecordingError(self.shown_as, "not a cltrace recording")
        if len(header) < layout.HEADER.size:
            raise RecordingError(self.shown_as, "truncated inside its header")
        _, version, record_size, token, *places = layout.HEADER.unpack(header)
        if version > layout.VERSION:
            raise RecordingError(
                self.shown_as,
                f"format version {version} is newer than this cltrace reads "
                f"({layout.VERSION}); upgrade cltrace",
            )
        self.id = token.hex()
        self.sections: dict[str, tuple[int, int]] = {
            name: (places[2 * index], places[2 * index + 1])
            for index, name in enumerate(layout.SECTIONS)
        }
        self.slots = self.sections["ring"][1] // layout.RECORD_SIZE
        absurd = any(
            size > _LARGEST[name] or not layout.CELLS_END <= at < 2**37
            for name, (at, size) in self.sections.items()
        )
        if absurd or version < 1 or record_size != layout.RECORD_SIZE or self.slots < 2:
            raise RecordingError(self.shown_as, "its header is damaged (impossible sizes)")
        needed = max(at + size for at, size in self.sections.values())
        if found.st_size < needed:
            raise RecordingError(self.shown_as, f"truncated: {found.st_size} of {needed} bytes")
        described = self.section("identity")
        try:
            self.identity = from_json(described, Identity, "its description of the process")
        except CltraceError as error:
            raise RecordingError(self.shown_as, str(error)) from error

    def _pread(self, at: int, size: int) -> bytes:
        try:
            return os.pread(self._descriptor, size, at)
        except OSError as error:
            raise RecordingError(self.shown_as, os.strerror(error.errno or errno.EIO)) from error

    def read(self, at: int, size: int) -> bytes:
        data = self._pread(at, size)
        if len(data) < size:
            raise RecordingError(self.shown_as, "truncated while it was being read")
        return data

    def section(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        at, room = self.sections[name]
        size = room - start if size is None else min(size, room - start)
        return self.read(at + start, size) if size > 0 else b""

    def refresh(self) -> Cells:
        """Read the header's cells again, and any names that were added."""
        self.cells = Cells(_CELLS.unpack(self.read(0, _CELLS.size)))
        used = self.cells[layout.DICTIONARY_USED]
        if used > self._dictionary_read:
            added = self.section("dictionary", self._dictionary_read, used - self._dictionary_read)
            self._dictionary_read = used
            for line in added.splitlines():
                # A damaged entry costs one name; its calls are still read.
                with suppress(CltraceError):
                    self._learn(parse_json(line, "a name"))
        return self.cells

    def _learn(self, entry: object) -> None:
        if not isinstance(entry, dict):
            return
        kind, number = str(entry.get("kind")), from_plain(entry.get("id"), int, "a name")
        if kind == "device" and 0 < number < layout.MAX_DEVICES:
            self.names.devices[number] = from_plain(entry, Device, "a device")
        elif kind == "site" and 0 < number <= 0xFFFF:
            self.names.sites[number] = from_plain(entry, Site, "a call site")
        elif kind in _NAMED and 0 < number <= 0xFFFF:
            getattr(self.names, _NAMED[kind])[number] = from_plain(entry.get("name"), str, "a name")

    def error_counts(self) -> dict[ErrorKey, int]:
        """Exact, however often the ring has wrapped."""
        table = self.section("counters", 0, self.cells[layout.COUNTERS_USED] * layout.COUNTER.size)
        table = table[: len(table) - len(table) % layout.COUNTER.size]
        return {
            ErrorKey(device, api, bool(expected), code): count
            for device, api, expected, code, count in layout.COUNTER.iter_unpack(table)
        }

    def note_slots(self) -> int:
        slots = self.sections["notes"][1] // layout.NOTE_SIZE
        return min(slots, self.cells[layout.NOTES_WRITTEN])

    def _note_header(self, slot: int) -> tuple[int, int, int]:
        header = self.section("notes", slot * layout.NOTE_SIZE, layout.NOTE_HEADER.size)
        number, size, records = layout.NOTE_HEADER.unpack(header)
        return number, min(size, layout.NOTE_HISTORY_AT), min(records, layout.NOTE_HISTORY_RECORDS)

    def note(self, number: int) -> Note | None:
        """None if the note has been overwritten, or is damaged."""
        for slot in range(self.note_slots()) if number else ():
            found, size, _ = self._note_header(slot)
            if found == number:
                at = slot * layout.NOTE_SIZE + layout.NOTE_HEADER.size
                with suppress(CltraceError):
                    return from_json(self.section("notes", at, size), Note, "a note")
        return None

    def histories(self) -> list[Words]:
        """The records that led to each noted failure."""
        kept = []
        for slot in range(self.note_slots()):
            at = slot * layout.NOTE_SIZE + layout.NOTE_HISTORY_AT
            data = self.section("notes", at, self._note_header(slot)[2] * layout.RECORD_SIZE)
            kept.append(np.frombuffer(data, np.uint64).reshape(-1, RECORD_WORDS))
        return kept

    def is_alive(self) -> bool:
        return writer_is_alive(self._descriptor)

    def host_pid(self, seen_earlier: int | None = None) -> int | None:
        """The writer's pid as the kernel log has it. For a container, known once seen alive."""
        if self.identity.pid_namespace == HOST_PID_NAMESPACE:
            return self.identity.pid
        self._host_pid = self._host_pid or seen_earlier
        if self._host_pid is None and sees_host_pids():
            question = _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, 0, 1, 0)
            with suppress(OSError):
                kind, *_, pid = _FLOCK.unpack(
                    fcntl.fcntl(self._descriptor, fcntl.F_GETLK, question)
                )
                self._host_pid = pid if kind != fcntl.F_UNLCK and pid > 0 else None
        return self._host_pid or self.cells[layout.HOST_PID] or None


def sees_host_pids() -> bool:
    try:
        return os.stat("/proc/self/ns/pid").st_ino == HOST_PID_NAMESPACE
    except OSError:
        return False
