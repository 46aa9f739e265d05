"""What a client sees of the HTTP server, whatever the route."""

import socket
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
from structlog.testing import capture_logs

from cltrace.errors import CltraceError
from cltrace_exporter.web import connections
from cltrace_exporter.web.application import Application
from cltrace_exporter.web.connections import MAX_CONNECTIONS
from cltrace_exporter.web.response import Response
from cltrace_exporter.web.server import MAX_REQUEST_BYTES, Server


def echo(request):
    if request.path == "/broken":
        raise RuntimeError("a bug")
    return Response(f"{request.path} {request.query} {request.headers.get('x-name')}".encode())


@contextmanager
def serving(host="127.0.0.1"):
    server = Server(host, 0, Application(echo))
    server.expiration_interval = 0.02  # how soon it notices `stop`
    server.serve_in_background()
    try:
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="module")
def server():
    with serving() as server:
        yield server


def connect(server):
    return socket.create_connection(server.bind_addr, timeout=30)


def ask(server, request):
    """The status, the headers and the body."""
    with connect(server) as connection, connection.makefile("rb") as answer:
        connection.sendall(request.encode())
        head, _, body = answer.read().decode().partition("\r\n\r\n")
    status, *headers = head.split("\r\n")
    return int(status.split()[1]), dict(each.split(": ", 1) for each in headers), body


@pytest.mark.parametrize("ending", ["\r\n", "\n"])
@pytest.mark.parametrize("path", ["/a", "//a"])
def test_a_request_reaches_its_route_and_the_connection_ends(server, path, ending):
    lines = [f"GET {path}?b=c%20d HTTP/1.1", "X-Name: e", "Connection: Keep-Alive", "", ""]

    status, headers, body = ask(server, ending.join(lines))

    assert (status, body) == (200, "/a {'b': 'c d'} e")
    assert headers.pop("Date")
    assert headers == {
        "Server": "cltrace-exporter",
        "Content-Type": "text/plain; charset=utf-8",
        "Content-Length": str(len(body)),
        "X-Content-Type-Options": "nosniff",
    }


def test_head_gives_the_length_without_the_body(server):
    status, headers, body = ask(server, "HEAD /a HTTP/1.0\r\n\r\n")
    assert (status, headers["Content-Length"], body) == (200, str(len("/a {} None")), "")


@pytest.mark.parametrize(
    ("request_text", "status"),
    [("POST /a HTTP/1.0\r\n\r\n", 501), ("nonsense\r\n\r\n", 400)],
)
def test_what_it_does_not_serve_is_refused(server, request_text, status):
    assert ask(server, request_text)[0] == status


@pytest.mark.parametrize("form", ["GET /{} HTTP/1.0\r\n\r\n", "GET / HTTP/1.0\r\nX: {}\r\n\r\n"])
def test_an_oversized_request_is_refused(server, form):
    assert ask(server, form.format("x" * (MAX_REQUEST_BYTES - 100)))[0] == 200
    assert ask(server, form.format("x" * MAX_REQUEST_BYTES))[0] in (413, 414)


def test_a_route_that_raises_is_logged_and_not_shown(server):
    with capture_logs() as log:
        status, _, body = ask(server, "GET /broken HTTP/1.0\r\n\r\n")
    assert (status, "a bug" in body) == (500, False)
    assert [line["event"] for line in log] == ["a request failed"]


def test_a_trickle_of_bytes_does_not_put_off_the_deadline(server, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.2)
    answer, give_up = b"", time.monotonic() + 5
    with connect(server) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\nX-Slow: ")
        connection.settimeout(0.05)
        while not answer and time.monotonic() < give_up:
            with suppress(TimeoutError):
                connection.send(b"x")
                answer = connection.recv(100)
    assert answer.startswith(b"HTTP/1.0 408")


def test_the_oldest_connection_gives_way(server, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 3600)
    with ExitStack() as held:
        oldest, *_ = [held.enter_context(connect(server)) for _ in range(MAX_CONNECTIONS)]

        assert ask(server, "GET / HTTP/1.0\r\n\r\n")[0] == 200
        assert oldest.recv(100) == b""


def test_it_listens_on_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6 loopback")
    with serving("::1") as server:
        assert ask(server, "GET / HTTP/1.0\r\n\r\n")[0] == 200


def test_a_port_in_use_is_one_line(server):
    with pytest.raises(CltraceError, match=rf"^cannot listen on 127.0.0.1:{server.port}: Address"):
        Server("127.0.0.1", server.port, Application(echo))
