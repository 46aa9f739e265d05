"""What OpenTelemetry's standard environment variables ask for. An empty one counts as unset."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

import structlog

from cltrace.errors import CltraceError
from cltrace_exporter.spans.config import GRPC, HTTP, TRACES, ClientTls, GrpcConfig, OtlpConfig

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def read_config(environment: Mapping[str, str], signal: str = TRACES) -> OtlpConfig | None:
    """None if the signal is off. Raises CltraceError if it is wanted, but cannot be sent so."""
    values = {name: text.strip() for name, text in environment.items() if text.strip()}
    exporter_variable = f"OTEL_{signal}_EXPORTER"
    exporters = {name.strip() for name in values.get(exporter_variable, "").lower().split(",")}
    exporters.discard("")
    if values.get("OTEL_SDK_DISABLED", "").lower() == "true" or "none" in exporters:
        return None
    if exporters and "otlp" not in exporters:
        raise CltraceError(
            f"{exporter_variable}={values[exporter_variable]}: only otlp and none are known"
        )
    endpoint_variable = _otlp_variable(values, signal, "ENDPOINT")
    endpoint = values.get(endpoint_variable)
    if not exporters and endpoint is None:
        return None
    protocol_variable = _otlp_variable(values, signal, "PROTOCOL")
    protocol = values.get(protocol_variable, HTTP).lower()
    if protocol not in (HTTP, GRPC):
        raise CltraceError(f"{protocol_variable}={protocol}: only {HTTP} and {GRPC} are known")
    if endpoint is not None and not _is_endpoint(endpoint, protocol):
        raise CltraceError(f"{endpoint_variable} is not a URL such as http://HOST:PORT")
    if endpoint is not None and protocol == HTTP and signal not in endpoint_variable:
        endpoint = endpoint.removesuffix("/") + f"/v1/{signal.lower()}"
    headers = _headers(values, signal)
    if signal != TRACES:  # the batch processor's variables are about spans
        values = {name: text for name, text in values.items() if not name.startswith("OTEL_BSP_")}
    queue_size = math.ceil(_positive(values, "OTEL_BSP_MAX_QUEUE_SIZE", 2048))
    batch_size = math.ceil(_positive(values, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512))
    return OtlpConfig(
        signal,
        protocol,
        endpoint,
        timeout_seconds=min(
            # In seconds, as everywhere in OpenTelemetry's Python SDK.
            _positive(values, _otlp_variable(values, signal, "TIMEOUT"), 10),
            _positive(values, "OTEL_BSP_EXPORT_TIMEOUT", 30_000) / 1000,
        ),
        queue_size=queue_size,
        batch_size=min(batch_size, queue_size),
        delay_seconds=_positive(values, "OTEL_BSP_SCHEDULE_DELAY", 5000) / 1000,
        grpc=_grpc_config(values, signal, endpoint, headers) if protocol == GRPC else None,
    )


def _grpc_config(
    values: Mapping[str, str], signal: str, endpoint: str | None, headers: dict[str, str]
) -> GrpcConfig:
    endpoint = endpoint or "http://localhost:4317"
    url = urlsplit(endpoint)
    insecure = values.get(_otlp_variable(values, signal, "INSECURE"), str(url.scheme == "http"))
    tls = None
    if url.scheme == "https" or insecure.lower() != "true":
        tls = ClientTls(
            authorities=_file(values, signal, "CERTIFICATE"),
            client_key=_file(values, signal, "CLIENT_KEY"),
            client_certificate=_file(values, signal, "CLIENT_CERTIFICATE"),
        )
    compression_variable = _otlp_variable(values, signal, "COMPRESSION")
    compression = values.get(compression_variable, "none").lower()
    if compression not in ("gzip", "none"):
        raise CltraceError(f"{compression_variable}={compression}: only gzip and none are known")
    return GrpcConfig(url.netloc or endpoint, tls, compression == "gzip", tuple(headers.items()))


def _file(values: Mapping[str, str], signal: str, suffix: str) -> bytes | None:
    variable = _otlp_variable(values, signal, suffix)
    try:
        return Path(values[variable]).read_bytes() if variable in values else None
    except OSError as error:  # without the value, which may be the key itself by mistake
        raise CltraceError(f"{variable} names no readable file ({error.strerror})") from error


def _otlp_variable(values: Mapping[str, str], signal: str, suffix: str) -> str:
    own = f"OTEL_EXPORTER_OTLP_{signal}_{suffix}"
    return own if own in values else f"OTEL_EXPORTER_OTLP_{suffix}"


def _is_endpoint(text: str, protocol: str) -> bool:
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https"):
            return bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return protocol == GRPC  # which has forms of its own, such as HOST:PORT


def _headers(values: Mapping[str, str], signal: str) -> dict[str, str]:
    """The libraries would quote a bad header in the log, and headers hold secrets."""
    variable, headers = _otlp_variable(values, signal, "HEADERS"), {}
    for header in filter(str.strip, values.get(variable, "").split(",")):
        name, equals, value = (unquote(part).strip() for part in header.partition("="))
        if not (equals and _HEADER_NAME.fullmatch(name) and value.isascii()) or (
            not value.isprintable()
        ):
            raise CltraceError(f"{variable} is not a list of NAME=VALUE pairs in ASCII")
        headers[name.lower()] = value
    return headers


def _positive(values: Mapping[str, str], variable: str, default: float) -> float:
    try:
        number = float(values.get(variable, default))
    except ValueError:
        number = math.nan
    if 0 < number <= 1e9:
        return number
    structlog.get_logger().warning(f"{variable} is not a positive number; using {default:g}")
    return default
