"""OTLP receivers on a loopback port, which decode with opentelemetry-proto."""

import gzip
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from tests.support.waiting import wait_for


def _value(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(each) for each in value.array_value.values]
    return getattr(value, kind)


def _plain(attributes):
    return {each.key: _value(each.value) for each in attributes}


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    start: int
    end: int
    failed: bool
    attributes: dict
    events: dict
    resource: dict


@dataclass
class Log:
    line: dict
    attributes: dict
    resource: dict


class Receiver:
    def __init__(self):
        self.spans, self.headers, self.paths = [], [], []
        self.logs = []
        self.rejecting, self.status = 0, 200
        self.status_for = lambda body: self.status
        self.refusals = []  # gRPC's codes for the next requests
        self.answering = threading.Event()
        self.answering.set()
        self.env = {"no_proxy": "127.0.0.1", "OTEL_BSP_SCHEDULE_DELAY": "50"}

    def take(self, request, headers):
        self.headers.append({name.lower(): value for name, value in headers})
        self.answering.wait()
        self.spans += [
            Span(
                *(span.name, span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()),
                *(span.start_time_unix_nano, span.end_time_unix_nano),
                span.status.code == Status.STATUS_CODE_ERROR,
                _plain(span.attributes),
                {event.name: event.time_unix_nano for event in span.events},
                _plain(of_resource.resource.attributes),
            )
            for of_resource in request.resource_spans
            for of_scope in of_resource.scope_spans
            for span in of_scope.spans
        ]
        return ExportTraceServiceResponse(partial_success={"rejected_spans": self.rejecting})

    def take_logs(self, request):
        self.answering.wait()
        self.logs += [
            Log(
                json.loads(log.body.string_value),
                _plain(log.attributes),
                _plain(of_resource.resource.attributes),
            )
            for of_resource in request.resource_logs
            for of_scope in of_resource.scope_logs
            for log in of_scope.log_records
        ]
        return ExportLogsServiceResponse(partial_success={"rejected_log_records": self.rejecting})

    def lines(self, event):
        return [log.line for log in self.logs if log.line["event"] == event]

    def named(self, start):
        return [span for span in self.spans if span.name.startswith(start)]

    def children(self, parent):
        return [s for s in self.spans if (s.trace, s.parent) == (parent.trace, parent.id)]

    def wait_for(self, start):
        return wait_for(lambda: self.named(start), f"a span named {start}")


def body_of(request):
    if length := request.headers["Content-Length"]:
        return request.rfile.read(int(length))
    body = b""
    while size := int(request.rfile.readline(), 16):
        body += request.rfile.read(size + 2)[:-2]
    request.rfile.readline()
    return body


@contextmanager
def http_receiver():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            receiver.paths.append(self.path)
            body = body_of(self)
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            status, answer = receiver.status_for(body), b""
            if status == 200 and self.path.endswith("/logs"):
                request = ExportLogsServiceRequest.FromString(body)
                answer = receiver.take_logs(request).SerializeToString()
            elif status == 200:
                request = ExportTraceServiceRequest.FromString(body)
                answer = receiver.take(request, self.headers.items()).SerializeToString()
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a sender that has given up
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        receiver.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        try:
            yield receiver
        finally:
            receiver.answering.set()
            server.shutdown()


@contextmanager
def grpc_receiver(credentials=None):
    import grpc
    from opentelemetry.proto.collector.logs.v1 import logs_service_pb2_grpc as logs
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service

    receiver = Receiver()

    class Service(service.TraceServiceServicer):
        def Export(self, request, context):
            if receiver.refusals:
                context.abort(receiver.refusals.pop(0), "refused")
            return receiver.take(request, context.invocation_metadata())

    class Logs(logs.LogsServiceServicer):
        def Export(self, request, context):
            return receiver.take_logs(request)

    with ThreadPoolExecutor(4) as pool:
        server = grpc.server(pool)
        service.add_TraceServiceServicer_to_server(Service(), server)
        logs.add_LogsServiceServicer_to_server(Logs(), server)
        if credentials is None:
            endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        else:
            endpoint = f"https://127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
        server.start()
        receiver.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = endpoint
        receiver.env["OTEL_EXPORTER_OTLP_PROTOCOL"] = "grpc"
        try:
            yield receiver
        finally:
            receiver.answering.set()
            server.stop(0).wait()


@pytest.fixture(autouse=True)
def no_outside_backend(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
