"""What OpenTelemetry's standard environment variables ask for. An empty one counts as unset."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import structlog

from cltrace.errors import CltraceError

HTTP, GRPC = "http/protobuf", "grpc"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class Wishes:
    """The OTLP exporters read the remaining variables themselves."""

    protocol: str
    endpoint: str | None
    timeout_seconds: float
    queue_size: int
    batch_size: int
    delay_seconds: float


def read_wishes(environment: Mapping[str, str]) -> Wishes | None:
    """None if spans are off. Raises CltraceError if they are wanted, but cannot be sent so."""
    values = {name: text.strip() for name, text in environment.items() if text.strip()}
    exporters = {name.strip() for name in values.get("OTEL_TRACES_EXPORTER", "").lower().split(",")}
    exporters.discard("")
    if values.get("OTEL_SDK_DISABLED", "").lower() == "true" or "none" in exporters:
        return None
    if exporters and "otlp" not in exporters:
        raise CltraceError(
            f"OTEL_TRACES_EXPORTER={values['OTEL_TRACES_EXPORTER']}: only otlp and none are known"
        )
    endpoint_variable = _otlp_variable(values, "ENDPOINT")
    endpoint = values.get(endpoint_variable)
    if not exporters and endpoint is None:
        return None
    protocol_variable = _otlp_variable(values, "PROTOCOL")
    protocol = values.get(protocol_variable, HTTP).lower()
    if protocol not in (HTTP, GRPC):
        raise CltraceError(f"{protocol_variable}={protocol}: only {HTTP} and {GRPC} are known")
    if endpoint is not None and not _is_endpoint(endpoint, protocol):
        raise CltraceError(f"{endpoint_variable} is not a URL such as http://HOST:PORT")
    if endpoint is not None and protocol == HTTP and "_TRACES_" not in endpoint_variable:
        endpoint = endpoint.removesuffix("/") + "/v1/traces"
    _check_headers(values)
    queue_size = math.ceil(_positive(values, "OTEL_BSP_MAX_QUEUE_SIZE", 2048))
    batch_size = math.ceil(_positive(values, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512))
    return Wishes(
        protocol,
        endpoint,
        timeout_seconds=min(
            # In seconds, as everywhere in OpenTelemetry's Python SDK.
            _positive(values, _otlp_variable(values, "TIMEOUT"), 10),
            _positive(values, "OTEL_BSP_EXPORT_TIMEOUT", 30_000) / 1000,
        ),
        queue_size=queue_size,
        batch_size=min(batch_size, queue_size),
        delay_seconds=_positive(values, "OTEL_BSP_SCHEDULE_DELAY", 5000) / 1000,
    )


def _otlp_variable(values: Mapping[str, str], suffix: str) -> str:
    for_traces = f"OTEL_EXPORTER_OTLP_TRACES_{suffix}"
    return for_traces if for_traces in values else f"OTEL_EXPORTER_OTLP_{suffix}"


def _is_endpoint(text: str, protocol: str) -> bool:
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https"):
            return bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return protocol == GRPC  # which has forms of its own, such as HOST:PORT


def _check_headers(values: Mapping[str, str]) -> None:
    """The libraries would quote a bad header in the log, and headers hold secrets."""
    variable = _otlp_variable(values, "HEADERS")
    for header in filter(str.strip, values.get(variable, "").split(",")):
        name, equals, value = (unquote(part).strip() for part in header.partition("="))
        if not (equals and _HEADER_NAME.fullmatch(name) and value.isascii()) or (
            not value.isprintable()
        ):
            raise CltraceError(f"{variable} is not a list of NAME=VALUE pairs in ASCII")


def _positive(values: Mapping[str, str], variable: str, default: float) -> float:
    try:
        number = float(values.get(variable, default))
    except ValueError:
        number = math.nan
    if 0 < number <= 1e9:
        return number
    structlog.get_logger().warning(f"{variable} is not a positive number; using {default:g}")
    return default
