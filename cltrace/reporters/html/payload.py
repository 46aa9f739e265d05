"""The data that the page's scripts draw. Times are microseconds since the process began."""

from collections import defaultdict
from typing import Any

import numpy as np

from cltrace.detect.facts import DEATH, STALL, Error, Facts
from cltrace.recording import apis
from cltrace.recording.calls import Call
from cltrace.recording.codes import code_name
from cltrace.reporters.html.digest import Digest
from cltrace.reporters.html.driver_events import event_title
from cltrace.reporters.html.model import Report, View
from cltrace.reporters.html.outlines import thinned
from cltrace.text import printable

_LONGEST_TEXT = 300
_MAX_DEVICES = 8
_LAUNCH = "clEnqueueNDRangeKernel"
# Where a command's times come from.
_DEVICE, _POLLED, _READ_LATE, _UNFINISHED = "device", "polled", "late", "unfinished"
_ENQUEUED = "enqueued"  # a race's command, of which no time is known
_COLUMNS = ("id", "start", "took", "clock", "from", "to")
# These repeat from call to call, so each combination is written once.
_SHAPE = (
    *("api", "kernel", "role", "result", "failed", "thread", "queue", "device", "site"),
    *("bytes", "items", "global", "local", "job", "jobSize", "item", "code"),
)


def page_data(report: Report) -> dict[str, Any]:
    texts: dict[str, int] = {}
    by_recording: dict[str, list[View]] = defaultdict(list)
    for view in report.views:
        by_recording[view.recording].append(view)
    traces = {key: _Trace(views, texts) for key, views in by_recording.items()}
    return {
        "columns": _COLUMNS,
        "shape": _SHAPE,
        "traces": {key: trace.plain() for key, trace in traces.items()},
        "views": [traces[view.recording].view(view) for view in report.views],
        "texts": [_shortened(printable(text)) for text in texts],
    }


def _shortened(text: str) -> str:
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}…{text[-half:]}"


def _result(call: Call) -> str:
    unsettled = {"pending": "unfinished", "unknown": "status unknown"}
    return call.mishap or unsettled.get(call.status or "", "ok")


def _last_moment(facts: Facts) -> int:
    return max(facts.time_ns, facts.last_ns)


def _moment_label(facts: Facts) -> str:
    if facts.kind == STALL:
        return "stall begins"
    if facts.kind == DEATH:
        return "last sign of life"
    return code_name(facts.code) if isinstance(facts, Error) else "failure"


