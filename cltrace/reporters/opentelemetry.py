"""Calls, jobs and incidents as OpenTelemetry spans.

They are made whole and not through a tracer, which would choose their ids, times and sampling.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from cltrace._version import __version__
from cltrace.detect.facts import Facts
from cltrace.diagnosis.incident import Incident
from cltrace.recording.calls import Call
from cltrace.recording.codes import code_name, describe_code

SCOPE = InstrumentationScope("cltrace", __version__)
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_INT64_MAX = 2**63 - 1


class Place(NamedTuple):
    trace: int
    span: int
    parent: int  # 0 for the root of a trace


class Job(NamedTuple):
    name: str
    size: float | None
    item: str | None
    start_ns: int
    end_ns: int
    raised: bool
    finished: bool


class SpanMaker:
    """For one process. Times come in as its CLOCK_MONOTONIC."""

    def __init__(self, resource: Resource, wall_offset_ns: int) -> None:
        self._resource, self._wall_offset_ns = resource, wall_offset_ns

    def call(self, call: Call, place: Place, last_ns: int) -> ReadableSpan:
        """A call that has not returned ends at `last_ns`."""
        timed = call.device_end_ns is not None
        timing = None if call.run_seconds is None else "device" if timed else "polled"
        attributes = {
            "opencl.api": call.api,
            "opencl.kernel": call.kernel,
            "opencl.device": call.device,
            "opencl.queue": call.queue or None,
            "opencl.code": call.code,
            "opencl.bytes": call.bytes,
            "opencl.work_items": call.work_items,
            "opencl.global_size": call.global_size,
            "opencl.local_size": call.local_size,
            "opencl.event.status": call.status,
            "opencl.event.code": call.status_code,
            "opencl.event.run_seconds": call.run_seconds,
            "opencl.event.timing": timing,
            "cltrace.call.id": call.id,
            "cltrace.call.returned": call.end_ns is not None,
            "cltrace.call.raised": call.raised or None,
            "cltrace.call.expected": call.expected or None,
            "cltrace.job.name": call.job,
            "cltrace.job.size": call.job_size,
            "cltrace.job.item": call.item,
            "thread.id": call.thread,
            **_source(call.site, call.user_site),
        }
        error = None
        if call.failed and not call.expected:
            code = call.code or call.status_code or 0
            attributes["error.type"] = code_name(code)
            error = describe_code(code) if call.code else f"its command: {describe_code(code)}"
        moments = {
            "command started": call.device_start_ns,
            "command ended": call.device_end_ns,
            "status polled": None if timed else call.seen_ns,
        }
        events = [Event(name, None, self._wall(time)) for name, time in moments.items() if time]
        name = f"{call.api} {call.kernel}" if call.kernel else call.api
        end_ns = call.end_ns or last_ns
        return self._span(name, place, call.start_ns, end_ns, attributes, error, events)

    def job(self, job: Job, place: Place) -> ReadableSpan:
        attributes = {
            "cltrace.job.name": job.name,
            "cltrace.job.size": job.size,
            "cltrace.job.item": job.item,
            "cltrace.job.finished": job.finished,
            # The exception's type is not recorded, and this is the conventions' word for that.
            "error.type": "_OTHER" if job.raised else None,
        }
        error = "left by an exception" if job.raised else None
        return self._span(job.name, place, job.start_ns, job.end_ns, attributes, error)

    def incident(
        self, facts: Facts, incident: Incident, place: Place, start_ns: int, end_ns: int
    ) -> ReadableSpan:
        readings = vars(incident.readings) if incident.readings else {}
        calls = [facts.call, facts.work.longest, *facts.work.unfinished]
        blamed = incident.suspects[0].call if incident.suspects else facts.call and facts.call.id
        attributes = {
            "error.type": code_name(incident.code) if incident.code else incident.kind,
            "opencl.api": incident.api,
            "opencl.code": incident.code,
            "opencl.device": incident.device,
            "cltrace.device.uuid": incident.device_uuid,
            "cltrace.device.index": incident.device_index,
            **{f"cltrace.readings.{name}": value for name, value in readings.items()},
            "node": incident.node,
            "cltrace.incident.id": incident.id,
            "cltrace.incident.kind": incident.kind,
            "cltrace.incident.cause": incident.cause,
            "cltrace.incident.confidence": incident.confidence,
            "cltrace.incident.suspects": [suspect.kernel for suspect in incident.suspects],
            "cltrace.incident.evidence": incident.evidence,
            "cltrace.incident.unseen": incident.unseen,
            "cltrace.incident.advice": incident.advice,
            "cltrace.incident.driver_lines": [
                line for event in incident.driver_events for line in event.lines[:16]
            ],
            "cltrace.memory.live_bytes": facts.memory.live,
            "cltrace.memory.peak_bytes": facts.memory.peak,
            "cltrace.job.name": incident.job,
            "cltrace.job.size": next((c.job_size for c in calls if c and c.id == blamed), None),
            "cltrace.job.item": incident.item,
            **_source(incident.site, incident.user_site),
        }
        events = [Event(incident.kind, None, self._wall(facts.time_ns))]
        name = f"incident {incident.cause}"
        return self._span(name, place, start_ns, end_ns, attributes, incident.summary, events)

    def _span(
        self,
        name: str,
        place: Place,
        start_ns: int,
        end_ns: int,
        attributes: Mapping[str, object],
        error: str | None,
        events: Sequence[Event] = (),
    ) -> ReadableSpan:
        return ReadableSpan(
            name,
            SpanContext(place.trace, place.span, False, _SAMPLED),
            SpanContext(place.trace, place.parent, False, _SAMPLED) if place.parent else None,
            self._resource,
            {key: _fitted(value) for key, value in attributes.items() if value not in (None, [])},
            events,
            status=Status() if error is None else Status(StatusCode.ERROR, error),
            start_time=self._wall(start_ns),
            end_time=self._wall(max(start_ns, end_ns)),
            instrumentation_scope=SCOPE,
        )

    def _wall(self, time_ns: int) -> int:
        return min(max(time_ns + self._wall_offset_ns, 0), _INT64_MAX)


def _source(site: str | None, user_site: str | None) -> dict[str, object]:
    file, _, line = (user_site or site or "").rpartition(":")
    if not line.isdecimal():
        return {}
    library = site if user_site not in (None, site) else None
    return {"code.file.path": file, "code.line.number": int(line), "cltrace.library_site": library}


def _fitted(value: object) -> Any:
    """OTLP's integers have 64 bits and a sign; an absurd size is what many calls fail on."""
    if isinstance(value, list):
        return [_fitted(each) for each in value]
    return _INT64_MAX if isinstance(value, int) and value > _INT64_MAX else value
