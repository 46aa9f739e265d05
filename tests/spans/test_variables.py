import subprocess
import sys

import pytest
from structlog.testing import capture_logs

from cltrace_exporter.spans import Spans
from cltrace_exporter.spans.variables import read_config
from tests.spans.feeding import feed

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
URL = "http://127.0.0.1:1"  # only ever parsed
NO_LOGS = {"OTEL_LOGS_EXPORTER": "none"}


@pytest.mark.parametrize(
    "environment",
    [
        {},
        {ENDPOINT: " ", "OTEL_SERVICE_NAME": "x", "OTEL_EXPORTER_OTLP_PROTOCOL": "bad"},
        {"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": URL},
        {ENDPOINT: URL, "OTEL_SDK_DISABLED": "TRUE"},
        {ENDPOINT: URL, "OTEL_TRACES_EXPORTER": "none"},
    ],
)
def test_spans_are_off(environment):
    assert read_config(environment) is None


@pytest.mark.parametrize(
    ("environment", "protocol", "endpoint"),
    [
        ({"OTEL_TRACES_EXPORTER": "console, OTLP"}, "http/protobuf", None),
        ({ENDPOINT: f"{URL}/base/"}, "http/protobuf", f"{URL}/base/v1/traces"),
        ({ENDPOINT: "x", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": URL}, "http/protobuf", URL),
        ({ENDPOINT: "host:1", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"}, "grpc", "host:1"),
    ],
)
def test_spans_are_on(environment, protocol, endpoint):
    config = read_config(environment)
    assert (config.protocol, config.endpoint) == (protocol, endpoint)


@pytest.mark.parametrize(
    ("environment", "endpoint"),
    [
        ({ENDPOINT: URL}, f"{URL}/v1/logs"),
        ({ENDPOINT: "x", "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": URL}, URL),
        ({ENDPOINT: URL, "OTEL_TRACES_EXPORTER": "none"}, f"{URL}/v1/logs"),
        ({ENDPOINT: URL} | NO_LOGS, None),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": URL}, None),
    ],
)
def test_logs_have_variables_of_their_own(environment, endpoint):
    config = read_config(environment, "LOGS")
    assert (config and config.endpoint) == endpoint


def test_with_spans_off_there_is_no_thread_and_no_import():
    program = """
import sys, threading
import cltrace_exporter.daemon
cltrace_exporter.daemon.Spans(1.0).close()
assert "opentelemetry" not in sys.modules and threading.active_count() == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_TRACES_EXPORTER", "zipkin"),
        (ENDPOINT, "127.0.0.1:secret"),
        (ENDPOINT, "http://127.0.0.1:secret"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Bearer secret"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "key=secret%0Amore"),
    ],
)
def test_a_bad_variable_turns_spans_off_with_one_line(worked, receiver, variable, value):
    with capture_logs() as log:
        feed(Spans(1.0, receiver.env | NO_LOGS | {variable: value}), worked)
    (line,) = log
    assert variable in line["problem"]
    assert "secret" not in line["problem"]
    assert not receiver.headers


@pytest.mark.parametrize("value", ["many", "0", "-1", "nan", "inf"])
def test_a_bad_number_gives_way_to_the_default(value):
    with capture_logs() as log:
        assert read_config({ENDPOINT: URL, "OTEL_BSP_MAX_QUEUE_SIZE": value}).queue_size == 2048
    assert ["OTEL_BSP_MAX_QUEUE_SIZE" in line["event"] for line in log] == [True]


def test_a_missing_extra_is_one_line(worked, receiver, monkeypatch):
    monkeypatch.delitem(sys.modules, "cltrace_exporter.spans.over_http", raising=False)
    monkeypatch.delattr("cltrace_exporter.spans.over_http", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http.trace_exporter", None)
    with capture_logs() as log:
        feed(Spans(1.0, receiver.env | NO_LOGS), worked)
    assert ["cltrace[otlp]" in line["problem"] for line in log] == [True]
