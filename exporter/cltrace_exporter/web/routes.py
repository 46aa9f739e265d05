"""/metrics, /healthz, /runbook, and who may see the front page, /incidents and /hazards."""

import gzip
import ipaddress
import time
from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from cltrace.reporters.html.page import render
from cltrace.store.store import FILE_NAME
from cltrace_exporter.daemon import Daemon
from cltrace_exporter.web import hazards, incidents
from cltrace_exporter.web.callers import may_read, uid_of_peer
from cltrace_exporter.web.front import FrontPage
from cltrace_exporter.web.missing import not_found
from cltrace_exporter.web.pages import StoreView, html_page
from cltrace_exporter.web.request import Request
from cltrace_exporter.web.response import Response, refusal

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_STUCK_SECONDS = 30
_GUARDED = {"/incidents": incidents.respond, "/hazards": hazards.respond}
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-real-ip")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Routes:
    def __init__(self, daemon: Daemon, on_loopback: bool, serve_incidents: bool | None) -> None:
        self._daemon = daemon
        self._on_loopback, self._serve_incidents = on_loopback, serve_incidents
        self._front = FrontPage(daemon.settings.folder)
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)

    def __call__(self, request: Request) -> Response:
        path, headers = request.path, request.headers
        if path == "/metrics":
            return self._metrics(headers)
        if path == "/healthz":
            return self._health()
        if path == "/":
            return self._front.respond(self._view_for(request), request)
        if path == "/runbook":
            return html_page(render("runbook.html"))
        for prefix, respond in _GUARDED.items():
            if path.startswith(prefix):
                view = self._view_for(request)
                if isinstance(view, Response):
                    return view
                return respond(view, path, request.query, headers.get("accept", ""))
        return not_found(
            path,
            headers.get("accept", ""),
            "cltrace-exporter serves /metrics, /healthz, /runbook, /incidents and /hazards.",
        )

    def _metrics(self, headers: Mapping[str, str]) -> Response:
        self._daemon.freshen()
        page = self._daemon.metrics.page() + generate_latest(self._registry)
        if "gzip" in headers.get("accept-encoding", ""):
            return Response(
                gzip.compress(page, 1), _METRICS_TYPE, headers={"Content-Encoding": "gzip"}
            )
        return Response(page, _METRICS_TYPE)

    def _health(self) -> Response:
        age = time.monotonic() - self._daemon.last_round
        if age > _STUCK_SECONDS:
            return refusal(HTTPStatus.SERVICE_UNAVAILABLE, f"Nothing was read for {age:.0f} s.")
        return Response(b"ok\n")

    def _view_for(self, request: Request) -> StoreView | Response:
        """What this caller may see, or why it may see nothing."""
        everything = StoreView(self._daemon.settings.state_folder)
        if self._serve_incidents:
            return everything
        # The name counts too: a web page can point a name of its own at the loopback address.
        is_local = self._on_loopback and is_loopback(_host_asked_for(request))
        if self._serve_incidents is False or not is_local:
            return refusal(
                HTTPStatus.FORBIDDEN,
                "These pages hold file paths and stacks, and are off at this address. "
                "Start the exporter with --serve-incidents to turn them on.",
            )
        if request.has_credentials:
            return everything
        # A proxy's own user says nothing of who is asking.
        is_relayed = any(name in request.headers for name in _PROXY_HEADERS)
        uid = None if is_relayed else uid_of_peer(request.peer, request.server)
        if uid is None:
            return refusal(
                HTTPStatus.FORBIDDEN,
                "The exporter cannot tell which user is asking, as behind a proxy. Give it a "
                "password with --web.config.file, or --serve-incidents to show all to everyone.",
            )
        if may_read(uid, everything.state_folder / FILE_NAME):
            return everything
        return StoreView(everything.state_folder, uid)


def _host_asked_for(request: Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', 'localhost')}").hostname or ""
    except ValueError:
        return ""
