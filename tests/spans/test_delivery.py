"""Spans reach the backend or are counted, and a bad backend holds nothing up."""

import socket

import pytest

from cltrace_exporter.spans import Spans
from tests.spans.feeding import feed, feed_batches
from tests.spans.receiver import grpc_receiver, http_receiver
from tests.support import cases
from tests.support.exporter import running_exporter
from tests.support.waiting import wait_for

SENT, DROPPED = "cltrace_spans_sent_total", "cltrace_spans_dropped_total"
either_protocol = pytest.mark.parametrize("receiving", [http_receiver, grpc_receiver])


@pytest.fixture(scope="module")
def total(worked):
    with http_receiver() as receiver:
        return feed(Spans(1.0, receiver.env), worked).sent


@either_protocol
def test_the_exporter_follows_the_standard_variables(lab, worked, total, receiving):
    with receiving() as receiver:
        env = receiver.env | {
            "OTEL_EXPORTER_OTLP_HEADERS": "x-tenant=a%20b",
            "OTEL_SERVICE_NAME": "imaging",
            "OTEL_RESOURCE_ATTRIBUTES": "team=gpu,host.name=renamed",
        }
        with running_exporter(lab, "--dir", worked.folder, "--trace-share", 1, env=env) as exporter:
            exporter.wait_for(SENT, total)
            assert exporter.value(DROPPED) == 0
    assert len(receiver.spans) == total
    assert receiver.headers[0]["x-tenant"] == "a b"
    assert set(receiver.paths) <= {"/v1/traces", "/v1/logs"}
    assert [log.resource["team"] for log in receiver.logs] == ["gpu"]
    expected = {"service.name": "imaging", "team": "gpu", "host.name": "renamed"}
    assert all(expected.items() <= span.resource.items() for span in receiver.spans)


def test_a_live_fault_arrives_with_the_drivers_words(lab, receiver):
    with running_exporter(lab, env=receiver.env):
        cases.random_fault(lab, runs=1)
        (incident,) = receiver.wait_for("incident")
    assert (incident.name, incident.parent) == ("incident kernel_fault", "")
    assert "Xid" in incident.attributes["cltrace.incident.driver_lines"][0]
    assert "warp" in incident.attributes["cltrace.incident.suspects"]
    assert receiver.children(incident)


def test_spans_that_the_backend_rejects_are_not_counted_as_sent(worked, total, receiver):
    receiver.rejecting = 1
    spans = feed(Spans(1.0, receiver.env), worked)
    assert (spans.sent, spans.dropped) == (total - len(receiver.headers), len(receiver.headers))


def test_a_refused_request_is_counted(worked, total, receiver):
    receiver.status = 401
    spans = feed(Spans(1.0, receiver.env), worked)
    assert (spans.sent, spans.dropped) == (0, total)


def test_jobs_push_calls_out_of_a_full_queue(worked, receiver):
    receiver.answering.clear()
    spans = Spans(1.0, receiver.env | {"OTEL_BSP_MAX_QUEUE_SIZE": "4"})
    feed_batches(spans, worked)
    wait_for(lambda: receiver.headers, "the first request")
    feed_batches(spans, worked)
    receiver.answering.set()
    spans.close()
    assert not any(span.name.startswith("cl") for span in receiver.spans[-4:])
    assert spans.sent == len(receiver.spans) <= 8 < spans.sent + spans.dropped


@either_protocol
def test_a_backend_that_hangs_holds_up_neither_metrics_nor_the_end(lab, worked, total, receiving):
    """With these time-outs, whatever waited for the backend would outlast the test."""
    flags = ("--dir", worked.folder, "--trace-share", 1)
    with receiving() as receiver:
        receiver.answering.clear()
        env = receiver.env | {
            "OTEL_EXPORTER_OTLP_TIMEOUT": "3600",
            "OTEL_BSP_EXPORT_TIMEOUT": "3600000",
            "OTEL_BSP_MAX_QUEUE_SIZE": "4",
        }
        with running_exporter(lab, *flags, env=env) as exporter:
            wait_for(lambda: receiver.headers, "the first request")
            exporter.wait_for("cltrace_incidents_total", 1)
            assert exporter.value(DROPPED) > 0
        assert exporter.process.returncode == 0
    with receiving() as receiver, running_exporter(lab, *flags, env=receiver.env) as restarted:
        (incident,) = receiver.wait_for("incident")
        restarted.wait_for(SENT, len(receiver.children(incident)) + 1)
        assert restarted.value(SENT) + restarted.value(DROPPED) == total


def test_an_absent_backend_is_logged_once_and_only_healthy_spans_are_dropped(lab, worked):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held, so that nobody else can listen there
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "0.2",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }
        with running_exporter(lab, "--dir", worked.folder, "--trace-share", 1, env=env) as exporter:
            exporter.wait_for("cltrace_delivery_backlog", 2)
            wait_for(lambda: exporter.value(DROPPED), "spans to be dropped")
            assert exporter.value(SENT) == exporter.value("cltrace_delivery_lost_total") == 0
    assert sorted(e["event"] for e in exporter.log() if e["level"] == "error") == [
        "trouble with the OTLP backend",
        "trouble with the delivery of logs",
        "trouble with the delivery of spans",
    ]
