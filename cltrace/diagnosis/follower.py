"""One process's diagnosis, fed a batch at a time: the same for the exporter and the commands."""

from collections.abc import Iterable

from cltrace.diagnosis.facts import ERROR, Facts
from cltrace.diagnosis.failures import Failures
from cltrace.diagnosis.scene import Process
from cltrace.diagnosis.stalls import Stalls
from cltrace.diagnosis.tracker import Findings, Tracker
from cltrace.recording.assembler import Batch
from cltrace.recording.records import Table

STALL_SECONDS = 10.0


class Follower:
    def __init__(self, process: Process, stall_seconds: float = STALL_SECONDS) -> None:
        self._tracker = Tracker(process)
        self._stalls = Stalls(self._tracker, stall_seconds)
        self._failures = Failures(self._tracker, self._stalls)

    @property
    def unsettled(self) -> Table:
        return self._tracker.unsettled

    @property
    def has_open_questions(self) -> bool:
        """Whether the mere passing of time can change anything."""
        return self._tracker.has_open_questions

    @property
    def stalls(self) -> list[Facts]:
        return list(self._stalls.ongoing.values())

    def resume(self, incidents: Iterable[Facts]) -> None:
        """Take up this process's stored incidents, oldest first."""
        for facts in incidents:
            self._stalls.remember(facts)
            if facts.kind == ERROR:
                self._failures.remember(facts)

    def replay(self, batch: Batch) -> None:
        """A batch that an earlier run has already judged: it only rebuilds the picture."""
        self._tracker.open_batch(batch)
        self._tracker.close_batch(counting=False)

    def feed(self, batch: Batch) -> None:
        self._tracker.open_batch(batch)
        self._stalls.read_statuses(batch)
        self._stalls.read_endings(batch)
        self._failures.feed(batch)
        self._tracker.close_batch()

    def look(self, now: int) -> None:
        """Call when the records have been read to their end, and the process is alive."""
        self._stalls.look(now)
        self._tracker.end_probation(now)

    def finish(self, *, gone: bool, died: bool) -> None:
        """No more records will be read. A snapshot's process is not `gone`."""
        self._stalls.look(None)
        if gone:
            self._stalls.process_ended(died)
        self._tracker.end_probation(None)

    def take_findings(self) -> Findings:
        return self._tracker.take_findings()
