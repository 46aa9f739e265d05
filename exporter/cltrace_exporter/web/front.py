"""The front page: what `cltrace top` shows, and links to the other pages."""

import threading
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from cltrace.errors import CltraceError
from cltrace.evidence.live import Watch
from cltrace.reporters import activity
from cltrace.reporters.html.page import render
from cltrace.text import printable
from cltrace_exporter.web.filters import BadFilter
from cltrace_exporter.web.pages import StoreView, html_page, json_page, wants_json
from cltrace_exporter.web.request import Request
from cltrace_exporter.web.response import Response, refusal

_REFRESH_SECONDS = 5
_MOST_PROCESSES = 50
_LARGEST_RING = 64 * 2**20
_QUEUE_SECONDS = 3


class FrontPage:
    """It reads the recordings on the request's thread, and costs nothing while nobody looks."""

    def __init__(self, folder: Path) -> None:
        self._watch = Watch([folder], _LARGEST_RING)
        self._turn = threading.Lock()

    def respond(self, view: StoreView | Response, request: Request) -> Response:
        """`view` is what /incidents would show this caller, or its refusal."""
        try:
            as_json = wants_json(request.query, request.headers.get("accept", ""))
        except BadFilter as error:
            return refusal(HTTPStatus.BAD_REQUEST, str(error))
        if isinstance(view, Response):
            return view if as_json else _without_processes(view.body.decode().strip())
        if not self._turn.acquire(timeout=_QUEUE_SECONDS):
            busy = refusal(HTTPStatus.SERVICE_UNAVAILABLE, "Others are looking; try again.")
            return replace(busy, headers={"Retry-After": "5"})
        try:
            present = self._watch.present(view.only_uid)
        except CltraceError as error:
            cause = printable(str(error))
            failure = refusal(HTTPStatus.SERVICE_UNAVAILABLE, cause)
            return failure if as_json else _without_processes(cause)
        finally:
            self._turn.release()
        if as_json:
            return json_page(present.processes)
        is_paused = "paused" in request.query
        page = render(
            "front.html",
            refusal=None,
            present=present,
            words=activity,
            limitation=view.limitation,
            is_paused=is_paused,
            refresh_seconds=_REFRESH_SECONDS,
            most_processes=_MOST_PROCESSES,
        )
        response = html_page(page)
        if not is_paused:
            response.headers["Refresh"] = str(_REFRESH_SECONDS)
        return response


def _without_processes(why: str) -> Response:
    return html_page(render("front.html", refusal=why))
