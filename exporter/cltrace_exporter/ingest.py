"""Takes one process's new records to all that wants them: counts, spans, incidents and copies."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from cltrace.detect.hazards import hazards_among, noted_in
from cltrace.hazards.base import HazardFacts
from cltrace.recording import layout
from cltrace.recording.reader import RecordingError
from cltrace_exporter.ledger import Ledger
from cltrace_exporter.metrics import tally
from cltrace_exporter.metrics.series import UNKNOWN_CAUSE, SeriesSet
from cltrace_exporter.parts.blind_spots import BlindSpotLog
from cltrace_exporter.parts.copies import Copies
from cltrace_exporter.parts.hazards import Hazards
from cltrace_exporter.process import FollowedProcess
from cltrace_exporter.recordings import Recordings
from cltrace_exporter.spans import Spans

_RECENT_SECONDS = 300


@dataclass(frozen=True)
class Ingest:
    recordings: Recordings
    series: SeriesSet
    longest: tally.LongestRuns
    spans: Spans
    ledger: Ledger
    hazards: Hazards
    blind_spots: BlindSpotLog
    copies: Copies
    wall_clock: Callable[[], float]

    def read(self, process: FollowedProcess, now_ns: int) -> int:
        """Returns how many records it had."""
        recording = process.recording
        self.ledger.owner_label.note_process(recording.identity)
        records = self._count_records(process, now_ns)
        if process.count_header(self.series, self.ledger.recent.note_out_of_resources) or records:
            self.recordings.note_progress(recording.id)
        if process.count_jobs(self.series, now_ns):
            self.recordings.note_progress(recording.id)
        if process.has_ended:
            process.finish()
        self._take_detections(process, now_ns)
        if not process.has_more:
            self.blind_spots.note(recording.id, process.detector.blind_spots(), process.has_ended)
        if process.has_ended:
            self.copies.finish(recording, process.progress)
            self.spans.forget(recording)
        return records

    def salvage(self, process: FollowedProcess, now_ns: int) -> None:
        """Keep what was found before its recording turned out to be damaged."""
        found = process.detector.take_detections()
        self._take_hazards(process, found.hazards)
        self.ledger.absorb(found, now_ns)

    def _take_hazards(self, process: FollowedProcess, hazards: list[HazardFacts]) -> None:
        if hazards:
            self.hazards.take(hazards, process.progress)
            self.recordings.note_progress(process.recording.id)

    def _count_records(self, process: FollowedProcess, now_ns: int) -> int:
        recording = process.recording
        app = recording.identity.app
        owner = self.ledger.owner_label.of(recording.identity.owner)
        records = 0
        for batch in process.read(now_ns):
            age = self.wall_clock() - recording.cells[layout.WALL_AT_HEARTBEAT] / 1e9
            longest = self.longest if process.alive or age < _RECENT_SECONDS else None
            tally.count_batch(self.series, longest, app, owner, recording.names, batch)
            self.spans.send_batch(recording, batch)
            records += batch.records + batch.lost
        return records

    def _take_detections(self, process: FollowedProcess, now_ns: int) -> None:
        recording = process.recording
        app = process.recording.identity.app
        found = process.detector.take_detections()
        if found.calls:
            # A new incident needs all of its process's hazards: also one that is as new as its own
            # record, or that has left memory. If this read fails, the incident must still be kept.
            with suppress(RecordingError):
                recording.refresh()
                found.hazards = hazards_among(noted_in(recording))
        self._take_hazards(process, found.hazards)
        if found.remainders or found.sizes:
            tally.count_remainders(self.series, app, recording.names, found.remainders)
            self.recordings.note_progress(recording.id)
        if found.changed or found.withdrawn or found.sizes or found.unexplained:
            recent = self.ledger.recent
            recent.count_sizes(recording.identity, found.sizes)
            for incident, refusals in found.sure_refusals.items():
                if incident not in found.changed:  # the ledger counts the others
                    recent.count_failures(recording.identity, refusals, UNKNOWN_CAUSE)
            if self.ledger.absorb(found, now_ns):
                # One that has ended is copied when it has been read, and only then.
                process.progress.copy_due = True
                if process.alive:
                    self.copies.ask(recording.id, process.progress, now_ns)
                self.recordings.note_progress(recording.id)
