"""Turns calls, jobs and incidents into spans, off the main loop."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from opentelemetry.sdk.trace import ReadableSpan

from cltrace.detect.facts import STALL, Facts
from cltrace.diagnosis.incident import Incident
from cltrace.recording.calls import Call, CallMaker
from cltrace.recording.model import UNNAMED, Identity, Names
from cltrace.recording.records import NO_RECORDS, ROW_WORDS, Table, Words
from cltrace.reporters.opentelemetry import Job, Place, SpanMaker
from cltrace.store.journal import SpanPlace
from cltrace_exporter.spans.backend import Backend
from cltrace_exporter.spans.ids import derived


@dataclass(frozen=True)
class Origin:
    backend: Backend
    recording: str
    process: Identity
    wall_offset_ns: int

    def maker(self) -> SpanMaker:
        return SpanMaker(self.backend.resource(self.recording, self.process), self.wall_offset_ns)


def with_scopes(words: Words, scopes: Table) -> Table:
    """Each row beside its scope, so that the outbox may cut them anywhere."""
    paired = np.empty(len(words), [("words", words.dtype, ROW_WORDS), ("scope", scopes.dtype)])
    paired["words"], paired["scope"] = words, scopes
    return paired


def of_rows(origin: Origin, names: Names, last_ns: int, paired: Table) -> Iterator[ReadableSpan]:
    words, maker = np.ascontiguousarray(paired["words"]), origin.maker()
    calls = CallMaker(origin.process.pid, names).make(words, NO_RECORDS)
    spans = derived(origin.recording, "call", [call.id for call in calls]).tolist()
    scopes = paired["scope"][["trace_high", "trace_low", "span", "item"]].tolist()
    for call, span, (high, low, parent, item) in zip(calls, spans, scopes, strict=True):
        call.item = _item(item)
        yield maker.call(call, Place(high << 64 | low, span, parent), last_ns)


def _item(tail: bytes) -> str | None:
    return tail.decode(errors="ignore") or None  # the cut may fall within a character


def of_jobs(origin: Origin, names: Names, last_ns: int, jobs: Table) -> Iterator[ReadableSpan]:
    maker = origin.maker()
    for values in jobs.tolist():
        scope = dict(zip(jobs.dtype.names or (), values, strict=True))
        job = Job(
            name=names.jobs.get(scope["job"], UNNAMED),
            size=scope["job_size"] if math.isfinite(scope["job_size"]) else None,
            item=_item(scope["item"]),
            start_ns=scope["began"],
            end_ns=scope["ended"] or last_ns,
            raised=scope["raised"],
            finished=bool(scope["ended"]),
        )
        trace = scope["trace_high"] << 64 | scope["trace_low"]
        yield maker.job(job, Place(trace, scope["span"], scope["parent"]))


def of_incident(
    backend: Backend, facts: Facts, incident: Incident, calls: list[Call], place: SpanPlace | None
) -> list[ReadableSpan]:
    """The incident's span covers the calls before it, which are its children."""
    place = place or SpanPlace(facts.wall_ns - facts.time_ns)
    calls = calls or ([facts.call] if facts.call else [])
    maker = Origin(backend, facts.recording, facts.process, place.wall_offset_ns).maker()
    high, low, own = derived(incident.id, "incident", [0, 1, 2]).tolist()
    trace, parent = place.app_span or (high << 64 | low, 0)
    lasted_to = facts.last_ns if facts.kind == STALL else 0
    start_ns = min([facts.time_ns, *(call.start_ns for call in calls)])
    end_ns = max([facts.time_ns, lasted_to, *(call.end_ns or call.start_ns for call in calls)])
    spans = [maker.incident(facts, incident, Place(trace, own, parent), start_ns, end_ns)]
    ids = derived(facts.id, "call", [call.id for call in calls]).tolist()
    for call, span in zip(calls, ids, strict=True):
        spans.append(maker.call(call, Place(trace, span, own), end_ns))
    return spans


def parse_ids(trace: str, span: str) -> tuple[int, int] | None:
    """None unless both are valid; a recording is untrusted."""
    if re.fullmatch(r"[0-9a-f]{32}/[0-9a-f]{16}", f"{trace}/{span}"):
        ids = int(trace, 16), int(span, 16)
        return ids if all(ids) else None
    return None
