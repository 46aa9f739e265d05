"""Follows the recordings of one process of pytest and of its children, and tells what is new."""

import os
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cltrace.brief import Brief
from cltrace.confidence import POSSIBLE
from cltrace.debug.examiner import Examiner
from cltrace.debug.unchecked import find_unchecked
from cltrace.detect.facts import DEATH, STALL, VIOLATION, Error, Facts
from cltrace.diagnosis.ignoring import Ignored
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.source import belongs_to
from cltrace.diff.folders import finish_run
from cltrace.errors import CltraceError
from cltrace.evidence.capsules import capsules_in
from cltrace.evidence.evidence import Evidence
from cltrace.hazards import KINDS
from cltrace.recording import blind_spots, layout
from cltrace.recording.folder import capsule_folder
from cltrace.recording.reader import Recording
from cltrace.reporters.brief import brief_of, brief_of_hazard

_REPLAY_SECONDS = 300


@dataclass
class News:
    findings: list[Brief] = field(default_factory=list)  # of work since the last look
    late_findings: list[Brief] = field(default_factory=list)  # of earlier work
    explanations: list[Brief] = field(default_factory=list)  # findings only if the test fails
    deaths: list[Brief] = field(default_factory=list)  # also among the findings
    obstacles: list[str] = field(default_factory=list)  # why silence proves nothing
    remarks: list[str] = field(default_factory=list)
    recordings: list[str] = field(default_factory=list)


