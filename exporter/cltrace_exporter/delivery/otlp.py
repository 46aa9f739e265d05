"""The journal as OTLP logs, and its incidents as spans. Imported only if either is turned on."""

import json
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from opentelemetry.logs import LogRecord, SeverityNumber
from opentelemetry.sdk.logs import ReadableLogRecord
from opentelemetry.sdk.trace import ReadableSpan

from cltrace.diagnosis.incident import Incident
from cltrace.errors import CltraceError
from cltrace.plain import from_plain
from cltrace.reporters.opentelemetry import SCOPE
from cltrace.store.journal import DRIVER_EVENT, HAZARD, INCIDENT, REVISION, Entry
from cltrace.store.selection import clamped
from cltrace_exporter.delivery.courier import Receipt, Refused
from cltrace_exporter.delivery.dossiers import Dossier, Dossiers
from cltrace_exporter.spans import building
from cltrace_exporter.spans.backend import Backend

_ATTRIBUTES = {
    "node": "node",
    "event": "cltrace.event",
    "id": "cltrace.id",
    "revision": "cltrace.revision",
    "cause": "cltrace.cause",
    "confidence": "cltrace.confidence",
    "device": "opencl.device",
}
_REMEDY = "check the OTLP backend, or set {}=none if it takes no {}"


def _export(backend: Backend, items: list[Any]) -> int:
    """Returns how many the backend has left out."""
    answer = backend.export(items)
    if answer.problem is None or answer.is_partial:
        return len(items) - answer.accepted
    raise (Refused if answer.is_bad_data else CltraceError)(answer.problem)


class Logs:
    name = "logs"
    topics: Collection[str] = (INCIDENT, REVISION, HAZARD, DRIVER_EVENT)
    at_once = 32
    remedy = _REMEDY.format("OTEL_LOGS_EXPORTER", name)

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def prepare(self, entries: list[Entry]) -> Callable[[], Receipt]:
        return partial(self._send, entries)

    def _send(self, entries: list[Entry]) -> Receipt:
        lost = _export(self._backend, list(map(self._record, entries)))
        return Receipt(len(entries), len(entries) - lost, lost)

    def _record(self, entry: Entry) -> ReadableLogRecord:
        line = entry.line
        is_error = line["event"] == INCIDENT
        record = LogRecord(
            timestamp=clamped(entry.happened_ns),
            observed_timestamp=entry.wall_ns,
            severity_text="ERROR" if is_error else "WARN",
            severity_number=SeverityNumber.ERROR if is_error else SeverityNumber.WARN,
            body=json.dumps(line),
            attributes={
                to: line[key] for key, to in _ATTRIBUTES.items() if line.get(key) is not None
            },
            event_name=f"cltrace.{line['event'].replace(' ', '_')}",
        )
        if entry.recording and entry.process:
            resource = self._backend.resource(entry.recording, entry.process)
        else:
            resource = self._backend.own_resource(line["node"])
        return ReadableLogRecord(record, resource, SCOPE)

    def close(self) -> None:
        self._backend.close()


class IncidentSpans:
    name = "spans"
    topics: Collection[str] = (INCIDENT,)
    at_once = 2  # each with some 200 calls, within the 512 spans that backends expect
    remedy = _REMEDY.format("OTEL_TRACES_EXPORTER", name)

    def __init__(
        self, backend: Backend, dossiers: Dossiers, count: Callable[[int, int], None]
    ) -> None:
        """`count` is told how many spans were accepted, and how many were not."""
        self._backend = backend
        self._dossiers = dossiers
        self._count = count

    def prepare(self, entries: list[Entry]) -> Callable[[], Receipt]:
        found = [(entry, self._dossiers.of(entry.line["id"])) for entry in entries]
        wanted = sum(bool(dossier) or not entry.may_be_withdrawn for entry, dossier in found)
        kept = [(entry, dossier) for entry, dossier in found if dossier]
        return partial(self._send, kept, len(entries), wanted)

    def _send(self, found: list[tuple[Entry, Dossier]], passed: int, wanted: int) -> Receipt:
        spans = [span for entry, dossier in found for span in self._spans(entry, dossier)]
        rejected = _export(self._backend, spans) if spans else 0
        self._count(len(spans) - rejected, rejected)
        # The backend does not say which it rejected, and any of them may be an incident's own.
        sent = max(0, len(found) - rejected)
        return Receipt(passed, sent, wanted - sent)

    def _spans(self, entry: Entry, dossier: Dossier) -> list[ReadableSpan]:
        incident = from_plain(entry.line["incident"], Incident, "an incident")
        return building.of_incident(
            self._backend, dossier.facts, incident, dossier.calls, entry.span
        )

    def close(self) -> None:
        self._backend.close()
