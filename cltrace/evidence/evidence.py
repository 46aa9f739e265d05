"""Opens whatever a command is given: a recording, a folder of them, a state folder or a bundle."""

import os
import pickle
import tempfile
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

from cltrace.capsule import model
from cltrace.capsule.file import MAGIC as CAPSULE_MAGIC
from cltrace.capsule.saved import SavedLaunch
from cltrace.detect.detections import Detections
from cltrace.detect.detector import STALL_SECONDS, Detector
from cltrace.detect.usage import Usage
from cltrace.diagnosis.silence import Silence, silence_of
from cltrace.driverlog.saved import read_saved_log
from cltrace.errors import CltraceError
from cltrace.evidence.capsules import capsules_in, copy_capsules, detect_in_capsule, read_saved
from cltrace.evidence.casebook import Casebook
from cltrace.evidence.host_log import HostLog
from cltrace.recording import layout
from cltrace.recording.blind_spots import BlindSpots
from cltrace.recording.calls import Call
from cltrace.recording.reader import Recording, RecordingError
from cltrace.recording.snapshot import write_snapshot
from cltrace.recording.stream import Stream
from cltrace.store import bundle, context
from cltrace.store.selection import Selection
from cltrace.store.store import COPIES_FOLDER, FILE_NAME, Store

_SQLITE_MAGIC = b"SQLi"