class _Trace:
    def __init__(self, views: list[View], texts: dict[str, int]) -> None:
        self._digest: Digest = views[0].digest
        self._incidents = [view.facts for view in views if view.facts]
        self._texts = texts
        self._races = {race.id: [call.id for call in race.calls[:2]] for race in self._digest.races}
        self._origin = self._digest.identity.started_ns
        self._calls = sorted(self._digest.calls.values(), key=lambda call: call.start_ns)
        self._end = max(
            [max(c.start_ns, c.end_ns or 0, c.seen_ns or 0) for c in self._calls]
            + [_last_moment(facts) for facts in self._incidents],
            default=self._origin,
        )

    def _time(self, monotonic_ns: float) -> float:
        return round((monotonic_ns - self._origin) / 1e3, 1)

    def _text(self, text: str | None) -> list[int] | None:
        """A list of one number stands for a text in the page's table of texts."""
        return None if text is None else [self._texts.setdefault(text, len(self._texts))]

    def plain(self) -> dict[str, Any]:
        shapes: dict[tuple[Any, ...], int] = {}
        outlined = self._digest.outlined
        rows = [
            [shapes.setdefault(_shape(call, call.id in outlined), len(shapes)), *self._row(call)]
            for call in self._calls
        ]
        density = self._digest.summarised
        return {
            "wallMs": (self._origin + self._digest.wall_offset_ns) / 1e6,
            "end": self._time(self._end),
            "calls": rows,
            "shapes": [[self._text(v) if isinstance(v, str) else v for v in s] for s in shapes],
            "summarised": {
                "start": self._time(density.start_ns),
                "width": density.width_ns / 1e3,
                "counts": np.trim_zeros(density.counts, "b").tolist(),
            },
            "wholeRun": None if self._digest.has_every_call else self._whole_run(),
            "memory": self._memory(),
            "races": self._races,
        }

    def _whole_run(self) -> list[list[Any]]:
        """Calls and failures by name, for a search to say what the kept calls leave out."""
        totals = self._digest.totals
        named = [(_LAUNCH, *each) for each in totals.of(kernels=True)]
        others = [(name, None, total) for name, total in totals.of(kernels=False)]
        return [
            [self._text(api), self._text(kernel), int(total.calls), int(total.failed)]
            for api, kernel, total in (*named, *others)
        ]

    def _row(self, call: Call) -> list[Any]:
        took = None if call.end_ns is None else round((call.end_ns - call.start_ns) / 1e3, 1)
        row: list[Any] = [call.id, self._time(call.start_ns), took]
        if span := self._command(call):
            clock, *times = span
            row += [clock, *(round((time - call.start_ns) / 1e3, 1) for time in times)]
        return row

    def _command(self, call: Call) -> tuple[str, float, float] | None:
        """Which clock tells of the call's command, and from when to when."""
        if call.device_start_ns and call.device_end_ns:
            return _DEVICE, call.device_start_ns, call.device_end_ns
        if call.seen_ns and call.status == "unknown":
            return _UNFINISHED, call.start_ns, call.seen_ns
        if call.seen_ns and call.run_seconds is not None:
            return _POLLED, call.seen_ns - call.run_seconds * 1e9, call.seen_ns
        if call.seen_ns:
            return _READ_LATE, call.start_ns, call.seen_ns
        if call.status == "pending":
            return _UNFINISHED, call.start_ns, self._digest.known_until.get(call.id, self._end)
        if any(call.id in pair for pair in self._races.values()):
            return _ENQUEUED, call.start_ns, call.end_ns or call.start_ns
        return None

    def _memory(self) -> list[dict[str, Any]]:
        late: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for call in self._calls:
            if call.id in self._digest.known_until and call.live_bytes is not None:
                late[call.device].append((call.end_ns or call.start_ns, call.live_bytes))
        for facts in self._incidents:
            late[facts.device.label].append((facts.time_ns, facts.memory.live))
        troubled = {facts.device.label for facts in self._incidents}
        devices = {device.label: device for device in self._digest.devices}
        found = []
        for label in sorted(devices, key=lambda label: label not in troubled)[:_MAX_DEVICES]:
            points = np.array(late[label], np.float64).reshape(-1, 2)
            points = thinned(np.concatenate([self._digest.memory.get(label, points[:0]), points]))
            if len(points):
                found.append(
                    {
                        "device": _shortened(printable(label)),
                        "limit": devices[label].global_mem_bytes,
                        "peak": max(int(points[:, 1].max()), self._known_peak(label)),
                        "points": [[self._time(time), int(live)] for time, live in points.tolist()],
                    }
                )
        return found

    def _known_peak(self, device: str) -> int:
        """It outlives the records of the calls that reached it."""
        peaks = [each.memory.peak for each in self._incidents if each.device.label == device]
        peaks += [each.peak for each in self._digest.holders if each.device == device]
        return max(peaks, default=0)

    def view(self, view: View) -> dict[str, Any]:
        events = [
            {
                "id": marker.event.id,
                "index": index,
                "time": None if marker.time_ns is None else self._time(marker.time_ns),
                "title": _shortened(printable(event_title(marker.event))),
                "exact": marker.event.stamped_on_arrival,
                "joined": marker.joined,
            }
            for index, marker in enumerate(view.markers)
        ]
        return {
            "id": view.id,
            "trace": view.recording,
            "sizes": view.sizing.chart(view.facts) if view.sizing else None,
            "events": [event for event in events if event["time"] is not None],
            "unplaced": [event for event in events if event["time"] is None],
            "incident": self._incident(view),
        }

    def _incident(self, view: View) -> dict[str, Any] | None:
        facts, incident = view.facts, view.incident
        if facts is None or incident is None:
            return None
        call = facts.call
        refused = call if call and call.code and facts.role == apis.ALLOCATE else None
        too_large = incident.cause == "buffer_too_large"
        return {
            "time": self._time(facts.time_ns),
            "label": _moment_label(facts),
            "device": _shortened(printable(facts.device.label)),
            "call": call.id if call else None,
            "suspects": [[suspect.call, suspect.rank] for suspect in incident.suspects],
            "involved": [
                named.id for named in (call, *facts.work.unfinished, *facts.work.chain) if named
            ],
            "live": facts.memory.live,
            "asked": refused.bytes if refused else None,
            "bufferLimit": facts.device.max_alloc_bytes if too_large else None,
        }


def _shape(call: Call, is_outline: bool) -> tuple[Any, ...]:
    result, thread = ("record gone", None) if is_outline else (_result(call), call.thread)
    return (
        *(call.api, call.kernel, apis.role(apis.NUMBERS.get(call.api, 0)), result),
        *(int(call.failed and not call.expected), thread, call.queue, call.device, call.where),
        *(call.bytes, call.work_items, _extent(call.global_size), _extent(call.local_size)),
        *(call.job, call.job_size, call.item, call.code or call.status_code or None),
    )


def _extent(size: list[int] | None) -> str | None:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, size)) if size else None
