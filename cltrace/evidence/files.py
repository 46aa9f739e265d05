"""Finds the recordings, stores and bundles at the paths that a command is given."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cltrace.capsule import model
from cltrace.capsule.file import MAGIC as CAPSULE_MAGIC
from cltrace.capsule.saved import SavedLaunch
from cltrace.errors import CltraceError
from cltrace.evidence.stores import Stores
from cltrace.recording import layout
from cltrace.recording.blind_spots import BlindSpots
from cltrace.recording.reader import Recording, RecordingError
from cltrace.store import bundle, context
from cltrace.store.store import COPIES_FOLDER, FILE_NAME
from cltrace.text import listed

_SQLITE_MAGIC = b"SQLi"
_BUNDLES_DEPTH = 4  # an uploader may file them by cluster, node and day


@dataclass(frozen=True)
class RecordingFile:
    path: Path
    shown_as: str
    is_stored: bool  # a store beside it has its incidents
    order: int = 0
    size: int = 0  # of two copies, the larger is the later
    packed_in: Path | None = None  # a bundle, from which it is unpacked to `path` while it is read

    @contextmanager
    def opened(self) -> Iterator[Recording]:
        try:
            if self.packed_in:
                self._unpack(self.packed_in)
            with Recording(self.path, shown_as=self.shown_as) as recording:
                yield recording
        finally:
            if self.packed_in:
                self.path.unlink(missing_ok=True)

    def _unpack(self, packed_in: Path) -> None:
        try:
            bundle.unpack(packed_in, self.path.parents[1], f"{COPIES_FOLDER}/{self.path.name}")
        except CltraceError as error:
            raise RecordingError(self.shown_as, f"cannot be unpacked ({error})") from error


class Files:
    """A path that cannot be read raises CltraceError. A file within a folder goes to `skip`."""

    def __init__(
        self, held: ExitStack, skip: Callable[[CltraceError], None], run: str | None
    ) -> None:
        self._held = held
        self._skip = skip
        self._run = run
        self._scratch: Path | None = None
        self._bundles = 0
        self._has_refused = False
        self.is_several = False
        self.has_state_folder = False
        self.stores = Stores()
        self.recordings: dict[str, RecordingFile] = {}  # by id
        self.capsule_folders: dict[Path, str] = {}  # with the name to show for each
        self.debugged: set[str] = set()
        self.launches: list[SavedLaunch] = []  # a bundle has them in place of capsules
        self.blind_spots: dict[str, BlindSpots] = {}  # by recording
        self.unknown_drivers: list[str] = []

    def open(self, paths: Sequence[Path]) -> None:
        distinct = {os.path.realpath(path): path for path in paths}
        self.is_several = len(distinct) > 1
        for path in distinct.values():
            try:
                self._open(path)
            except OSError as error:
                raise CltraceError(f"{error.filename or path}: {error.strerror}") from error
            except CltraceError as error:
                if not (len(distinct) > 1 and path.is_file()):  # as a shell's *.zip gives them
                    raise
                self._refuse(error)
        if self._has_refused and not (self.recordings or self.stores):
            given = listed([str(path) for path in distinct.values()])
            raise CltraceError(f"{given}: holds no recording that can be read")

    def _refuse(self, error: CltraceError) -> None:
        self._has_refused = True
        self._skip(error)

    def _open(self, path: Path) -> None:
        magic = b""
        if path.is_file():
            with path.open("rb") as file:
                magic = file.read(4)
        if magic == bundle.MAGIC:
            self._open_bundle(path)
        elif magic == CAPSULE_MAGIC[:4]:
            raise CltraceError(f"{path}: a capsule, which `cltrace replay` runs")
        elif magic == _SQLITE_MAGIC:
            self._open_state(path, str(path.parent))
        elif path.is_dir() and (path / FILE_NAME).exists():
            self._open_state(path / FILE_NAME, str(path))
        elif path.is_dir():
            self.capsule_folders[path] = str(path)
            self._open_folder(path, str(path), is_stored=False)
        else:
            self.capsule_folders[path.parent] = str(path.parent)
            self._add(RecordingFile(path, str(path), is_stored=False))

    def _open_state(self, store: Path, shown_as: str) -> None:
        self.has_state_folder = True
        self._open_store(store, shown_as)
        if (store.parent / COPIES_FOLDER).is_dir():
            self._open_folder(store.parent / COPIES_FOLDER, f"{shown_as}/{COPIES_FOLDER}", True)

    def _open_store(self, path: Path, shown_as: str) -> bool:
        """Returns whether it is of a run under `cltrace debug`."""
        with self.stores.adding(path, shown_as) as store:
            blind_spots = store.blind_spots()
            launches = context.launches(store)
            not_understood = context.not_understood(store)
        self.blind_spots |= blind_spots
        self.launches += launches
        self.unknown_drivers = sorted({*self.unknown_drivers, *not_understood.drivers})
        for cause in not_understood.files:
            self._skip(CltraceError(cause))
        return bool(launches)

    def _open_bundle(self, path: Path) -> None:
        """Of many, the recordings stay packed until they are needed: they may fill a disk."""
        if self._scratch is None:
            scratch = tempfile.TemporaryDirectory(prefix="cltrace-")
            self._scratch = Path(self._held.enter_context(scratch))
        self._bundles += 1
        folder = self._scratch / str(self._bundles)
        members = bundle.unpack(path, folder, only=FILE_NAME)
        is_debugged = self._open_store(folder / FILE_NAME, str(path))
        if self.is_several and not is_debugged:
            for name, size in members.items():
                file = RecordingFile(folder / name, f"{path}/{name}", True, 0, size, path)
                self._keep(Path(name).stem, file)
            return
        self.stores.close()
        bundle.unpack(path, folder)
        own = self.capsule_folders | {folder / bundle.CAPSULES: f"{path}/{bundle.CAPSULES}"}
        self._open_folder(folder / COPIES_FOLDER, f"{path}/{COPIES_FOLDER}", is_stored=True)
        self.capsule_folders = own  # not those that its recordings name, on another machine

    def _open_folder(self, folder: Path, shown_as: str, is_stored: bool) -> None:
        names = [x for x in sorted(os.listdir(folder)) if not x.endswith((".part", model.SUFFIX))]
        files = [folder / name for name in names if not (folder / name).is_dir()]
        has_recordings = any(name.endswith(layout.SUFFIX) for name in names)
        if self._run:
            files = [path for path in files if path.name.endswith(layout.SUFFIX)]
        elif not (has_recordings or is_stored):
            files += _bundles_below(folder)
        bundles = set() if is_stored else set(filter(_is_bundle, files))
        self.is_several |= bool(bundles) and len(files) > 1
        for path in files:
            try:
                if path in bundles:
                    self._open_bundle(path)
                else:
                    shown = f"{shown_as}/{path.relative_to(folder)}"
                    self._add(RecordingFile(path, shown, is_stored))
            except CltraceError as error:
                self._refuse(error)

    def _add(self, file: RecordingFile) -> None:
        with file.opened() as recording:
            identity = recording.identity
            if self._run not in (None, identity.run):
                return
            size = recording.sections["ring"][1]
            self._keep(recording.id, replace(file, order=identity.started_wall_ns, size=size))
            if folder := identity.capsules:
                self.debugged.add(recording.id)
                if all(each.absolute() != Path(folder) for each in self.capsule_folders):
                    self.capsule_folders[Path(folder)] = folder
            if found := BlindSpots.of(recording):
                self.blind_spots.setdefault(recording.id, found)

    def _keep(self, key: str, file: RecordingFile) -> None:
        """The same recording under two names is one. The original may have more than a copy."""
        if file.is_stored:
            self.stores.counted.add(key)
        known = self.recordings.get(key, file)
        self.recordings[key] = max(file, known, key=lambda each: (not each.is_stored, each.size))


def _is_bundle(path: Path) -> bool:
    try:
        return bundle.is_bundle(path)
    except OSError:  # whoever tries it as a recording says why
        return False


def _bundles_below(folder: Path) -> list[Path]:
    found = []
    for place, folders, names in os.walk(folder):
        depth = len(Path(place).relative_to(folder).parts)
        folders[:] = sorted(x for x in folders if depth < _BUNDLES_DEPTH and not x.startswith("."))
        found += [Path(place, name) for name in sorted(names) if depth and name.endswith(".zip")]
    return found