class Evidence:
    """Raises CltraceError if nothing at `path` can be read. Of several files, one that cannot
    is passed to `complain`, once, and the rest are read. `run` picks the recordings of one
    `cltrace debug` from a folder. `on_progress` is told each pass's share, from 0 to 1."""

    def __init__(
        self,
        path: Path,
        complain: Callable[[str], None],
        *,
        kernel_log: Path | None = None,
        watchdog_seconds: float | None = None,
        stall_seconds: float = STALL_SECONDS,
        run: str | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        self._on_progress = on_progress
        self.path = path
        self._run = run
        self._complain = complain
        self.unreadable: list[str] = []  # what was passed to `complain`
        self._kernel_log = kernel_log
        self._host_log = HostLog.of_this_host() if kernel_log is None else None
        self._watchdog_seconds = watchdog_seconds
        self._stall_seconds = stall_seconds
        self._held = ExitStack()
        self._store: Store | None = None
        self.is_state_folder = False  # which keeps only the recordings that had incidents
        self._files: list[tuple[Path, str]] = []  # with the name to show for each
        self._capsule_folders: dict[Path, str] = {}  # likewise
        self._unknown_drivers: list[str] = []
        self._stored_launches: list[SavedLaunch] = []  # a bundle has them in place of capsules
        self._debugged: set[str] = set()
        self._calls: dict[str, bytes] = {}
        self.blind_spots: dict[str, BlindSpots] = {}  # by recording
        try:
            self._open()
        except BaseException:
            self._held.close()
            raise

    def __enter__(self) -> "Evidence":
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def _open(self) -> None:
        path = self.path
        try:
            magic = b""
            if path.is_file():
                with path.open("rb") as file:
                    magic = file.read(4)
            if magic == bundle.MAGIC:
                folder = Path(
                    self._held.enter_context(tempfile.TemporaryDirectory(prefix="cltrace-"))
                )
                bundle.unpack(path, folder)
                self._capsule_folders[folder / bundle.CAPSULES] = f"{path}/{bundle.CAPSULES}"
                self._open_state(folder / FILE_NAME, str(path))
                self._capsule_folders = dict(list(self._capsule_folders.items())[:1])
            elif magic == CAPSULE_MAGIC[:4]:
                raise CltraceError(f"{path}: a capsule, which `cltrace replay` runs")
            elif magic == _SQLITE_MAGIC:
                self.is_state_folder = True
                self._open_state(path, str(path.parent))
            elif path.is_dir() and (path / FILE_NAME).exists():
                self.is_state_folder = True
                self._open_state(path / FILE_NAME, str(path))
            elif path.is_dir():
                self._capsule_folders[path] = str(path)
                if self._open_folder(path, str(path)) and not self._files:
                    raise CltraceError(f"{path}: holds no recording that can be read")
            else:
                self._capsule_folders[path.parent] = str(path.parent)
                with Recording(path) as recording:
                    self._take_note_of(recording)
                self._files = [(path, str(path))]
        except OSError as error:
            raise CltraceError(f"{error.filename or path}: {error.strerror}") from error

    def _open_state(self, store: Path, shown_as: str) -> None:
        try:
            self._store = self._held.enter_context(Store(store))
            self.blind_spots = self._store.blind_spots()
            self._stored_launches = context.launches(self._store)
            not_understood = context.not_understood(self._store)
            self._unknown_drivers = not_understood.drivers
            for cause in not_understood.files:
                self._note_unreadable(CltraceError(cause))
        except CltraceError as error:
            raise CltraceError(str(error).replace(str(store.parent), shown_as, 1)) from error
        if (store.parent / COPIES_FOLDER).is_dir():
            self._open_folder(store.parent / COPIES_FOLDER, f"{shown_as}/{COPIES_FOLDER}")

    def _open_folder(self, folder: Path, shown_as: str) -> int:
        """Returns how many files could not be read."""
        found = {}
        refused = 0
        for name in sorted(os.listdir(folder)):
            if name.endswith((".part", model.SUFFIX)) or (folder / name).is_dir():
                continue
            if self._run and not name.endswith(layout.SUFFIX):
                continue
            try:
                with Recording(folder / name, shown_as=f"{shown_as}/{name}") as recording:
                    if self._run not in (None, recording.identity.run):
                        continue
                    # The same recording under two names is one.
                    found[recording.id] = (recording.identity.started_wall_ns, name)
                    self._take_note_of(recording)
            except CltraceError as error:
                self._note_unreadable(error)
                refused += 1
        self._files = [(folder / name, f"{shown_as}/{name}") for _, name in sorted(found.values())]
        return refused

    def _note_unreadable(self, error: CltraceError) -> None:
        self.unreadable.append(str(error))
        self._complain(str(error))

    def _take_note_of(self, recording: Recording) -> None:
        if folder := recording.identity.capsules:
            self._debugged.add(recording.id)
            if all(each.absolute() != Path(folder) for each in self._capsule_folders):
                self._capsule_folders[Path(folder)] = folder
        if found := BlindSpots.of(recording):
            self.blind_spots.setdefault(recording.id, found)

    def each_recording(self, read: Callable[[Recording], None]) -> None:
        """Oldest first, and one open at a time, since there may be thousands."""
        files = list(self._files)

        def tell(done: int, share: float) -> None:
            self._on_progress((done + share) / len(files))

        for done, (path, shown_as) in enumerate(files):
            try:
                with Recording(path, shown_as=shown_as) as recording:
                    recording.on_progress = partial(tell, done)
                    read(recording)
            except RecordingError as error:  # pruned or cut short since it was first opened
                self._files.remove((path, shown_as))
                self._note_unreadable(error)
            tell(done, 1)

    @cached_property
    def usage(self) -> Usage:
        usage = Usage(is_partial=self.is_state_folder)
        self.each_recording(usage.add)
        return usage

    @property
    def is_empty(self) -> bool:
        return not self._files and self._store is None

    @cached_property
    def casebook(self) -> Casebook:
        casebook = self._without_capsules()
        by_launch = {
            (each.launch.recording, each.launch.call): each
            for each in (*self._stored_launches, *self._capsules.values())
        }
        casebook.saved = list(by_launch.values())

        def add(recording: Recording) -> None:
            for saved in casebook.saved:
                if saved.launch.recording == recording.id:
                    found = detect_in_capsule(recording, saved, casebook.facts.values())
                    self._absorb(found, casebook)

        if casebook.saved:
            self.each_recording(add)
        return casebook

    @property
    def silence(self) -> Silence:
        incidents = self.casebook.facts  # reading them is what finds most of the rest
        return silence_of(
            self.blind_spots.values(),
            incidents=incidents,
            unreadable_files=len(self.unreadable),
            unknown_drivers=self._unknown_drivers,
            is_empty=self.is_empty,
        )

    @cached_property
    def _capsules(self) -> dict[Path, SavedLaunch]:
        found: dict[tuple[str, int], tuple[Path, SavedLaunch]] = {}
        for folder, shown_as in self._capsule_folders.items() if self._debugged else ():
            for path in capsules_in(folder):
                saved = read_saved(path, os.path.join(shown_as, path.name), self._note_unreadable)
                if saved and saved.launch.recording in self._debugged:
                    found.setdefault((saved.launch.recording, saved.launch.call), (path, saved))
        return dict(found.values())

    def _without_capsules(self) -> Casebook:
        casebook = Casebook(self._watchdog_seconds)
        if self._kernel_log is not None:
            log = read_saved_log(self._kernel_log)
            casebook.add_events(log.gpu_events + log.process_events)
            casebook.log_given = True
            self._unknown_drivers = sorted({*self._unknown_drivers, *log.unmatched.drivers})
            for driver in log.unmatched.drivers:
                self._complain(f"{self._kernel_log}: the GPU driver {driver}'s lines are not known")
        if self._store is None:
            self.each_recording(lambda recording: self._detect(recording, casebook))
            self._add_host_log(casebook)
            for judgement in casebook.judge():
                casebook.count_failures(judgement, is_first_time=True)
            return casebook
        settings = self._store.progress("settings")
        stored_limit = settings.get("watchdog_seconds")
        if isinstance(stored_limit, int | float) and stored_limit > 0:
            casebook.watchdog_seconds = self._watchdog_seconds or stored_limit
        casebook.log_given |= bool(settings.get("log_given"))
        casebook.add_facts(self._store.facts())
        casebook.add_hazards(self._store.hazards(Selection(limit=-1)))
        self._add_host_log(casebook)
        casebook.add_events(self._store.events())  # after it, since the exporter's times are exact
        casebook.table.add(self._store.sizes())
        if (uncounted := self._store.uncounted()).incidents:
            casebook.add_refusals(uncounted.refusals)
            for judgement in casebook.judge(only=uncounted.incidents):
                casebook.count_failures(judgement, judgement.incident.id not in uncounted.sized)
        return casebook

    def _detect(self, recording: Recording, casebook: Casebook) -> None:
        detector = Detector(recording, self._stall_seconds)
        alive = recording.is_alive()
        for batch in Stream(recording).to_the_present():
            detector.feed(batch)
            self._absorb(detector.take_detections(), casebook)
        if alive:
            detector.look(time.monotonic_ns())
            detector.finish()
        else:
            detector.finish_ended()
        found = detector.take_detections()
        self._absorb(found, casebook)
        if log := self._host_log:
            last_ns = time.monotonic_ns() if alive else recording.cells[layout.HEARTBEAT]
            casebook.add_events(log.gpu_events_during(recording.identity, last_ns))
            casebook.add_events(log.events_about(found.unexplained) if found.unexplained else ())
        if spots := detector.blind_spots():
            self.blind_spots[recording.id] = spots
        if found.unexplained:
            self._absorb(casebook.explained_endings(only_newest=True), casebook)

    def _add_host_log(self, casebook: Casebook) -> None:
        if log := self._host_log:
            found = Detections()
            for facts in casebook.facts.values():
                if not facts.host.kernel_log_seen:
                    casebook.add_events(log.events_about(facts))
                    found.report(log.with_coverage(facts))
            casebook.absorb(found)
            casebook.log_given |= log.was_read

    def _absorb(self, found: Detections, casebook: Casebook) -> None:
        casebook.absorb(found)
        # Packed: there may be thousands of incidents, and most commands never ask for these.
        for incident_id, calls in found.calls.items():
            self._calls[incident_id] = zlib.compress(pickle.dumps(calls), 1)

    def calls_before(self, incident_id: str) -> list[Call]:
        """The calls that led to an incident, as they stood when it happened."""
        if self._store is not None and incident_id not in self._calls:
            return self._store.calls(incident_id)
        calls: list[Call] = pickle.loads(zlib.decompress(self._calls[incident_id]))
        return calls

    def write_bundle(self, target: Path, with_capsules: bool = False) -> None:
        casebook = self._without_capsules()
        with tempfile.TemporaryDirectory(prefix="cltrace-") as name:
            folder = Path(name)
            with (
                Store(folder / FILE_NAME, writable=True) as store,
                store.transaction(durable=False),
            ):
                for incident in casebook.incidents():
                    facts = casebook.facts[incident.id]
                    store.put_incident(facts, incident, self.calls_before(incident.id))
                store.put_hazards(casebook.hazards.values(), casebook.is_notable)
                store.put_events(casebook.events.values())
                store.put_sizes(casebook.table.buckets)
                store.put_blind_spots(self.blind_spots)
                context.put_launches(store, [*self._stored_launches, *self._capsules.values()])
                not_understood = context.NotUnderstood(self.unreadable, self._unknown_drivers)
                context.put_not_understood(store, not_understood)
                store.put_progress(
                    "settings",
                    {
                        "watchdog_seconds": casebook.watchdog_seconds,
                        "log_given": casebook.log_given,
                    },
                )
            (folder / COPIES_FOLDER).mkdir()

            def copy(recording: Recording) -> None:
                with (folder / COPIES_FOLDER / f"{recording.id}{layout.SUFFIX}").open("wb") as file:
                    write_snapshot(recording, file)

            self.each_recording(copy)
            if with_capsules:
                copy_capsules(self._capsules, folder / bundle.CAPSULES)
            bundle.pack(folder, target)
