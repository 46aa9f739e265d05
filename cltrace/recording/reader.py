"""Opens a recording. The file is untrusted and may be changing, so it is only ever `pread`."""

import errno
import fcntl
import os
import stat
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from cltrace.errors import CltraceError
from cltrace.plain import from_plain, parse_json
from cltrace.recording import layout
from cltrace.recording.folder import writer_is_alive
from cltrace.recording.format import Format
from cltrace.recording.hazard_entries import HazardEntry, HazardTally
from cltrace.recording.jobs import COST, JOB
from cltrace.recording.model import (
    HOST_PID_NAMESPACE,
    Cells,
    Device,
    ErrorKey,
    Gap,
    Holding,
    Identity,
    Library,
    LineMemory,
    Names,
    Note,
    Site,
)
from cltrace.recording.owner import owner_of
from cltrace.recording.records import TOTAL, TOTAL_WORDS, Table, Words, view
from cltrace.recording.version1 import Version1

_FORMATS = {each.version: each for each in (Format(), Version1())}
_LARGEST = {
    "identity": 2**16,
    "counters": 2**16,
    "dictionary": 2**24,
    "notes": 256 * layout.NOTE_SIZE,
    "ring": 2**36,
    "totals": 2**16 * layout.TOTAL_SIZE,
    "holdings": 2**24,
    "hazards": 2**16,
    "gaps": 2**20,
    "jobs": 256 * JOB.itemsize,
    "costs": 2**16 * COST.itemsize,
}
# The cell that counts each table's entries, and their size.
_TABLES = {
    "counters": (layout.COUNTERS_USED, layout.COUNTER.size),
    "totals": (layout.TOTALS_USED, layout.TOTAL_SIZE),
    "holdings": (layout.HOLDINGS_USED, layout.HOLDING.size),
    "hazards": (layout.HAZARDS_USED, layout.HAZARD_TALLY.size),
    "gaps": (layout.GAPS_USED, layout.GAP.size),
    "jobs": (layout.JOBS_USED, JOB.itemsize),
    "costs": (layout.COSTS_USED, COST.itemsize),
}
_CELLS = struct.Struct(f"<{layout.CELLS_END // 8}Q")
_FLOCK = struct.Struct("hhqqi4x")
_NAMED = {"kernel": "kernels", "job": "jobs", "api": "routines"}


class RecordingError(CltraceError):
    def __init__(self, path: object, cause: str) -> None:
        super().__init__(f"{path}: {cause}")


def _identity(described: str, file_uid: int) -> Identity:
    what = "its description of the process"
    plain = parse_json(described, what)
    identity = from_plain(plain, Identity, what)
    clues = from_plain(plain.get("owner_clues", {}), dict[str, str], what)
    has_own_pids = identity.pid_namespace not in (None, 0, HOST_PID_NAMESPACE)
    owner = owner_of(clues, identity.host, has_own_pids)
    node = clues.get("NODE_NAME", "").strip() if owner.pod else None  # CI servers set it too
    return replace(identity, owner=owner, file_uid=file_uid, node=node or None)