class Watcher:
    """A recording is read only if its counters of trouble have moved, so most looks cost little."""

    def __init__(self, folder: Path, run: str, debugs: bool, ignored: Ignored) -> None:
        self._folder = folder
        self._run = run
        self._ignored = ignored
        self._capsules = Path(capsule_folder(str(folder)))
        self._news = News()
        self._examiner = Examiner(self._capsules, run, self._hear_examiner) if debugs else None
        self._listed: set[str] = set()
        self._followed: dict[Path, Recording] = {}
        self._signs: dict[Path, Hashable] = {}
        self._capsules_seen: list[Path] = []
        self._counts: dict[str, int] = {}  # of each incident and hazard, as last told
        self._looked_ns = 0

    def look(self, in_any_case: bool = False) -> News:
        self._follow_new_recordings()
        in_any_case |= self._replay()
        for path, recording in list(self._followed.items()):
            is_alive = recording.is_alive()
            sign = (is_alive, _sign_of_trouble(recording))
            if in_any_case or sign != self._signs.get(path):
                self._signs[path] = sign
                self._read(path, self._take_findings)
            if not is_alive:
                self._followed.pop(path).close()
        self._looked_ns = time.monotonic_ns()
        news, self._news = self._news, News()
        return news

    def close(self, command: Sequence[str]) -> None:
        while self._followed:
            self._followed.popitem()[1].close()
        if self._examiner:
            self._examiner.tidy()
            finish_run(self._capsules, self._run, command)

    def _remark(self, message: str) -> None:
        self._news.remarks.append(message)

    def _hear_examiner(self, message: str) -> None:
        """It also tells of its progress, which is stale by the end of the run."""
        if "has a mistake" in message:
            self._news.obstacles.append(message)

    def _follow_new_recordings(self) -> None:
        names = set(os.listdir(self._folder)) if self._folder.is_dir() else set()
        for name in sorted(names - self._listed):
            if name.endswith(layout.SUFFIX):
                with suppress(CltraceError):  # another user's, in a shared folder
                    self._follow_if_own(self._folder / name)
        self._listed = names

    def _follow_if_own(self, path: Path) -> None:
        recording = Recording(path)
        identity = recording.identity
        if identity.run != self._run:
            recording.close()
            return
        self._followed[path] = recording
        self._news.recordings.append(str(path))
        if self._examiner and not identity.capsules:
            self._news.obstacles.append(f"{identity.app} did not run under the debug checks")

    def _read(self, path: Path, take: Callable[[Evidence], None]) -> None:
        with Evidence(path, self._remark) as evidence:
            take(evidence)

    def _replay(self) -> bool:
        """Gives whether there are new capsules of bad launches."""
        if self._examiner is None or not self._followed:
            return False
        self._examiner.start_clock(_REPLAY_SECONDS)
        if capsules_in(self._capsules) != self._capsules_seen:
            known: list[Facts] = []
            for path in self._followed:
                self._read(path, lambda evidence: known.extend(evidence.casebook.facts.values()))
            self._examiner.examine_bad_launches(lambda x: any(belongs_to(x, f) for f in known))
        while self._examiner.examine_a_first_launch():
            pass
        self._news.remarks += [f"not replayed: {why}" for why in self._examiner.not_replayed]
        before, self._capsules_seen = self._capsules_seen, capsules_in(self._capsules)
        return before != self._capsules_seen

    def _take_findings(self, evidence: Evidence) -> None:
        casebook = evidence.casebook
        for incident in casebook.incidents():
            facts = casebook.facts[incident.id]
            is_noticed = isinstance(facts, Error) and not facts.unnoticed
            is_new = self._has_grown(incident.id, incident.repeats + incident.echoes + is_noticed)
            if is_new and not incident.recovered and not self._ignored.has_incident(incident):
                self._sort(incident, facts)
        grown = {x.id for x in casebook.hazards.values() if self._has_grown(x.id, x.count)}
        for hazard in casebook.hazard_verdicts(lambda each: each.id in grown):
            is_mistake = hazard.is_above_possible and not KINDS[hazard.cause].only_wastes
            if is_mistake and not self._ignored.has_hazard(hazard.cause, hazard.kernels):
                self._news.findings.append(brief_of_hazard(hazard))
        # Errors that the ring has overwritten were seen in their time.
        if obstacle := evidence.silence.about_hazards().obstacle:
            self._news.obstacles.append(obstacle)

    def _has_grown(self, key: str, count: int) -> bool:
        before = self._counts.get(key, 0)
        self._counts[key] = max(before, count)
        return count > before

    def _sort(self, incident: Incident, facts: Facts) -> None:
        brief = brief_of([incident])
        is_guess = incident.kind == VIOLATION and incident.confidence == POSSIBLE
        began = [call.start_ns for call in facts.launches]
        is_late = isinstance(facts, Error) and began and max(began) < self._looked_ns
        if incident.kind == DEATH:
            self._news.deaths.append(brief)
        if isinstance(facts, Error) and not facts.unnoticed:
            if facts.last_ns >= self._looked_ns:
                self._news.explanations.append(brief)
        elif incident.kind == STALL or is_guess:
            self._news.explanations.append(brief)
        elif is_late:
            self._news.late_findings.append(brief)
        else:
            self._news.findings.append(brief)


def limits_of(recordings: Sequence[str], debugs: bool) -> list[str]:
    """What was not seen in them, or not checked."""
    lines: list[str] = []
    try:
        with Evidence([Path(each) for each in recordings], lines.append) as evidence:
            lines += blind_spots.describe(evidence.blind_spots.values())
            lines += find_unchecked(evidence, [], None).lines if debugs else []
    except CltraceError as error:  # a long run's first recordings may have been pruned
        lines.append(str(error))
    return lines


def _sign_of_trouble(recording: Recording) -> Hashable:
    cells = recording.refresh()
    entries = recording.names.hazards
    hazards = tuple(
        (number, tally.times)
        for number, tally in recording.hazard_tallies().items()
        if (entry := entries.get(number)) and _may_fail_a_test(entry.cause, entry.confidence)
    )
    others = (layout.NOTES_WRITTEN, layout.HAZARDS_LOST, layout.STATE)
    return hazards, sum(recording.error_counts().values()), *(cells[each] for each in others)


def _may_fail_a_test(cause: str, confidence: str) -> bool:
    return cause not in KINDS or (confidence != POSSIBLE and not KINDS[cause].only_wastes)
