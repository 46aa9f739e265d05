"""Reads the recorder's table of hazards."""

import math
from collections.abc import Iterable

from cltrace.detect.facts import incident_id
from cltrace.hazards import KINDS
from cltrace.hazards.base import HazardCall, HazardFacts, Noted, line_of
from cltrace.hazards.found_by_replay import FoundByReplay
from cltrace.recording import layout, records
from cltrace.recording.clock import wall_ns
from cltrace.recording.hazard_entries import CallEntry, HazardEntry, HazardTally
from cltrace.recording.model import Names
from cltrace.recording.reader import Recording

# The table holds these too, under CLTRACE_DEBUG.
GUARD_DAMAGED = "buffer_overrun"
UNCHECKED = "unchecked"
RECORDED_KINDS = {
    cause: kind for cause, kind in KINDS.items() if not issubclass(kind, FoundByReplay)
}


def noted_in(recording: Recording) -> list[Noted]:
    """As of the recording's last `refresh`, however often its ring has wrapped."""
    entries = recording.names.hazards
    return [
        _noted(recording, number, entries[number], tally)
        for number, tally in recording.hazard_tallies().items()
        if number in entries and tally.times
    ]


def hazards_among(entries: Iterable[Noted]) -> list[HazardFacts]:
    known = (each for each in entries if each.entry.cause in RECORDED_KINDS)
    hazards = (RECORDED_KINDS[each.entry.cause].from_recorder(each) for each in known)
    return [hazard for hazard in hazards if hazard.is_complete]


def count_unknown(recording: Recording, entries: list[Noted]) -> int:
    """Those whose entry is damaged, or is a newer recorder's."""
    counted = sum(bool(tally.times) for tally in recording.hazard_tallies().values())
    others = [each for each in entries if each.entry.cause in (GUARD_DAMAGED, UNCHECKED)]
    return max(0, counted - len(others) - len(hazards_among(entries)))


def _noted(recording: Recording, number: int, entry: HazardEntry, tally: HazardTally) -> Noted:
    names = recording.names
    common = HazardFacts(
        id=incident_id(recording.id, "hazard", number),
        recording=recording.id,
        process=recording.identity,
        device=names.device(entry.device),
        confidence=entry.confidence,
        count=tally.times,
        time_ns=entry.time_ns,
        wall_ns=wall_ns(recording.cells, entry.time_ns),
        last_ns=max(tally.last_ns, entry.time_ns),
        calls=[_call(names, call) for call in entry.calls],
        job=names.jobs.get(entry.job),
        item=entry.item,
    )
    if not math.isfinite(tally.per_second):
        tally = tally._replace(per_second=0.0)
    last_alive = max(recording.cells[layout.HEARTBEAT], tally.last_ns)
    process_seconds = max(0, last_alive - recording.identity.started_ns) / 1e9
    return Noted(common, entry, tally, names, process_seconds)


def _call(names: Names, entry: CallEntry) -> HazardCall:
    return HazardCall(
        id=entry.call,
        api=names.api(max(entry.api, 0)),
        kernel=names.kernel(entry.kernel) if entry.kernel or entry.api == records.LAUNCH else None,
        line=line_of(names, entry),
        queue=entry.queue,
        position=entry.position,
        writes=entry.writes,
        time_ns=entry.time_ns,
    )
