"""A bundle: a zip of a store and the recordings that go with it, for a ticket."""

import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cltrace._version import __version__
from cltrace.errors import CltraceError
from cltrace.plain import parse_json
from cltrace.recording import layout
from cltrace.recording.reader import Recording, RecordingError
from cltrace.recording.snapshot import write_snapshot
from cltrace.store.store import COPIES_FOLDER, FILE_NAME, Store

VERSION = 1
MAGIC = b"PK\x03\x04"
_MANIFEST = "cltrace-bundle.json"
CAPSULES = "capsules"
_MEMBER = re.compile(
    rf"{re.escape(FILE_NAME)}|{COPIES_FOLDER}/[\w-]{{1,80}}\.cltrace"
    rf"|{CAPSULES}/[\w-]{{1,220}}\.capsule",
    re.ASCII,
)
# Records pack about 20 to 1. `pack` keeps within this, so only a foreign file is refused.
_MAX_RATIO = 200
_ALWAYS_ALLOWED = 64 * 2**20
_MAX_MEMBERS = 20_000


@contextmanager
def writing(target: Path) -> Iterator[tuple[Store, Path]]:
    """Gives a store to fill and its folder, which become the bundle once the block has ended."""
    with tempfile.TemporaryDirectory(prefix="cltrace-") as name:
        folder = Path(name)
        (folder / COPIES_FOLDER).mkdir()
        with (
            Store(folder / FILE_NAME, writable=True, is_scratch=True) as store,
            store.transaction(durable=False),
        ):
            yield store, folder
        pack(folder, target)


def add_recording(folder: Path, recording: Recording) -> None:
    copy = folder / COPIES_FOLDER / f"{recording.id}{layout.SUFFIX}"
    try:
        with copy.open("wb") as file:
            write_snapshot(recording, file)
    except RecordingError:
        copy.unlink()
        raise


def pack(folder: Path, target: Path) -> None:
    """`folder` is laid out like a state folder."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    if len(files) > _MAX_MEMBERS:
        raise CltraceError(
            f"a bundle holds at most {_MAX_MEMBERS - 1:,} recordings; export fewer at a time"
        )
    unpacked = sum(path.stat().st_size for path in files)
    manifest = json.dumps({"version": VERSION, "cltrace": __version__})
    # Not straight to the target: that may be a pipe, which cannot be measured or written twice.
    with tempfile.TemporaryFile() as packed:
        for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
            packed.seek(0)
            packed.truncate()
            with zipfile.ZipFile(packed, "w", method, strict_timestamps=False) as bundle:
                bundle.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
                for path in files:
                    bundle.write(path, path.relative_to(folder).as_posix())
            if unpacked <= _allowed(packed.tell()):
                break
        packed.seek(0)
        with target.open("wb") as file:
            shutil.copyfileobj(packed, file)


def _allowed(packed_bytes: int) -> int:
    return _ALWAYS_ALLOWED + _MAX_RATIO * packed_bytes


def is_bundle(path: Path) -> bool:
    """By its first bytes, so that a damaged one is one too."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def unpack(path: Path, folder: Path, only: str | None = None) -> dict[str, int]:
    """All members, or `only` that one. Returns the size of each recording, unpacked or not.
    Only members with the names that `pack` gives are read."""
    try:
        with zipfile.ZipFile(path) as bundle:
            _check_manifest(path, bundle)
            members = [info for info in bundle.infolist() if _MEMBER.fullmatch(info.filename)]
            size = sum(info.file_size for info in members)
            if size > _allowed(path.stat().st_size) or len(members) > _MAX_MEMBERS:
                raise CltraceError(
                    f"{path}: would unpack to {size:,} bytes in {len(members):,} files, "
                    "far more than a bundle of its size holds"
                )
            if FILE_NAME not in bundle.namelist():
                raise CltraceError(f"{path}: a damaged bundle (it has no {FILE_NAME})")
            for name in (COPIES_FOLDER, CAPSULES):
                (folder / name).mkdir(parents=True, exist_ok=True)
            for info in (each for each in members if only in (None, each.filename)):
                _check_method(path, info)
                # zipfile stops at the declared size, so the sum above holds.
                with bundle.open(info) as source, (folder / info.filename).open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise CltraceError(f"{path}: a truncated or damaged bundle ({error})") from error
    except OSError as error:
        raise CltraceError(f"{path}: cannot unpack it ({error.strerror or error})") from error
    return {x.filename: x.file_size for x in members if x.filename.endswith(layout.SUFFIX)}


def _check_method(path: Path, info: zipfile.ZipInfo) -> None:
    """For any other method, zipfile does not limit how much one read unpacks."""
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise CltraceError(f"{path}: {info.filename} is packed in an unknown way")


def _check_manifest(path: Path, bundle: zipfile.ZipFile) -> None:
    if _MANIFEST not in bundle.namelist():
        raise CltraceError(f"{path}: a zip file, but not a cltrace bundle")
    _check_method(path, bundle.getinfo(_MANIFEST))
    with bundle.open(_MANIFEST) as file:
        manifest = parse_json(file.read(65536), f"{path}: its manifest")
    version = manifest.get("version") if isinstance(manifest, dict) else None
    if not isinstance(version, int):
        raise CltraceError(f"{path}: its manifest names no version")
    if version > VERSION:
        raise CltraceError(
            f"{path}: bundle version {version} is newer than this cltrace reads ({VERSION}); "
            "upgrade cltrace"
        )
