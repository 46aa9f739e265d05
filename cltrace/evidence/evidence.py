"""Opens whatever a command is given: recordings, state folders, bundles, or folders of them."""

import os
import pickle
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from cltrace.capsule.saved import SavedLaunch
from cltrace.detect.detections import Detections
from cltrace.detect.detector import STALL_SECONDS, Detector
from cltrace.detect.usage import Usage
from cltrace.diagnosis.silence import Silence, silence_of
from cltrace.driverlog.saved import read_saved_log
from cltrace.errors import CltraceError
from cltrace.evidence.capsules import capsules_in, copy_capsules, detect_in_capsule, read_saved
from cltrace.evidence.casebook import Casebook
from cltrace.evidence.files import Files, RecordingFile
from cltrace.evidence.host_log import HostLog
from cltrace.recording import layout
from cltrace.recording.calls import Call
from cltrace.recording.reader import Recording, RecordingError
from cltrace.recording.stream import Stream
from cltrace.store import bundle, context
from cltrace.text import listed


class Evidence:
    """Raises CltraceError if nothing at `path` can be read. Of several files, one that cannot
    is passed to `complain`, once, and the rest are read. `run` picks the recordings of one
    `cltrace debug` from a folder. `on_progress` is told each pass's share, from 0 to 1."""

    def __init__(
        self,
        path: Path | Sequence[Path],
        complain: Callable[[str], None],
        *,
        kernel_log: Path | None = None,
        watchdog_seconds: float | None = None,
        stall_seconds: float = STALL_SECONDS,
        run: str | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        self._on_progress = on_progress
        self.paths = [path] if isinstance(path, Path) else list(path)
        self._complain = complain
        self.unreadable: list[str] = []  # what was passed to `complain`
        self._kernel_log = kernel_log
        self._host_log = HostLog.of_this_host() if kernel_log is None else None
        self._watchdog_seconds = watchdog_seconds
        self._stall_seconds = stall_seconds
        self._held = ExitStack()
        self._calls: dict[str, bytes] = {}
        self.incident_by_note: dict[int, str] = {}  # where there is one recording, once it is read
        self._found = found = Files(self._held, self._note_unreadable, run)
        try:
            found.open(self.paths)
        except BaseException:
            self.__exit__()
            raise
        self._files = sorted(found.recordings.values(), key=lambda each: (each.order, each.path))
        self._unknown_drivers = found.unknown_drivers
        self.is_state_folder = found.has_state_folder  # it has only recordings with incidents
        self.blind_spots = found.blind_spots  # by recording

    def __enter__(self) -> "Evidence":
        return self

    def __exit__(self, *_: object) -> None:
        self._found.stores.close()
        self._held.close()

    @property
    def name(self) -> str:
        return listed([path.absolute().name for path in self.paths], most=3)

    def _note_unreadable(self, error: CltraceError) -> None:
        self.unreadable.append(str(error))
        self._complain(str(error))

    def each_recording(self, read: Callable[[Recording], None]) -> None:
        """Oldest first, and one open at a time, since there may be thousands."""
        self._each_of(list(self._files), read)

    def _each_of(self, files: list[RecordingFile], read: Callable[[Recording], None]) -> None:
        def tell(done: int, share: float) -> None:
            self._on_progress((done + share) / len(files))

        for done, file in enumerate(files):
            try:
                with file.opened() as recording:
                    recording.on_progress = partial(tell, done)
                    read(recording)
            except RecordingError as error:  # pruned or cut short since it was first opened
                self._files.remove(file)
                self._note_unreadable(error)
            tell(done, 1)

    @cached_property
    def usage(self) -> Usage:
        usage = Usage(is_partial=self.is_state_folder)
        self.each_recording(usage.add)
        return usage

    @property
    def is_empty(self) -> bool:
        return not self._files and not self._found.stores

    @cached_property
    def casebook(self) -> Casebook:
        casebook = self._without_capsules()
        by_launch = {
            (each.launch.recording, each.launch.call): each
            for each in (*self._found.launches, *self._capsules.values())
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
        for folder, shown_as in self._found.capsule_folders.items() if self._found.debugged else ():
            for path in capsules_in(folder):
                saved = read_saved(path, os.path.join(shown_as, path.name), self._note_unreadable)
                if saved and saved.launch.recording in self._found.debugged:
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
        stores = self._found.stores
        unstored = [each for each in self._files if not each.is_stored]
        self._each_of(unstored, lambda recording: self._detect(recording, casebook))
        uncounted = {
            key for key, facts in casebook.facts.items() if facts.recording not in stores.counted
        }
        stored = stores.read_into(
            casebook, self._note_unreadable if self._found.is_several else None
        )
        self._add_host_log(casebook)
        casebook.add_events(stored.events.values())  # after it, as the exporter's times are exact
        sized = set()
        for each in stored.uncounted:
            casebook.add_refusals(each.refusals)
            uncounted.update(each.incidents)
            sized.update(each.sized)
        for judgement in casebook.judge(only=uncounted) if uncounted or not stores else ():
            casebook.count_failures(judgement, judgement.incident.id not in sized)
        return casebook

    def _detect(self, recording: Recording, casebook: Casebook) -> None:
        detector = Detector(recording, self._stall_seconds)
        alive = recording.is_alive()

        def take() -> Detections:
            found = detector.take_detections()
            if recording.id in self._found.stores.counted:
                found = replace(found, sizes=[], refusals={})
            self._absorb(found, casebook)
            return found

        for batch in Stream(recording).to_the_present():
            detector.feed(batch)
            take()
        if alive:
            detector.look(time.monotonic_ns())
            detector.finish()
        else:
            detector.finish_ended()
        found = take()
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
        self.incident_by_note |= found.incident_by_note
        # Packed: there may be thousands of incidents, and most commands never ask for these.
        for incident_id, calls in found.calls.items():
            self._calls[incident_id] = zlib.compress(pickle.dumps(calls), 1)

    def calls_before(self, incident_id: str) -> list[Call]:
        """The calls that led to an incident, as they stood when it happened."""
        if incident_id not in self._calls:
            return self._found.stores.calls(incident_id)
        calls: list[Call] = pickle.loads(zlib.decompress(self._calls[incident_id]))
        return calls

    def write_bundle(self, target: Path, with_capsules: bool = False) -> None:
        casebook = self._without_capsules()
        with bundle.writing(target) as (store, folder):
            for incident in casebook.incidents():
                facts = casebook.facts[incident.id]
                store.put_incident(facts, incident, self.calls_before(incident.id))
            store.put_hazards(casebook.hazards.values(), casebook.is_notable)
            store.put_events(casebook.events.values())
            store.put_sizes(casebook.table.buckets)
            store.put_blind_spots(self.blind_spots)
            context.put_launches(store, [*self._found.launches, *self._capsules.values()])
            not_understood = context.NotUnderstood(self.unreadable, self._unknown_drivers)
            context.put_not_understood(store, not_understood)
            context.put_origin(
                store, context.Origin() if self._found.is_several else self._found.stores.origin
            )
            settings = {
                "watchdog_seconds": casebook.watchdog_seconds,
                "log_given": casebook.log_given,
            }
            store.put_progress("settings", settings)
            self.each_recording(partial(bundle.add_recording, folder))
            if with_capsules:
                copy_capsules(self._capsules, folder / bundle.CAPSULES)
