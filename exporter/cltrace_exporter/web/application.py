"""The routes as a WSGI application."""

from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from urllib.parse import parse_qsl

import structlog

from cltrace_exporter.web.config import WebConfig
from cltrace_exporter.web.request import Request
from cltrace_exporter.web.response import Response, refusal
from cltrace_exporter.web.tls import HTTPS_ONLY

Environment = Mapping[str, str]
StartResponse = Callable[[str, list[tuple[str, str]]], object]

# The key under which a connection asks for its request to be refused, and its values.
REFUSAL = "cltrace.refusal"
_REFUSALS = {
    "plain": (HTTPStatus.BAD_REQUEST, HTTPS_ONLY.strip()),
    "certificate": (HTTPStatus.FORBIDDEN, "The certificate is not in client_allowed_sans."),
}


class Application:
    def __init__(
        self, routes: Callable[[Request], Response], config: WebConfig | None = None
    ) -> None:
        self.config = config
        self._routes = partial(config.guard, routes) if config else routes

    def __call__(self, environment: Environment, start_response: StartResponse) -> list[bytes]:
        method = environment["REQUEST_METHOD"]
        response = self._respond(method, environment)
        headers = {
            "Content-Type": response.content_type,
            "X-Content-Type-Options": "nosniff",
            **response.headers,
            "Content-Length": str(len(response.body)),
        }
        start_response(f"{response.status.value} {response.status.phrase}", list(headers.items()))
        return [] if method == "HEAD" else [response.body]

    def _respond(self, method: str, environment: Environment) -> Response:
        if REFUSAL in environment:
            return refusal(*_REFUSALS[environment[REFUSAL]])
        if method not in ("GET", "HEAD"):
            return refusal(HTTPStatus.NOT_IMPLEMENTED, f"Unsupported method ({method!r})")
        try:
            return self._routes(_request(environment))
        except Exception:
            structlog.get_logger().exception("a request failed")
            return refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "The exporter's log has the cause.")


def _request(environment: Environment) -> Request:
    path, _, query = environment["REQUEST_URI"].partition("?")
    headers = {
        name.removeprefix("HTTP_").replace("_", "-").lower(): value
        for name, value in environment.items()
        if name.startswith("HTTP_")
    }
    return Request(
        path,
        dict(parse_qsl(query)),
        headers,
        peer=(environment["REMOTE_ADDR"], int(environment["REMOTE_PORT"])),
        server=(environment["SERVER_ADDR"], int(environment["SERVER_PORT"])),
        has_credentials=environment.get("SSL_CLIENT_VERIFY") == "SUCCESS",
    )
