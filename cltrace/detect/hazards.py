"""Makes a Hazard of each that the recorder has noted."""

import math

from cltrace.detect.facts import HazardCall, HazardFacts, Line, incident_id
from cltrace.recording import layout, records
from cltrace.recording.clock import wall_ns
from cltrace.recording.hazard_entries import CallEntry, HazardEntry, HazardTally, LineEntry
from cltrace.recording.model import Names
from cltrace.recording.reader import Recording

# The table holds these too, under CLTRACE_DEBUG.
GUARD_DAMAGED, UNCHECKED = "buffer_overrun", "unchecked"


def hazards_of(recording: Recording) -> list[HazardFacts]:
    """As of the recording's last `refresh`, however often its ring has wrapped."""
    entries = recording.names.hazards
    return [
        _hazard(recording, number, entries[number], tally)
        for number, tally in recording.hazard_tallies().items()
        if number in entries and tally.times
    ]


def _hazard(
    recording: Recording, number: int, entry: HazardEntry, tally: HazardTally
) -> HazardFacts:
    names, cells = recording.names, recording.cells
    last_alive = max(cells[layout.HEARTBEAT], tally.last_ns)
    return HazardFacts(
        id=incident_id(recording.id, "hazard", number),
        recording=recording.id,
        process=recording.identity,
        device=names.device(entry.device),
        cause=entry.cause,
        confidence=entry.confidence,
        count=tally.times,
        time_ns=entry.time_ns,
        wall_ns=wall_ns(cells, entry.time_ns),
        last_ns=max(tally.last_ns, entry.time_ns),
        process_seconds=max(0, last_alive - recording.identity.started_ns) / 1e9,
        calls=[_call(names, call) for call in entry.calls],
        buffer=entry.buffer or None,
        made=_line(names, entry.made) if entry.made else None,
        set=_line(names, entry.set) if entry.set else None,
        released=_line(names, entry.released) if entry.released else None,
        what=entry.what,
        argument=entry.argument,
        type=entry.type,
        amount=tally.amount,
        per_second=tally.per_second if math.isfinite(tally.per_second) else 0.0,
        holders=[_line(names, each) for each in entry.allocations],
        job=names.jobs.get(entry.job),
        item=entry.item,
    )


def _line(names: Names, entry: LineEntry) -> Line:
    return Line(names.site(entry.site), names.site(entry.user_site), entry.count, entry.bytes)


def _call(names: Names, entry: CallEntry) -> HazardCall:
    return HazardCall(
        id=entry.call,
        api=names.api(max(entry.api, 0)),
        kernel=names.kernel(entry.kernel) if entry.api == records.LAUNCH else None,
        line=_line(names, entry),
        queue=entry.queue,
        position=entry.position,
        writes=entry.writes,
        time_ns=entry.time_ns,
    )