class Recording:
    def __init__(self, path: Path, *, follow_links: bool = True, shown_as: str = "") -> None:
        self.path = path
        self.shown_as = shown_as or str(path)
        self.names = Names()
        self.on_progress: Callable[[float], None] = lambda _: None  # of a read through the ring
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
        header = self._pread(0, layout.PAGE) if stat.S_ISREG(found.st_mode) else b""
        if not header:
            raise RecordingError(self.shown_as, "empty, so not a cltrace recording")
        if not layout.MAGIC.startswith(header[: len(layout.MAGIC)]):
            raise RecordingError(self.shown_as, "not a cltrace recording")
        if len(header) < layout.PAGE:
            raise RecordingError(self.shown_as, "truncated inside its header")
        _, version, record_size, token = layout.PREAMBLE.unpack_from(header)
        if version > layout.VERSION:
            raise RecordingError(
                self.shown_as,
                f"format version {version} is newer than this cltrace reads "
                f"({layout.VERSION}); upgrade cltrace",
            )
        self.id = token.hex()
        self.format = form = _FORMATS.get(version, Format())
        self.sections: dict[str, tuple[int, int]] = {
            name: layout.PLACE.unpack_from(header, form.sections_at + index * layout.PLACE.size)
            for index, name in enumerate(form.sections)
        }
        for name in layout.LATER_SECTIONS:
            if self.sections.get(name) == (0, 0):
                del self.sections[name]
        self.slots = self.sections["ring"][1] // form.record_size
        absurd = any(
            size > _LARGEST[name] or not layout.CELLS_END <= at < 2**37
            for name, (at, size) in self.sections.items()
        )
        if absurd or (version, record_size) != (form.version, form.record_size) or self.slots < 2:
            raise RecordingError(self.shown_as, "its header is damaged (impossible sizes)")
        needed = max(at + size for at, size in self.sections.values())
        if found.st_size < needed:
            raise RecordingError(self.shown_as, f"truncated: {found.st_size} of {needed} bytes")
        described = _text(self.section("identity"))
        try:
            self.identity = _identity(described, found.st_uid)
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
        at, room = self.sections.get(name, (0, 0))
        size = room - start if size is None else min(size, room - start)
        return self.read(at + start, size) if size > 0 else b""

    def stored_records(self, name: str, start: int, count: int) -> Words:
        """As the file has them; `format.records` makes them what readers take."""
        size = self.format.record_size
        return np.frombuffer(self.section(name, start, count * size), np.uint64).reshape(
            -1, size // 8
        )

    def refresh(self) -> Cells:
        """Read the header's cells again, and any names that were added."""
        self.cells = self.format.cells(_CELLS.unpack(self.read(0, _CELLS.size)))
        used = self.cells[layout.DICTIONARY_USED]
        if used > self._dictionary_read:
            added = self.section("dictionary", self._dictionary_read, used - self._dictionary_read)
            self._dictionary_read = used
            for line in added.splitlines():
                # A damaged entry costs one name; its calls are still read.
                with suppress(CltraceError):
                    self._learn(parse_json(_text(line), "a name"))
        return self.cells

    def _learn(self, entry: object) -> None:
        if not isinstance(entry, dict):
            return
        kind, number = str(entry.get("kind")), from_plain(entry.get("id"), int, "a name")
        if kind == "device" and 0 < number < layout.MAX_DEVICES:
            self.names.devices[number] = from_plain(entry, Device, "a device")
        elif kind == "site" and 0 < number <= 0xFFFF:
            self.names.sites[number] = from_plain(entry, Site, "a call site")
        elif kind == "library" and entry.get("seen"):
            self.names.libraries.pop(number, None)
        elif kind == "library" and 0 < number <= 0xFFFF:
            self.names.libraries[number] = from_plain(entry, Library, "a library")
        elif kind == "hazard" and 0 < number <= 0xFFFF:
            self.names.hazards[number] = from_plain(entry, HazardEntry, "a hazard")
        elif kind in _NAMED and 0 < number <= 0xFFFF:
            getattr(self.names, _NAMED[kind])[number] = from_plain(entry.get("name"), str, "a name")

    def bytes_in_use(self) -> dict[str, int]:
        """Of each section but the ring, as of the last `refresh`."""
        return {
            "identity": self.sections["identity"][1],
            "dictionary": self.cells[layout.DICTIONARY_USED],
            "notes": self.note_slots() * self.format.note_size,
            **{name: self.cells[used] * size for name, (used, size) in _TABLES.items()},
        }

    def _table(self, name: str) -> bytes:
        used, entry_size = _TABLES[name]
        table = self.section(name, 0, self.cells[used] * entry_size)
        return table[: len(table) - len(table) % entry_size]

    def _read_twice(self, name: str) -> tuple[Words, Words]:
        """A word that is read while it changes can be too large, but not twice."""
        return np.frombuffer(self._table(name), np.uint64), np.frombuffer(
            self._table(name), np.uint64
        )

    def totals(self) -> Table:
        """As of the last `refresh` or later, however often the ring has wrapped."""
        return view(np.minimum(*self._read_twice("totals")).reshape(-1, TOTAL_WORDS), TOTAL)

    def costs(self) -> Table:
        costs: Table = np.minimum(*self._read_twice("costs")).view(COST)
        return costs

    def jobs(self) -> Table:
        """By row. A slow run that was replaced while it was read is left out."""
        earlier, later = self._read_twice("jobs")
        jobs: Table = np.minimum(earlier, later).view(JOB)
        slowest = [each.view(JOB)["slowest"] for each in (earlier, later)]
        for name in ("ns", "ended", "item"):
            jobs["slowest"]["ns"][slowest[0][name] != slowest[1][name]] = 0
        return jobs

    def holdings(self, device: int, *, contexts: bool = False) -> list[Holding]:
        """The live buffers, or contexts, by the line that made them."""
        table = self._table("holdings")
        wanted = layout.HELD.index("contexts" if contexts else "buffers")
        lines: dict[tuple[int, int], Holding] = {}  # each job has an entry of its own for a line
        for owner, kind, site, user_site, _, count, size, *_ in layout.HOLDING.iter_unpack(table):
            if count and (owner, kind) == (device, wanted):
                known = lines.get((site, user_site), Holding(site, 0))
                lines[site, user_site] = Holding(
                    site, known.count + count, known.bytes + size, user_site
                )
        return list(lines.values())

    def memory_by_line(self) -> list[LineMemory]:
        table = self._table("holdings")
        lines = []
        for device, kind, *line, live, pooled, at_peak, peak in layout.HOLDING.iter_unpack(table):
            at_peak = at_peak if peak == self.cells.memory(device).peak else live
            if kind == layout.HELD.index("buffers") and (live or at_peak):
                lines.append(LineMemory._make((device, *line, live, pooled, at_peak)))
        return lines

    def gaps(self) -> list[Gap]:
        table = self._table("gaps")
        return list(map(Gap._make, layout.GAP.iter_unpack(table)))

    def hazard_tallies(self) -> dict[int, HazardTally]:
        table = self._table("hazards")
        return dict(enumerate(map(HazardTally._make, layout.HAZARD_TALLY.iter_unpack(table)), 1))

    def awaited_transfer(self) -> int:
        return self.format.awaited_transfer(self.cells)

    def error_counts(self) -> dict[ErrorKey, int]:
        """Exact, however often the ring has wrapped."""
        table = self._table("counters")
        return {
            ErrorKey(device, api, bool(expected), code): count
            for device, api, expected, code, count in layout.COUNTER.iter_unpack(table)
        }

    def note_slots(self) -> int:
        slots = self.sections["notes"][1] // self.format.note_size
        return min(slots, self.cells[layout.NOTES_WRITTEN])

    def _note_header(self, slot: int) -> tuple[int, int, int]:
        header = self.section("notes", slot * self.format.note_size, layout.NOTE_HEADER.size)
        number, size, records = layout.NOTE_HEADER.unpack(header)
        room = self.format.note_history_at
        return number, min(size, room), min(records, layout.NOTE_HISTORY_RECORDS)

    def note(self, number: int) -> Note | None:
        """None if the note has been overwritten, or is damaged."""
        for slot in range(self.note_slots()) if number else ():
            found, size, _ = self._note_header(slot)
            if found == number:
                at = slot * self.format.note_size + layout.NOTE_HEADER.size
                with suppress(CltraceError):
                    return self._parse_note(self.section("notes", at, size))
        return None

    def _parse_note(self, stored: bytes) -> Note:
        fields = parse_json(_text(stored), "a note")
        note = from_plain(fields, Note, "a note")
        if isinstance(fields, dict) and "stack_sites" in fields:
            numbers = from_plain(fields["stack_sites"], list[int], "a note")
            sites = filter(None, map(self.names.sites.get, numbers))
            note.stack.extend((site.file, site.line, site.function) for site in sites)
            del note.stack[: _running_cell(note.stack)]
        return note

    def histories(self) -> list[Words]:
        """The records that led to each noted failure."""
        kept = []
        for slot in range(self.note_slots()):
            at = slot * self.format.note_size + self.format.note_history_at
            stored = self.stored_records("notes", at, self._note_header(slot)[2])
            kept.append(self.format.records(stored))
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


def _running_cell(stack: list[tuple[str, int, str]]) -> int:
    """Its place, or 0. The frames above a notebook's cell are IPython's."""
    tops = [file.startswith("Cell In[") and name == "<module>" for file, _, name in stack]
    return max((at for at, is_top in enumerate(tops) if is_top), default=0)


def _text(stored: bytes) -> str:
    """The recorder copies names and paths as it finds them, in any encoding."""
    return stored.decode(errors="replace")


def sees_host_pids() -> bool:
    try:
        return os.stat("/proc/self/ns/pid").st_ino == HOST_PID_NAMESPACE
    except OSError:
        return False
