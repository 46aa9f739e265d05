"""gRPC: TLS, compression, and what a refusal means."""

import shutil
import subprocess

import grpc
import pytest
from structlog.testing import capture_logs

from cltrace_exporter.spans import Spans
from cltrace_exporter.spans.variables import read_config
from tests.spans.feeding import feed
from tests.spans.receiver import grpc_receiver

OTLP = "OTEL_EXPORTER_OTLP_"


@pytest.mark.parametrize(
    ("endpoint", "insecure", "target", "has_tls"),
    [
        ("", "", "localhost:4317", False),
        ("http://host:1/", "", "host:1", False),
        ("http://host:1", "false", "host:1", True),
        ("https://host:1", "true", "host:1", True),
        ("host:1", "", "host:1", True),
        ("host:1", "TRUE", "host:1", False),
        ("unix:///run/otlp", "true", "unix:///run/otlp", False),
    ],
)
def test_the_endpoint_and_insecure_decide_on_tls(endpoint, insecure, target, has_tls):
    environment = {"OTEL_TRACES_EXPORTER": "otlp", f"{OTLP}PROTOCOL": "grpc"}
    environment |= {f"{OTLP}ENDPOINT": endpoint, f"{OTLP}INSECURE": insecure}
    config = read_config(environment).grpc
    assert (config.target, config.tls is not None) == (target, has_tls)


@pytest.mark.parametrize(
    ("code", "is_bad_data"),
    [(grpc.StatusCode.UNAUTHENTICATED, False), (grpc.StatusCode.INVALID_ARGUMENT, True)],
)
def test_a_refusal_is_named_and_bad_data_is_told_from_the_rest(code, is_bad_data):
    with grpc_receiver() as receiver:
        receiver.refusals = [code]
        spans = Spans(1.0, receiver.env)
        answer = spans.for_incidents.export([])
        spans.close()
    assert code.name in answer.problem
    assert answer.is_bad_data == is_bad_data


@pytest.mark.skipif(not shutil.which("openssl"), reason="making a certificate needs openssl")
def test_spans_arrive_compressed_over_mutual_tls(worked, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    pem = certificate.read_bytes()
    credentials = grpc.ssl_server_credentials([(key.read_bytes(), pem)], pem, True)

    with grpc_receiver(credentials) as receiver:
        environment = receiver.env | {
            f"{OTLP}TRACES_CERTIFICATE": str(certificate),
            f"{OTLP}CLIENT_CERTIFICATE": str(certificate),
            f"{OTLP}CLIENT_KEY": str(key),
            f"{OTLP}COMPRESSION": "gzip",
            f"{OTLP}HEADERS": "Authorization=Basic%20YQ==",
        }
        spans = feed(Spans(1.0, environment), worked)

    assert (spans.sent, spans.dropped) == (len(receiver.spans), 0)
    assert receiver.headers[0]["authorization"] == "Basic YQ=="


@pytest.mark.parametrize(("suffix", "value"), [("CLIENT_KEY", "secret"), ("COMPRESSION", "zip")])
def test_a_bad_variable_turns_each_signal_off_with_one_line(suffix, value):
    environment = {f"{OTLP}ENDPOINT": "https://127.0.0.1:1", f"{OTLP}PROTOCOL": "grpc"}
    with capture_logs() as log:
        Spans(1.0, environment | {OTLP + suffix: value}).close()
    assert [line["event"] for line in log] == ["spans are off", "logs are off"]
    assert all(OTLP + suffix in line["problem"] for line in log)
    assert "secret" not in str(log)
