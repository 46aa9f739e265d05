"""A small HTTP server that slow, many or oversized requests cannot tie up."""

import io
import socket
import socketserver
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

import structlog

from cltrace_exporter.web.response import Response, refusal

Routes = Callable[[str, Message], Response]

MAX_CONNECTIONS = 64
MAX_REQUEST_BYTES = 16384
REQUEST_SECONDS = 5.0
_SEND_SECONDS = 30.0


class _Handler(BaseHTTPRequestHandler):
    server: "Server"
    server_version, sys_version = "cltrace-exporter", ""
    error_content_type = "text/plain; charset=utf-8"
    error_message_format = "%(message)s\n"

    def handle(self) -> None:
        """One request a connection, read whole and within its limits before it is parsed."""
        self.requestline, self.request_version, self.command = "", "HTTP/1.0", ""
        request, deadline = b"", time.monotonic() + REQUEST_SECONDS
        try:
            while b"\r\n\r\n" not in request and b"\n\n" not in request:
                if len(request) >= MAX_REQUEST_BYTES:
                    self.send_error(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
                    return
                self.connection.settimeout(max(deadline - time.monotonic(), 1e-3))
                received = self.connection.recv(MAX_REQUEST_BYTES - len(request))
                if not received:
                    return
                request += received
        except TimeoutError:
            self.send_error(HTTPStatus.REQUEST_TIMEOUT)
            return
        self.connection.settimeout(_SEND_SECONDS)
        self.rfile.close()
        self.rfile = io.BytesIO(request)
        self.handle_one_request()

    def do_GET(self) -> None:
        try:
            response = self.server.routes(self.path, self.headers)
        except Exception:
            structlog.get_logger().exception("a request failed")
            response = refusal(
                HTTPStatus.INTERNAL_SERVER_ERROR, "The exporter's log has the cause."
            )
        self.send_response(response.status)
        headers = {"Content-Type": response.content_type, "X-Content-Type-Options": "nosniff"}
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are too many to log."""


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False
    allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, host: str, port: int, routes: Routes) -> None:
        self.routes = routes
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._connections: dict[socket.socket, None] = {}
        super().__init__((host, port), _Handler)

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(3600,), name="http", daemon=True).start()

    def process_request(self, request: Any, client_address: Any) -> None:
        # The oldest gives way, so that idle connections cannot shut a scrape out.
        self._connections[request] = None
        for oldest in list(self._connections)[:-MAX_CONNECTIONS]:
            self._connections.pop(oldest, None)
            with suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self._connections.pop(request, None)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Only a client that went away gets here."""
