"""One process's tracks: its threads' calls, its queues' commands and its memory.

Device times are moved onto the wall clock by taking a command as queued when its call began.
"""

from collections.abc import Container, Sequence

from cltrace.recording import apis
from cltrace.recording.calls import Call
from cltrace.recording.codes import code_name
from cltrace.reporters.perfetto.packets import Details, TraceWriter
from cltrace.reporters.perfetto.track_groups import TrackGroup

_ENQUEUES = {
    name for name, role in apis.TABLE if role in (apis.LAUNCH, apis.TRANSFER, apis.COMMAND)
}
_POLLED = "polled: the command ran at some time within this slice"
_DEVICE = "device: measured by the device"


class ProcessTracks:
    def __init__(self, trace: TraceWriter, track: int, wall_offset_ns: int, last_ns: int) -> None:
        self.track, self.wall_offset_ns = track, wall_offset_ns
        self.last_ns = last_ns  # what has not ended is drawn up to here
        self._trace = trace
        self._groups: dict[str, TrackGroup] = {}
        self._memory: dict[str, int] = {}

    def add(self, calls: Sequence[Call], doubtful: Container[int] = ()) -> None:
        """In the order of beginning. The `doubtful` may have ended in records that were lost."""
        for call in calls:
            self._add_call(call, call.id in doubtful)
            if call.live_bytes is not None:
                self._add_memory(call.device, call.end_ns or call.start_ns, call.live_bytes)

    def close(self) -> None:
        for group in self._groups.values():
            group.close()

    def _group(self, name: str, nests: bool = False) -> TrackGroup:
        if name not in self._groups:
            self._groups[name] = TrackGroup(self._trace, name, self.track, nests=nests)
        return self._groups[name]

    def _add_call(self, call: Call, doubtful: bool) -> None:
        name = f"{call.api} {call.kernel}" if call.kernel else call.api
        end = call.end_ns
        if end is None:
            end = call.start_ns if doubtful else self.last_ns
            name += " (end not recorded)" if doubtful else " (never returned)"
        elif call.code:
            name += f" ({'expected' if call.expected else 'failed'}: {code_name(call.code)})"
        flow = self._trace.new_flow() if call.status and call.api in _ENQUEUES else 0
        offset = self.wall_offset_ns
        self._group(f"thread {call.thread}", nests=True).add(
            call.start_ns + offset, end + offset, name, _call_details(call), flow_out=flow
        )
        if flow:
            self._add_command(call, flow)

    def _add_command(self, call: Call, flow: int) -> None:
        remarks = {"failed": ["failed"], "pending": ["unfinished"], "unknown": ["status unknown"]}
        notes = remarks.get(call.status or "", [])
        if call.device_start_ns and call.device_end_ns:
            clock, start, end = "device", call.device_start_ns, call.device_end_ns
        else:
            clock, start, end = "polled", *self._polled_window(call)
            notes.append(clock)
        name = call.kernel or call.api.removeprefix("clEnqueue")
        details: Details = {
            "call": call.id,
            "timing": _DEVICE if clock == "device" else _POLLED,
            "status": call.status,
            "status_code": call.status_code,
            "bytes": call.bytes,
            "work_items": call.work_items,
        }
        offset = self.wall_offset_ns
        self._group(f"queue {call.queue} on {call.device} ({clock} times)").add(
            max(start, call.start_ns) + offset,
            end + offset,
            f"{name} ({', '.join(notes)})" if notes else name,
            details,
            flow_in=flow,
        )

    def _polled_window(self, call: Call) -> tuple[int, int]:
        if call.seen_ns is None:
            return call.start_ns, self.last_ns if call.status == "pending" else call.start_ns
        if call.run_seconds is None:
            return call.start_ns, call.seen_ns
        return call.seen_ns - round(call.run_seconds * 1e9), call.seen_ns

    def _add_memory(self, device: str, time_ns: int, live_bytes: int) -> None:
        if device not in self._memory:
            self._memory[device] = self._trace.bytes_counter(f"memory on {device}", self.track)
        self._trace.count(self._memory[device], time_ns + self.wall_offset_ns, live_bytes)


def _call_details(call: Call) -> Details:
    return {
        "call": call.id,
        "site": call.where,
        "code": call.code or None,
        "bytes": call.bytes,
        "global_size": _joined(call.global_size, " x "),
        "local_size": _joined(call.local_size, " x "),
        "job": call.job,
        "job_size": call.job_size,
        "item": call.item,
        "waits_for_calls": _joined(call.wait_for, ", "),
        "implicit": call.implicit or None,
        "raised": call.raised or None,
    }


def _joined(numbers: Sequence[int | None] | None, separator: str) -> str | None:
    return separator.join("?" if each is None else str(each) for each in numbers or ()) or None
