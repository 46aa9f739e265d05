"""Decodes a trace with Perfetto's own protobuf classes, and pairs its events as Perfetto does."""

from collections import defaultdict
from dataclasses import dataclass

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent


@dataclass
class Mark:
    """A slice, or an instant (which has no end)."""

    name: str
    track: str
    start: int
    details: dict
    flows_out: list
    flows_in: list
    end: int | None = None
    depth: int = 0


class Decoded:
    def __init__(self, data):
        trace = Trace.FromString(data)
        trace.DiscardUnknownFields()
        assert trace.ByteSize() == len(data), "some field is not Perfetto's"
        self.tracks, self.marks, self.counters = {}, [], defaultdict(list)
        events = []
        for packet in trace.packet:
            assert packet.trusted_packet_sequence_id
            if packet.HasField("track_descriptor"):
                track = packet.track_descriptor
                assert track.uuid not in self.tracks
                assert not track.parent_uuid or track.parent_uuid in self.tracks
                self.tracks[track.uuid] = track
            else:
                assert packet.track_event.track_uuid in self.tracks
                events.append((packet.timestamp, packet.track_event))
        stacks = defaultdict(list)
        for time, event in sorted(events, key=lambda each: each[0]):
            self._take(time, event, stacks[event.track_uuid])
        assert not any(stacks.values()), "a slice never ends"

    def _take(self, time, event, stack):
        track = self.tracks[event.track_uuid].name
        if event.type == TrackEvent.TYPE_COUNTER:
            self.counters[track].append(event.counter_value)
        elif event.type == TrackEvent.TYPE_SLICE_END:
            stack.pop().end = time
        else:
            details = {a.name: getattr(a, a.WhichOneof("value")) for a in event.debug_annotations}
            flows = list(event.flow_ids), list(event.terminating_flow_ids)
            self.marks.append(Mark(event.name, track, time, details, *flows, depth=len(stack)))
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                stack.append(self.marks[-1])

    def on(self, track):
        return [mark for mark in self.marks if mark.track.startswith(track)]

    def pids(self):
        return [track.process.pid for track in self.tracks.values() if track.HasField("process")]
