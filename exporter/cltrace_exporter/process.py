"""One recording that the exporter follows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from cltrace.detect.detector import Counted, Detector
from cltrace.detect.facts import Facts
from cltrace.recording import layout
from cltrace.recording.assembler import Batch
from cltrace.recording.codes import OUT_OF_RESOURCES, code_name
from cltrace.recording.hazard_entries import HazardTally
from cltrace.recording.model import UNNAMED, Identity
from cltrace.recording.reader import Recording
from cltrace.recording.stream import Stream
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.jobs import JobCounted, count_jobs
from cltrace_exporter.metrics.series import SeriesSet

NoteErrors = Callable[[Identity, str, int], None]  # the process, the device and how many
_BATCHES_PER_ROUND = 4
_IDLE_LOOK_NS = 1_000_000_000
_JOBS_SPACING_NS = 1_000_000_000  # their tables are read whole


@dataclass
class Progress:
    """How far a recording has been counted. Stored together with the counts."""

    name: str
    next_seq: int = 1
    errors: dict[str, int] = field(default_factory=dict)
    hazards: dict[str, int] = field(default_factory=dict)  # cases, by hazard
    jobs: dict[str, JobCounted] = field(default_factory=dict)  # by name
    counted: Counted = field(default_factory=Counted)
    host_pid: int | None = None
    done: bool = False
    copy_due: bool = False


class FollowedProcess:
    def __init__(
        self,
        recording: Recording,
        progress: Progress,
        stall_seconds: float,
        stored: Iterable[Facts],
    ) -> None:
        self.recording = recording
        self.progress = progress
        self.detector = Detector(recording, stall_seconds, progress.counted)
        self.alive = recording.is_alive()
        self.has_more = True  # records may be waiting
        self._stream = Stream(recording)
        self._is_busy = False
        self._next_look = 0
        self._read_at = 0
        self._devices_known = 0
        self._jobs_counted_at = -_JOBS_SPACING_NS
        self._jobs_are_behind = False
        self._tallies: dict[int, HazardTally] = {}  # at the last idle look
        progress.host_pid = self.host_pid = recording.host_pid(progress.host_pid)
        self.detector.resume(stored)
        # What an earlier run had counted is read again only to learn what is unfinished.
        while (batch := self._stream.read(until=progress.next_seq)) is not None:
            self.detector.replay(batch)
        self._stream.cursor.next_seq = progress.next_seq

    def is_due(self, now_ns: int, spacing_ns: int | None) -> bool:
        """Cheap, for the many processes that are idle. A batch has a fixed cost, so a trickle of
        healthy records is read only every `spacing_ns`; with None, not now."""
        cursor = self._stream.cursor
        if self.has_more:
            return True
        if self._is_busy or cursor.has_news():
            is_turn = spacing_ns is not None and now_ns >= self._read_at + spacing_ns
            is_filling = cursor.has_news(ahead=self.recording.slots // 16)
            return is_turn or is_filling or self._has_new_errors()
        if now_ns < self._next_look:
            return False
        self._next_look = now_ns + _IDLE_LOOK_NS
        return self._jobs_are_behind or not self.recording.is_alive() or self._has_new_hazards()

    def _has_new_hazards(self) -> bool:
        """What piles up is noted by the recorder's own thread, with no record."""
        self.recording.refresh()
        before = self._tallies
        self._tallies = self.recording.hazard_tallies()
        return self._tallies != before

    def _has_new_errors(self) -> bool:
        self.recording.refresh()
        return sum(self.recording.error_counts().values()) > sum(self.progress.errors.values())

    def read(self, now_ns: int) -> Iterator[Batch]:
        """A bounded share of what is new, so that one busy process cannot starve the rest."""
        # Asked first: once the writer is gone, the end of the ring is the end.
        self.alive = self.alive and self.recording.is_alive()
        self.has_more = True
        self._read_at = now_ns
        try:
            yield from self._batches()
            self.detector.catch_up(self.progress.next_seq)
        finally:  # also after damage, the position and what was counted must agree
            self.progress.counted = self.detector.counted
        if self.alive and not self.has_more:
            self.detector.look(now_ns)
        self._is_busy = self.detector.has_open_questions

    def _batches(self) -> Iterator[Batch]:
        for _ in range(_BATCHES_PER_ROUND):
            self.recording.refresh()
            batch = self._stream.read() if self._stream.cursor.has_news() else None
            if batch is None:
                self.has_more = False
                break
            self.progress.next_seq = self._stream.cursor.next_seq
            self.detector.feed(batch)
            yield batch

    @property
    def has_ended(self) -> bool:
        return not self.alive and not self.has_more

    def finish(self) -> None:
        # One that has moved goes on in a new file of the same name.
        if self.recording.cells[layout.STATE] != layout.MOVED:
            self.detector.finish_ended()
            self.progress.done = True
            self.progress.errors = {}
            self.progress.jobs = {}
            self.progress.counted = Counted()

    def count_header(self, series: SeriesSet, note_out_of_resources: NoteErrors) -> bool:
        """Count what the header holds exactly. Returns whether there were new errors."""
        recording = self.recording
        progress = self.progress
        app = recording.identity.app
        names = recording.names
        has_new_errors = False
        for key, count in recording.error_counts().items():
            stored_as = ",".join(str(int(part)) for part in key)
            if (added := count - progress.errors.get(stored_as, 0)) > 0:
                progress.errors[stored_as] = count
                if key.api not in names.routines:
                    recording.refresh()
                code = code_name(key.code) if key.code else UNNAMED
                labels = (app, names.device(key.device).label, names.api(key.api), code)
                series.add(metric.EXPECTED_ERRORS if key.expected else metric.ERRORS, labels, added)
                if key.code == OUT_OF_RESOURCES and not key.expected:
                    note_out_of_resources(recording.identity, labels[1], added)
                has_new_errors = True
        if len(names.devices) != self._devices_known or self.has_ended:
            self.count_devices(series)
        return has_new_errors

    def count_jobs(self, series: SeriesSet, now_ns: int) -> bool:
        """Returns whether it read their tables."""
        if not self.recording.cells[layout.JOBS_USED]:
            return False
        is_due = self.has_ended or now_ns >= self._jobs_counted_at + _JOBS_SPACING_NS
        self._jobs_are_behind = not is_due
        if is_due:
            self._jobs_counted_at = now_ns
            count_jobs(series, self.recording, self.progress.jobs)
        return is_due

    def count_devices(self, series: SeriesSet) -> None:
        recording = self.recording
        app = self.recording.identity.app
        self._devices_known = len(recording.names.devices)
        series.add(metric.RECORDS_LOST, (app,), 0)
        for number, device in recording.names.devices.items():
            info = series.labels(
                metric.DEVICE_INFO,
                (
                    *(device.label, device.name, device.vendor),
                    *(device.platform, device.driver_version, device.opencl_version),
                ),
            )
            # After a driver's upgrade, the device has one description, not two.
            for known in list(series.values[metric.DEVICE_INFO]):
                if known != info and (known[0], known[3]) == (info[0], info[3]):
                    series.remove(metric.DEVICE_INFO, known)
            series.set(metric.DEVICE_INFO, info, 1)
            series.set(metric.DEVICE_MEMORY, (device.label,), device.global_mem_bytes or 0)
            series.set(metric.MEMORY_PEAK, (app, device.label), recording.cells.memory(number).peak)
