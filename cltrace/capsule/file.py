"""A capsule's file. Reading one runs nothing and writes nowhere."""

import fcntl
import mmap
import os
import stat
import struct
import tempfile
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from cltrace.capsule.checks import check, extents_of
from cltrace.capsule.model import Extent, Launch
from cltrace.errors import CltraceError
from cltrace.instrument.program import lines_of
from cltrace.plain import from_plain, parse_json, to_json
from cltrace.text import format_bytes

MAGIC = b"CLCAPSUL"
VERSION = 1
HEADER = struct.Struct("<8sQQQ")
MAX_MANIFEST_BYTES = 16 * 2**20

_CHUNK = 2**20


class Capsule:
    """An open capsule. It stays whole when its path is replaced or removed."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        try:
            self._file = _open(self.path)
        except OSError as error:
            raise CltraceError(f"{path}: cannot read it ({error.strerror})") from error
        try:
            self.launch = self._read_manifest()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Capsule":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def fileno(self) -> int:
        return self._file.fileno()

    def read(self, extent: Extent) -> bytes:
        try:
            self._file.seek(extent.offset)
            found = self._file.read(extent.size)
        except OSError as error:
            raise CltraceError(f"{self.path}: cannot read it ({error.strerror})") from error
        if len(found) < extent.size:
            raise self._cut_short()
        return found

    def view(self, extent: Extent) -> memoryview:
        """The bytes, mapped and not copied. The mapping lasts as long as the view."""
        if not extent.size:
            return memoryview(b"")
        skip = extent.offset % mmap.ALLOCATIONGRANULARITY
        try:
            mapped = mmap.mmap(
                self.fileno(), skip + extent.size, prot=mmap.PROT_READ, offset=extent.offset - skip
            )
        except ValueError as error:
            raise self._cut_short() from error
        except OSError as error:
            raise CltraceError(f"{self.path}: cannot map it ({error.strerror})") from error
        return memoryview(mapped)[skip:]

    def source_lines(self, file: int) -> list[str]:
        return lines_of(self.read(self.launch.files[file].text))

    def _cut_short(self) -> CltraceError:
        return CltraceError(f"{self.path}: the capsule is cut short; was it copied whole?")

    def _read_manifest(self) -> Launch:
        status = os.fstat(self.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise CltraceError(f"{self.path}: is not a regular file, as a capsule is")
        if not status.st_size:
            raise CltraceError(f"{self.path}: is empty")
        if not MAGIC.startswith(self.read(Extent(0, min(len(MAGIC), status.st_size)))):
            raise CltraceError(f"{self.path}: is not a capsule")
        _, version, offset, size = HEADER.unpack(self.read(Extent(0, HEADER.size)))
        if version > VERSION:
            raise CltraceError(
                f"{self.path}: the capsule has version {version}, and this cltrace reads "
                f"{VERSION}; upgrade cltrace"
            )
        if not (version and size) or offset < HEADER.size:
            raise CltraceError(f"{self.path}: the capsule is damaged, or was never finished")
        if size > MAX_MANIFEST_BYTES:
            raise CltraceError(
                f"{self.path}: the capsule is oversized (its manifest has {format_bytes(size)}, "
                f"and the limit is {format_bytes(MAX_MANIFEST_BYTES)})"
            )
        if offset + size > status.st_size:
            raise self._cut_short()
        what = f"{self.path}: the capsule"
        launch = _parse(self.read(Extent(offset, size)), what)
        check(launch, what)
        for extent in extents_of(launch):
            if extent.offset + extent.size > status.st_size:
                raise self._cut_short()
        return launch


def _open(path: Path) -> BinaryIO:
    # Without O_NONBLOCK, opening a FIFO would wait for a writer.
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def _parse(manifest: bytes, what: str) -> Launch:
    # Names of files and build options are whatever bytes the program gave.
    plain = parse_json(manifest.decode(errors="replace"), what)
    launch = from_plain(plain, Launch, what)
    # It has checked that these are texts, but has also cut them.
    return replace(
        launch,
        options=plain.get("options", "").encode(errors="replace").decode(),
        arguments=[
            replace(argument, value=whole.get("value")) if argument.value else argument
            for argument, whole in zip(launch.arguments, plain["arguments"], strict=True)
        ],
    )


def is_being_written(path: Path | str) -> bool:
    """The recorder holds an exclusive lock on a capsule while its launch is in flight."""
    try:
        with _open(Path(path)) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def write_capsule(capsule: Capsule, launch: Launch, target: Path | str) -> None:
    """Writes `launch`, whose extents are those of `capsule`, with only the bytes that it needs."""
    target = Path(target)
    try:
        descriptor, partial = tempfile.mkstemp(".part", ".cltrace-", target.parent)
        try:
            with open(descriptor, "wb") as file:
                moved = _copy_extents(capsule, extents_of(launch), file)
                write_manifest(file, _with_extents(launch, moved))
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
        finally:
            with suppress(OSError):
                os.unlink(partial)
    except OSError as error:
        raise CltraceError(f"{target}: cannot write it ({error.strerror or error})") from error


def write_manifest(file: BinaryIO, launch: Launch) -> None:
    """Writes it at the file's position, and then the header that points there."""
    offset = file.tell()
    size = file.write(to_json(launch).encode())
    file.seek(0)
    file.write(HEADER.pack(MAGIC, VERSION, offset, size))


def _copy_extents(
    capsule: Capsule, extents: list[Extent], file: BinaryIO
) -> Callable[[Extent], Extent]:
    """Gives the function that says where an extent now is. Bytes that several share stay shared."""
    starts: list[int] = []
    shifts: list[int] = []
    copied = -1
    file.seek(HEADER.size)
    for extent in sorted(extents, key=lambda each: each.offset):
        if extent.offset > copied:
            copied = extent.offset
            starts.append(copied)
            shifts.append(file.tell() - copied)
        while (left := extent.offset + extent.size - copied) > 0:
            chunk = capsule.read(Extent(copied, min(left, _CHUNK)))
            if chunk == bytes(len(chunk)):
                file.seek(len(chunk), os.SEEK_CUR)
            else:
                file.write(chunk)
            copied += len(chunk)
    return lambda old: Extent(old.offset + shifts[bisect_right(starts, old.offset) - 1], old.size)


def _with_extents(launch: Launch, moved: Callable[[Extent], Extent]) -> Launch:
    return replace(
        launch,
        files=[replace(file, text=moved(file.text)) for file in launch.files],
        arguments=[
            replace(each, memory=replace(each.memory, contents=moved(each.memory.contents)))
            if each.memory and each.memory.contents
            else each
            for each in launch.arguments
        ],
    )
