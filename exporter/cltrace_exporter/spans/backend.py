"""OpenTelemetry's OTLP exporters, made to say how many spans were accepted, and why not all."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import structlog
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from cltrace.errors import CltraceError
from cltrace.recording.model import Identity
from cltrace.text import printable
from cltrace_exporter.spans.variables import GRPC, Wishes


class _Complaints(logging.Handler):
    """Takes the SDK's log, which would otherwise put plain lines on stderr at every retry."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.first: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        # Its complaint about a header quotes the header.
        is_secret = record.name == "opentelemetry.util.re"
        text = "a header is malformed; URL-encode it" if is_secret else record.getMessage()
        self.first = self.first or text[:300]


class Backend:
    def __init__(self, wishes: Wishes) -> None:
        self._complaints = _Complaints()
        logger = logging.getLogger("opentelemetry")
        logger.handlers, logger.propagate = [self._complaints], False
        self._rejected = 0
        try:
            self._defaults, self._asked_for = Resource.create(), OTELResourceDetector().detect()
            self._exporter = self._grpc(wishes) if wishes.protocol == GRPC else self._http(wishes)
        except ImportError as error:
            raise CltraceError(
                f"the OTLP exporter cannot be imported ({error}); install 'cltrace[otlp]'"
            ) from error
        except Exception as error:  # the SDK's many variables fail in as many ways
            raise CltraceError(f"OpenTelemetry refuses its OTEL_* variables ({error})") from error
        if self._complaints.first:
            problem = printable(self._complaints.first)
            structlog.get_logger().warning("an OTEL_* variable is ignored", problem=problem)

    def resource(self, recording: str, process: Identity) -> Resource:
        own = {
            "service.name": process.app,
            "service.instance.id": recording,
            "host.name": process.host,
            "cltrace.app": process.app,
        }
        described = Resource({**own, "process.pid": process.pid % 2**63})
        return self._defaults.merge(described).merge(self._asked_for)

    def export(self, spans: Sequence[ReadableSpan]) -> tuple[int, str | None]:
        """Returns how many were accepted, and the problem if that is not all."""
        self._rejected, self._complaints.first = 0, None
        if self._exporter.export(spans) != SpanExportResult.SUCCESS:
            return 0, self._complaints.first or "the export failed"
        if self._rejected > 0:
            return max(0, len(spans) - self._rejected), "the backend rejected some spans"
        return len(spans), None

    def close(self) -> None:
        self._exporter.shutdown()

    def _http(self, wishes: Wishes) -> SpanExporter:
        import requests
        from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

        # The exporters take any answer that is no error for a full success, and do not read it.
        def read_answer(response: requests.Response, **_: object) -> None:
            self._rejected = 0 if response.status_code < 300 else wishes.batch_size
            if response.status_code == 200:
                with suppress(DecodeError):
                    answer = trace_service_pb2.ExportTraceServiceResponse()
                    answer.ParseFromString(response.content)
                    self._rejected = answer.partial_success.rejected_spans

        session = requests.Session()
        session.hooks["response"].append(read_answer)
        return OTLPSpanExporter(wishes.endpoint, timeout=wishes.timeout_seconds, session=session)

    def _grpc(self, wishes: Wishes) -> SpanExporter:
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

        backend = self

        class AnswerReading(OTLPSpanExporter):
            """There is no public way to the answer, and the stub is replaced on reconnecting."""

            def __setattr__(self, name: str, value: Any) -> None:
                def export(*args: Any, **options: Any) -> Any:
                    answer = value.Export(*args, **options)
                    backend._rejected = answer.partial_success.rejected_spans
                    return answer

                is_stub = name == "_client" and value is not None
                super().__setattr__(name, SimpleNamespace(Export=export) if is_stub else value)

        endpoint = wishes.endpoint or "http://localhost:4317"
        return AnswerReading(endpoint, timeout=wishes.timeout_seconds)
