"""What Cheroot reads from and writes to: each client's stream, with TLS and a deadline.

Cheroot's own adapter shakes hands on the one thread that accepts, where any client can stall all
others, and its time-out starts again with each byte.
"""

import io
import re
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from cheroot.ssl import Adapter

from cltrace_exporter.web.application import REFUSAL
from cltrace_exporter.web.config import WebConfig
from cltrace_exporter.web.tls import Tls

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_CONNECTIONS = 64
REQUEST_SECONDS = 5.0
_SEND_SECONDS = 30.0
_TLS_HANDSHAKE = b"\x16"
_EXTRA_SLASHES = re.compile(rb"^([A-Z]+ )/+(?=/)")


class _Stream(io.RawIOBase):
    """The first read sets it up, on the connection's own thread."""

    def __init__(
        self, client: socket.socket, config: WebConfig | None, on_close: Callable[[], object]
    ) -> None:
        self.environment = {"SERVER_ADDR": client.getsockname()[0]}
        self._socket = client
        self._config = config
        self._on_close = on_close
        self._deadline = time.monotonic() + REQUEST_SECONDS
        self._is_set_up = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if not self._is_set_up and self._config:
            self._config.refresh()
            try:
                if tls := self._config.tls:
                    self._shake_hands(tls)
            except OSError:
                return 0
        self._is_set_up = True
        return self._timed().recv_into(buffer)

    def write(self, data: Any) -> int:
        self._socket.settimeout(_SEND_SECONDS)
        self._socket.sendall(data)
        return len(data)

    def close(self) -> None:
        self._on_close()
        if isinstance(self._socket, ssl.SSLSocket):
            with suppress(OSError, ValueError):  # says goodbye, and waits for no answer
                self._socket.setblocking(False)
                self._socket.unwrap()
            self._socket.close()
        super().close()

    def _timed(self) -> socket.socket:
        self._socket.settimeout(max(self._deadline - time.monotonic(), 1e-3))
        return self._socket

    def _shake_hands(self, tls: Tls) -> None:
        if self._timed().recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE:
            self.environment[REFUSAL] = "plain"
            return
        # On a second descriptor, since wrapping takes it over, and Cheroot closes its own.
        secure = tls.context.wrap_socket(self._socket.dup(), True, do_handshake_on_connect=False)
        self._socket = secure
        self._timed()
        secure.do_handshake()
        if not tls.admits(secure.getpeercert()):
            self.environment[REFUSAL] = "certificate"
        elif secure.getpeercert():  # which is empty unless it was verified
            self.environment["SSL_CLIENT_VERIFY"] = "SUCCESS"


class _Lines(io.BufferedReader):
    """Cheroot refuses the bare line feeds of a health check made with `echo` and `nc`, and the
    //incidents that a proxy may send."""

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(size)
        line = _EXTRA_SLASHES.sub(rb"\1", line).rjust(len(line))  # a short piece reads as the last
        return line.rstrip(b"\r\n") + b"\r\n" if line.endswith(b"\n") else line


class Connections(Adapter):
    """Also without TLS. `on_count` is told how many there are, as each is accepted."""

    def __init__(self, config: WebConfig | None, on_count: Callable[[int], None]) -> None:
        super().__init__(None, None)
        self._config = config
        self._on_count = on_count
        self._streams: dict[socket.socket, _Stream] = {}  # oldest first

    def bind(self, sock: socket.socket) -> socket.socket:
        return sock

    def wrap(self, sock: socket.socket) -> tuple[socket.socket, dict[str, str]]:
        stream = _Stream(sock, self._config, lambda: self._streams.pop(sock, None))
        self._streams[sock] = stream
        # The oldest gives way, so that idle connections cannot shut a scrape out.
        for oldest in list(self._streams)[:-MAX_CONNECTIONS]:
            with suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)
        self._on_count(len(self._streams))
        return sock, stream.environment

    def get_environ(self) -> dict[str, str]:
        return {}

    def makefile(self, sock: socket.socket, mode: str = "r", bufsize: int = -1) -> io.IOBase:
        return _Lines(self._streams[sock]) if "r" in mode else self._streams[sock]
