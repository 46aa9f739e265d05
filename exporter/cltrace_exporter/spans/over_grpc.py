"""OpenTelemetry's exporters for gRPC."""

import logging

import grpc
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

from cltrace_exporter.spans.config import LOGS, GrpcConfig


def exporter(
    signal: str, config: GrpcConfig, timeout_seconds: float
) -> OTLPLogExporter | OTLPSpanExporter:
    # Only its log says why a request failed, and it leaves out a line that is like the last.
    logging.getLogger("opentelemetry.exporter.otlp.proto.grpc.exporter").filters.clear()
    tls = config.tls
    return (OTLPLogExporter if signal == LOGS else OTLPSpanExporter)(
        config.target,
        insecure=tls is None,
        credentials=tls
        and grpc.ssl_channel_credentials(tls.authorities, tls.client_key, tls.client_certificate),
        headers=config.headers,
        timeout=timeout_seconds,
        compression=grpc.Compression.Gzip if config.gzip else grpc.Compression.NoCompression,
    )
