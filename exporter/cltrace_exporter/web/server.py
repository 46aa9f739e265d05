"""Cheroot, with TLS, and limits such that slow, many or oversized requests cannot tie it up."""

import io
import logging
import os
import socket
import ssl
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import structlog
from cheroot import wsgi
from cheroot.makefile import MakeFile
from cheroot.server import HTTPConnection, HTTPRequest

from cltrace.errors import CltraceError
from cltrace.text import printable
from cltrace_exporter.web.application import Application
from cltrace_exporter.web.tls import HTTPS_ONLY, Tls

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_CONNECTIONS = 64
MAX_REQUEST_BYTES = 16384
REQUEST_SECONDS = 5.0
_SEND_SECONDS = 30.0
# A connection that was closed to make room keeps its thread until its page has been made.
_MAX_THREADS = 4 * MAX_CONNECTIONS
_TLS_HANDSHAKE = b"\x16"


class _UntilDeadline(io.RawIOBase):
    """Cheroot's own time-out starts again with each byte."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection, self._deadline = connection, time.monotonic() + REQUEST_SECONDS

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self.timed().recv_into(buffer)

    def timed(self) -> socket.socket:
        self.connection.settimeout(max(self._deadline - time.monotonic(), 1e-3))
        return self.connection


class _Lines(io.BufferedReader):
    """Cheroot refuses the bare line feeds of a health check made with `echo` and `nc`."""

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(size)
        return line.rstrip(b"\r\n") + b"\r\n" if line.endswith(b"\n") else line


class _Request(HTTPRequest):
    def __init__(self, server: "Server", connection: "_Connection") -> None:
        super().__init__(server, connection, strict_mode=False)  # which refuses //incidents

    def simple_response(self, status: str, msg: str = "") -> None:
        is_too_large = status.startswith(("413", "414"))
        super().simple_response(
            "431 Request Header Fields Too Large" if is_too_large else status, msg
        )

    def respond(self) -> None:
        self.conn.socket.settimeout(_SEND_SECONDS)
        if self.conn.refusal:
            self.simple_response(*self.conn.refusal)
        else:
            super().respond()


class _Connection(HTTPConnection):
    RequestHandlerClass = _Request

    def __init__(self, server: "Server", sock: socket.socket, makefile: object = MakeFile) -> None:
        super().__init__(server, sock, makefile)
        self.rfile.close()
        self._reader = _UntilDeadline(sock)
        self.rfile = _Lines(self._reader)
        self._is_evicted = False
        self.refusal: tuple[str, str] | None = None

    def evict(self) -> None:
        self._is_evicted = True
        with suppress(OSError):  # SSLSocket's own would first turn the encryption off
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)

    def communicate(self) -> bool:
        if self._is_evicted:
            return False
        # Cheroot adds this to the request's environment, with or without TLS.
        self.ssl_env = {"SERVER_ADDR": self.server.bind_addr[0]}
        if config := self.server.config:
            config.refresh()
            try:
                if config.tls:
                    self._shake_hands(config.tls)
            except OSError as error:
                self.server.error_log(f"no TLS handshake with {self.remote_addr}: {error}")
                return False
        return bool(HTTPConnection.communicate(self))

    def _shake_hands(self, tls: Tls) -> None:
        """Cheroot's adapter would do it on the one thread that accepts, where any client can stall
        all others."""
        if self._reader.timed().recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE:
            self.refusal = ("400 Bad Request", HTTPS_ONLY)
            return
        self.wfile.close()
        secure = tls.context.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.socket = self._reader.connection = secure
        self.wfile = MakeFile(secure, "wb")
        self._reader.timed()
        secure.do_handshake()
        if not tls.admits(secure.getpeercert()):
            self.refusal = ("403 Forbidden", "The certificate is not in client_allowed_sans.\n")
        elif secure.getpeercert():  # which is empty unless it was verified
            self.ssl_env["SSL_CLIENT_VERIFY"] = "SUCCESS"

    def close(self) -> None:
        self.server.connections.pop(self, None)
        if isinstance(self.socket, ssl.SSLSocket):
            with suppress(OSError, ValueError):  # says goodbye, and waits for no answer
                self.socket.setblocking(False)
                self.socket.unwrap()
        with suppress(OSError):  # an exception here would stop the whole server
            super().close()
        with suppress(OSError):  # else its finalizer would try to send the rest, and complain
            self.wfile.close()


class Server(wsgi.Server):
    """Listens once it is made. Each connection carries one request, on a thread of its own."""

    ConnectionClass = _Connection
    protocol = "HTTP/1.0"
    keep_alive_conn_limit = 0
    expiration_interval = 3600  # with no idle connections, there are none to look at
    max_request_header_size = MAX_REQUEST_BYTES

    def __init__(self, host: str, port: int, application: Application) -> None:
        super().__init__(
            (host, port),
            application,
            server_name="cltrace-exporter",
            max=_MAX_THREADS,
            request_queue_size=128,
        )
        self.config = application.config
        self.connections: dict[_Connection, None] = {}  # oldest first
        # Workers that the serving thread starts are daemons too, so no client delays the exit.
        self.numthreads = self._workers = 0
        # With this inherited, Cheroot would take descriptor 3 for its socket.
        os.environ.pop("LISTEN_PID", None)
        self.prepare()

    @property
    def port(self) -> int:
        return int(self.bind_addr[1])

    def serve_in_background(self) -> None:
        threading.Thread(target=self.serve, name="http", daemon=True).start()

    def bind(self, family: int, type: int, proto: int = 0) -> object:
        host, port = self.bind_addr
        try:  # A name stands for its IPv4 address, whichever the resolver puts first.
            return super().bind(socket.AF_INET6 if ":" in host else socket.AF_INET, type, proto)
        except OSError as error:
            raise CltraceError(f"cannot listen on {host}:{port}: {error.strerror}") from error

    def process_conn(self, conn: _Connection) -> None:
        self.connections[conn] = None
        # The oldest gives way, so that idle connections cannot shut a scrape out.
        for oldest in list(self.connections)[:-MAX_CONNECTIONS]:
            oldest.evict()
        if self._workers < min(len(self.connections), _MAX_THREADS):
            with suppress(RuntimeError):  # no thread to be had: it waits for one of the others
                self.requests.grow(1)
                self._workers += 1
        super().process_conn(conn)

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """Any client can cause the lesser ones, and must not be able to fill the log."""
        log = structlog.get_logger()
        write = log.error if level >= logging.CRITICAL else log.debug
        write("trouble with the HTTP server", problem=printable(msg))
