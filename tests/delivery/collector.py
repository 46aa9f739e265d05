"""rotel, a real collector. It passes spans on by OTLP, and writes logs as ClickHouse takes them."""

import importlib.util
import json
import os
import socket
import subprocess
import sys
import sysconfig
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.spans.receiver import body_of
from tests.support.waiting import wait_for

# The columns that OpenTelemetry's collectors write.
_TABLE = """
CREATE TABLE otel_logs (
    Timestamp DateTime64(9), TraceId String, SpanId String, TraceFlags UInt8,
    SeverityText LowCardinality(String), SeverityNumber UInt8, ServiceName LowCardinality(String),
    Body String, ResourceSchemaUrl String, ResourceAttributes Map(LowCardinality(String), String),
    ScopeSchemaUrl String, ScopeName String, ScopeVersion String,
    ScopeAttributes Map(LowCardinality(String), String),
    LogAttributes Map(LowCardinality(String), String)
) ENGINE = Memory
"""
_ASK = """
import json, sys
from chdb import session
with session.Session() as clickhouse:
    answers = [clickhouse.query(each, "JSONEachRow").bytes().decode() for each in sys.argv[1:]]
print(json.dumps(answers))
"""


def _package(name):
    if found := importlib.util.find_spec(name):
        return Path(found.origin).parent
    reason = f"{name} is not installed; make test EXTRA=test-collector installs it"
    return pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)


class Collector:
    def __init__(self, place, receiver):
        self._place, self._receiver = place, receiver
        self._agent = _package("rotel") / "rotel-agent"
        _package("chdb")
        self.inserts = []  # the statement, and the file with its rows
        # Bound and not listening, so connections are refused, and nobody else takes the port.
        self._held = socket.socket()
        self._held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._held.bind(("127.0.0.1", 0))
        self._address = self._held.getsockname()
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self._address[1]}"}

    def close(self):
        self._held.close()

    @contextmanager
    def _clickhouse(self):
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                rows = collector._place / f"rows-{os.urandom(4).hex()}"
                rows.write_bytes(body_of(self))
                (statement,) = parse_qs(urlsplit(self.path).query)["query"]
                collector.inserts.append((statement, rows))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,)).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()

    @contextmanager
    def running(self):
        with self._clickhouse() as clickhouse:
            environment = {
                "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
                "ROTEL_OTLP_HTTP_ENDPOINT": f"127.0.0.1:{self._address[1]}",
                "ROTEL_OTLP_GRPC_ENDPOINT": "127.0.0.1:0",
                "ROTEL_EXPORTERS": "otlp,clickhouse",
                "ROTEL_EXPORTERS_TRACES": "otlp",
                "ROTEL_EXPORTERS_LOGS": "clickhouse",
                "ROTEL_EXPORTER_OTLP_ENDPOINT": self._receiver.env["OTEL_EXPORTER_OTLP_ENDPOINT"],
                "ROTEL_EXPORTER_OTLP_PROTOCOL": "http",
                "ROTEL_EXPORTER_CLICKHOUSE_ENDPOINT": clickhouse,
                "ROTEL_EXPORTER_CLICKHOUSE_COMPRESSION": "none",
            }
            with subprocess.Popen([self._agent, "start"], env=environment) as process:
                try:
                    wait_for(lambda: self._listens(process), "rotel to listen")
                    yield
                finally:
                    process.terminate()

    def _listens(self, process):
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(self._address) == 0

    def has_logged(self, text):
        return any(text.encode() in rows.read_bytes() for _, rows in self.inserts)

    def ask(self, *queries):
        """The rows of each, from ClickHouse itself."""
        loads = [
            f"INSERT INTO otel_logs {columns} FROM INFILE '{rows}' FORMAT RowBinary"
            for statement, rows in self.inserts
            for columns in [statement[statement.index("(") : statement.index(")") + 1]]
        ]
        printed = subprocess.check_output([sys.executable, "-c", _ASK, _TABLE, *loads, *queries])
        answers = json.loads(printed)[-len(queries) :]
        return [list(map(json.loads, each.splitlines())) for each in answers]
