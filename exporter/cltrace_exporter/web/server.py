"""Cheroot, with limits such that slow, many or oversized requests cannot tie it up."""

import logging
import os
import socket
import threading
from contextlib import suppress

import structlog
from cheroot import wsgi

from cltrace.errors import CltraceError
from cltrace.text import printable
from cltrace_exporter.web.application import Application
from cltrace_exporter.web.connections import MAX_CONNECTIONS, Connections

MAX_REQUEST_BYTES = 16384
# A connection that was closed to make room keeps its thread until its page has been made.
_MAX_THREADS = 4 * MAX_CONNECTIONS


class Server(wsgi.Server):
    """Listens once it is made. Each connection carries one request, on a thread of its own."""

    protocol = "HTTP/1.0"
    keep_alive_conn_limit = 0
    expiration_interval = 3600  # with no idle connections, there are none to look at
    max_request_header_size = MAX_REQUEST_BYTES

    def __init__(self, host: str, port: int, application: Application) -> None:
        # With this inherited, Cheroot would take descriptor 3 for its socket.
        os.environ.pop("LISTEN_PID", None)
        try:  # A name stands for its IPv4 address, whichever the resolver puts first.
            super().__init__(
                (host if ":" in host else socket.gethostbyname(host), port),
                application,
                server_name="cltrace-exporter",
                max=_MAX_THREADS,
                request_queue_size=128,
            )
            # Workers that the serving thread starts are daemons too, so no client delays the exit.
            self.numthreads = self._workers = 0
            self.ssl_adapter = Connections(application.config, self._add_worker_for)
            self.prepare()
        except (OSError, UnicodeError) as error:
            cause = str(error).rpartition("] ")[2].removesuffix(")")
            raise CltraceError(f"cannot listen on {host}:{port}: {cause}") from error

    @property
    def port(self) -> int:
        return int(self.bind_addr[1])

    def serve_in_background(self) -> None:
        threading.Thread(target=self.serve, name="http", daemon=True).start()

    def _add_worker_for(self, connections: int) -> None:
        if self._workers < min(connections, _MAX_THREADS):
            with suppress(RuntimeError):  # no thread to be had: it waits for one of the others
                self.requests.grow(1)
                self._workers += 1

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """Cheroot's hook. Any client can cause the lesser ones, and must not fill the log."""
        log = structlog.get_logger()
        write = log.error if level >= logging.CRITICAL else log.debug
        write("trouble with the HTTP server", problem=printable(msg))
