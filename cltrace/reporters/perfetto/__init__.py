"""A Perfetto trace of calls, commands, memory, incidents and driver events, on the wall clock."""

from collections.abc import Callable
from typing import BinaryIO

from cltrace.detect.facts import Facts
from cltrace.diagnosis.causes import TITLES
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.join import EventIndex
from cltrace.driverlog.boot import same_boot
from cltrace.driverlog.event import DriverEvent
from cltrace.evidence.casebook import Casebook
from cltrace.recording import layout, records
from cltrace.recording.assembler import lists_of
from cltrace.recording.calls import Call, CallMaker
from cltrace.recording.model import Identity
from cltrace.recording.reader import Recording
from cltrace.recording.stream import Stream, rows_in_order
from cltrace.reporters.perfetto.packets import Details, TraceWriter
from cltrace.reporters.perfetto.process import ProcessTracks

_STEP = 4096
_ABOVE_EVERY_PID = 2**22
_NEARBY_NS = 60_000_000_000


class Timeline:
    """Add every recording, then the diagnosis."""

    def __init__(self, file: BinaryIO) -> None:
        self._trace = TraceWriter(file)
        self._processes: dict[str, tuple[Identity, ProcessTracks]] = {}  # by recording
        self._pids: set[int] = set()

    def add_recording(self, recording: Recording) -> int:
        """Returns how many of its records were lost."""
        cells, identity = recording.cells, recording.identity
        tracks = self._begin(recording.id, identity, cells.wall_offset_ns, cells[layout.HEARTBEAT])
        stream, maker = Stream(recording), CallMaker(identity.pid, recording.names)
        try:
            for words, lists in rows_in_order(stream):
                rows = records.rows_of(words)
                latest = (int(rows[name].max()) for name in ("time", "end", "seen"))
                tracks.last_ns = max(tracks.last_ns, *latest)
                doubtful = set(rows["call"][rows["doubtful"] != 0].tolist())
                for start in range(0, len(words), _STEP):
                    part = words[start : start + _STEP]
                    tracks.add(maker.make(part, lists_of(lists, part)), doubtful)
        finally:
            tracks.close()
        return stream.lost

    def add_diagnosis(self, casebook: Casebook, calls_before: Callable[[str], list[Call]]) -> int:
        """Returns how many driver events were left out, since their time cannot be told."""
        incidents = [(casebook.facts[each.id], each) for each in casebook.incidents()]
        self._add_unrecorded([facts for facts, _ in incidents], calls_before)
        index = EventIndex(casebook.events.values())
        incident_tracks: dict[str, int] = {}
        joined_at: dict[str, int] = {}
        beside: dict[str, int] = {}
        for facts, incident in incidents:
            _, process = self._processes[facts.recording]
            if facts.recording not in incident_tracks:
                incident_tracks[facts.recording] = self._trace.track("incidents", process.track)
            when = facts.time_ns + process.wall_offset_ns
            name = TITLES.get(incident.cause, incident.cause)
            self._trace.mark(incident_tracks[facts.recording], when, name, _details(incident))
            for joined in index.join(facts):
                if joined.offset_ns is None:
                    beside.setdefault(joined.event.id, when)
                elif joined.event.stamped_on_arrival and joined.event.uptime_ns is not None:
                    joined_at[joined.event.id] = joined.event.uptime_ns + process.wall_offset_ns
                else:
                    joined_at.setdefault(joined.event.id, when + joined.offset_ns)
        return self._add_events(casebook, joined_at, beside)

    def _begin(
        self, recording: str, identity: Identity, wall_offset_ns: int, last_ns: int
    ) -> ProcessTracks:
        pid = identity.pid
        # Perfetto takes equal pids for one process, and every container has a pid 1.
        if pid in self._pids or not 0 < pid <= _ABOVE_EVERY_PID:
            pid = _ABOVE_EVERY_PID + 1 + len(self._pids)
        self._pids.add(pid)
        track = self._trace.process(pid, f"{identity.app} (pid {identity.pid} on {identity.host})")
        tracks = ProcessTracks(self._trace, track, wall_offset_ns, last_ns)
        self._processes[recording] = (identity, tracks)
        return tracks

    def _add_unrecorded(
        self, incidents: list[Facts], calls_before: Callable[[str], list[Call]]
    ) -> None:
        """Where a recording is gone, the calls stored with its incidents stand in for it."""
        by_recording: dict[str, list[Facts]] = {}
        for facts in incidents:
            if facts.recording not in self._processes:
                by_recording.setdefault(facts.recording, []).append(facts)
        for recording, own in by_recording.items():
            last = own[-1]
            offset, last_ns = last.wall_ns - last.time_ns, max(last.time_ns, last.last_ns)
            tracks = self._begin(recording, last.process, offset, last_ns)
            calls = {call.id: call for facts in own for call in calls_before(facts.id)}
            tracks.add([calls[number] for number in sorted(calls)])
            tracks.close()

    def _add_events(
        self, casebook: Casebook, joined_at: dict[str, int], beside: dict[str, int]
    ) -> int:
        tracks: dict[str, int] = {}
        left_out = 0
        for key, event in sorted(casebook.events.items()):
            if not event.is_gpu and key not in beside and key not in joined_at:
                continue
            name = f"{event.driver}: {', '.join(event.kinds)}"
            timing = "stamped on arrival" if event.stamped_on_arrival else "by the log's own clock"
            when: int | None
            if key in beside and key not in joined_at:
                when, timing = beside[key], "unknown: drawn at the incident whose pid it names"
                name += " (time unknown)"
            else:
                when = joined_at.get(key) or event.wall_ns or self._by_uptime(event)
            if when is None:
                left_out += 1
                continue
            device = event.pci or event.driver
            if device not in tracks:
                tracks[device] = self._trace.track(f"driver events on {device}")
            details: Details = {
                "timing": timing,
                "pid": event.pid,
                "process": event.process,
                "xids": ", ".join(map(str, event.xids)) or None,
                "lines": "\n".join(event.lines),
            }
            self._trace.mark(tracks[device], when, name, details)
        return left_out

    def _by_uptime(self, event: DriverEvent) -> int | None:
        """A log that counts from boot is placed by a process that was running at that count."""
        if event.uptime_ns is None:
            return None
        for identity, tracks in self._processes.values():
            is_this_boot = same_boot(event.boot_id, identity.boot_id) is not False
            earliest, latest = identity.started_ns - _NEARBY_NS, tracks.last_ns + _NEARBY_NS
            if is_this_boot and earliest <= event.uptime_ns <= latest:
                return event.uptime_ns + tracks.wall_offset_ns
        return None


def _details(incident: Incident) -> Details:
    return {
        "id": incident.id,
        "kind": incident.kind,
        "cause": incident.cause,
        "confidence": incident.confidence,
        "summary": incident.summary,
        "api": incident.api,
        "code": incident.code,
        "site": incident.where,
        "suspects": ", ".join(suspect.kernel for suspect in incident.suspects) or None,
        "advice": "\n".join(incident.advice) or None,
        "repeats": incident.repeats,
    }
