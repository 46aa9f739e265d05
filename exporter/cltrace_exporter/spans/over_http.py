"""OpenTelemetry's exporters for HTTP, on a session that also reads the answer."""

from collections.abc import Callable
from contextlib import suppress

import requests
from google.protobuf.message import DecodeError
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from cltrace_exporter.spans.config import LOGS, OtlpConfig


def exporter(
    config: OtlpConfig, on_answer: Callable[[int, int], None]
) -> OTLPLogExporter | OTLPSpanExporter:
    """`on_answer` is told each status, and how many items were rejected. The exporter itself
    takes any answer that is no error for a full success."""

    def read(response: requests.Response, **_: object) -> None:
        rejected = 0
        if response.status_code == 200:
            with suppress(DecodeError):
                rejected = _rejected(config.signal, response.content)
        on_answer(response.status_code, rejected)

    session = requests.Session()
    session.hooks["response"].append(read)
    kind = OTLPLogExporter if config.signal == LOGS else OTLPSpanExporter
    return kind(config.endpoint, timeout=config.timeout_seconds, session=session)


def _rejected(signal: str, answer: bytes) -> int:
    if signal == LOGS:
        return int(
            ExportLogsServiceResponse.FromString(answer).partial_success.rejected_log_records
        )
    return int(ExportTraceServiceResponse.FromString(answer).partial_success.rejected_spans)
