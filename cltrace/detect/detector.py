"""One process's detection, fed a batch at a time: the same for the exporter and the commands."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from cltrace.detect.builds import LongBuilds
from cltrace.detect.deaths import detect_death
from cltrace.detect.detections import Detections
from cltrace.detect.errors import Errors
from cltrace.detect.facts import Error, Facts, Stall, Violation
from cltrace.detect.hazards import GUARD_DAMAGED, count_unknown, hazards_among, noted_in
from cltrace.detect.history import History
from cltrace.detect.losses import FailuresRead, Losses
from cltrace.detect.size_counter import SizeCounter
from cltrace.detect.stalls import Stalls
from cltrace.detect.violations import guard_violation
from cltrace.recording import layout
from cltrace.recording.assembler import Batch
from cltrace.recording.blind_spots import BlindSpots
from cltrace.recording.hazard_entries import HazardTally
from cltrace.recording.reader import Recording
from cltrace.recording.records import Table
from cltrace.recording.totals import TotalsCursor

STALL_SECONDS = 10.0


@dataclass
class Counted:
    """How much of a recording's exact figures has been counted."""

    totals: list[list[int]] = field(default_factory=list)
    false_times: int = 0
    failures: FailuresRead = field(default_factory=FailuresRead)


class Detector:
    def __init__(
        self,
        recording: Recording,
        stall_seconds: float = STALL_SECONDS,
        counted: Counted | None = None,
    ) -> None:
        counted = counted or Counted()
        self._totals = TotalsCursor(recording, counted.totals)
        self._false_times = counted.false_times
        self._history = History(recording)
        self._sizes = SizeCounter(self._history)
        self._stalls = Stalls(self._history, stall_seconds)
        self._builds = LongBuilds(self._history)
        self._losses = Losses(recording, counted.failures)
        self._errors = Errors(self._history, self._sizes, self._stalls, self._losses)
        self._unknown_hazards = 0
        self._unknown_ending: str | None = None
        self._recording = recording
        self._found = Detections()
        self._tallies: dict[str, HazardTally] = {}  # as last reported, by hazard

    @property
    def counted(self) -> Counted:
        return Counted(self._totals.saved(), self._false_times, self._losses.read)

    def blind_spots(self) -> BlindSpots:
        """Call when the records have been read to their end, and the detections taken."""
        spots = replace(
            BlindSpots.of(self._recording),
            unknown_hazards=self._unknown_hazards,
            unknown_ending=self._unknown_ending,
        )
        recorder_limit = (self._recording.identity.stall_limit_ms or 0) / 1e3 or STALL_SECONDS
        return self._losses.describe(spots, self._stalls.longest_limit / recorder_limit)

    @property
    def unsettled(self) -> Table:
        return self._history.unsettled

    @property
    def has_open_questions(self) -> bool:
        """Whether the mere passing of time can change anything."""
        return bool(len(self.unsettled)) or self._sizes.holds_back

    @property
    def stalls(self) -> list[Stall]:
        return list(self._stalls.ongoing.values())

    def resume(self, incidents: Iterable[Facts]) -> None:
        """Take up this process's stored incidents, oldest first."""
        for facts in incidents:
            if isinstance(facts, Stall):
                (self._builds if facts.is_build else self._stalls).resume(facts)
            elif isinstance(facts, Error):
                self._errors.resume(facts)

    def replay(self, batch: Batch) -> None:
        """A batch that an earlier run has already judged: it only rebuilds the picture."""
        self._history.open_batch(batch)
        self._history.close_batch(batch)

    def feed(self, batch: Batch) -> None:
        self._history.open_batch(batch)
        self._losses.read.records_lost += batch.lost
        self._errors.feed(batch, self._found)
        self._stalls.read(batch, self._found)
        self._builds.read(batch, self._found)
        self._history.close_batch(batch)
        self._found.sizes += self._sizes.count_batch(batch)
        self._totals.count(batch)

    def catch_up(self, next_seq: int | None) -> None:
        """Take what only the tables tell. `next_seq` is the first record yet to be fed."""
        remainders = self._totals.catch_up(next_seq)
        false_times = max(0, self._history.process.cells[layout.FALSE_TIMES] - self._false_times)
        self._false_times += false_times
        self._take_hazards()
        self._found.remainders += remainders
        self._found.sizes += self._sizes.count_totals(remainders, false_times)

    def _take_hazards(self) -> None:
        entries = noted_in(self._recording)
        changed = [each for each in entries if each.tally != self._tallies.get(each.common.id)]
        self._found.hazards += hazards_among(changed)
        if changed or len(entries) < self._recording.cells[layout.HAZARDS_USED]:
            self._unknown_hazards = count_unknown(self._recording, entries)
        for each in changed:
            if each.entry.cause == GUARD_DAMAGED and each.common.calls:
                facts = guard_violation(self._recording, each)
                self._found.report(
                    facts, None if each.common.id in self._tallies else facts.calls_named
                )
            self._tallies[each.common.id] = each.tally

    def look(self, now: int) -> None:
        """Call when the records have been read to their end, and the process is alive."""
        self._stalls.look(now, self._found)
        self._builds.look(self._found)
        self._found.sizes += self._sizes.count_held_back(now)

    def finish(self) -> None:
        """No more records will be read. Call `look` first if the process is alive."""
        self._stalls.look(None, self._found)
        self._builds.look(self._found)
        self._tallies.clear()  # once more, for the length of the run
        self.catch_up(None)
        self._found.sizes += self._sizes.count_held_back(None)
        self._found.add_sure_refusals(None, self._losses.lost_refusals())
        self._errors.count_lost_repeats(self._found)

    def finish_ended(self) -> None:
        """As `finish`, once the recording's lock is free."""
        self.finish()
        state = self._history.process.cells[layout.STATE]
        if state in (layout.SNAPSHOT, layout.MOVED):
            return
        self._builds.end_all(self._found)
        stalls = self._stalls.end_all(self._found)
        if state != layout.EXITED:
            detect_death(self._history, stalls, self._errors.newest, self._found)
            self._unknown_ending = self._found.unexplained.id if self._found.unexplained else None

    def take_detections(self) -> Detections:
        found = self._found
        self._found = Detections()
        for facts in found.changed.values():
            if isinstance(facts, Stall) and not facts.is_build:
                self._losses.note_stall()
            elif isinstance(facts, Violation):
                self._losses.note_violation()
        return found
