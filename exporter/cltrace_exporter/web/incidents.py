"""The incident pages: a list, and a report for each incident."""

import re
import threading
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from cltrace.driverlog.event import DriverEvent
from cltrace.errors import CltraceError
from cltrace.plain import to_json
from cltrace.reporters.html.driver_events import strays
from cltrace.reporters.html.gather import report_on_stored
from cltrace.reporters.html.page import content_security_policy, render, render_report
from cltrace.store.store import FILE_NAME, Selection, Store
from cltrace.text import printable
from cltrace_exporter.web.filters import BadFilter, filters_in, selection_of
from cltrace_exporter.web.response import Response, refusal

_PATH = re.compile(r"/incidents(?P<slash>/(?P<name>[\w-]{1,64})?)?", re.ASCII)
_DRIVER_EVENTS = "driver-events"
_EVENTS_READ, _VERDICTS_READ = 200, 1000
# An event can be joined to a stall that was found long before it.
_JOINED_WITHIN_NS = 3600 * 10**9
_QUEUE_SECONDS = 10
# One page at a time, so that readers cannot crowd out the daemon's own work.
_turn = threading.Lock()


def respond(state_folder: Path, path: str, query: dict[str, str], accept: str) -> Response:
    """Runs on a request's thread, with a connection of its own to the store."""
    route = _PATH.fullmatch(path)
    if route is None:
        return refusal(HTTPStatus.NOT_FOUND, "No such page.")
    if not _turn.acquire(timeout=_QUEUE_SECONDS):
        busy = refusal(HTTPStatus.SERVICE_UNAVAILABLE, "Other pages are being made; try again.")
        return replace(busy, headers={"Retry-After": "5"})
    try:
        as_json, filters = _wants_json(query, accept), filters_in(query)
        with Store(state_folder / FILE_NAME) as store:
            if route["name"] == _DRIVER_EVENTS:
                return _json(_stray_events(store, selection_of(filters)))
            if route["name"]:
                return _incident(store, route["name"], as_json)
            return _listing(store, filters, as_json, "./" if route["slash"] else "incidents/")
    except BadFilter as error:
        return refusal(HTTPStatus.BAD_REQUEST, str(error))
    except CltraceError as error:
        return refusal(HTTPStatus.SERVICE_UNAVAILABLE, printable(str(error)))
    finally:
        _turn.release()


def _wants_json(query: dict[str, str], accept: str) -> bool:
    asked = query.get("format")
    if asked and asked not in ("json", "html"):
        raise BadFilter("format", asked, "json or html")
    return asked == "json" if asked else "application/json" in accept and "text/html" not in accept


def _incident(store: Store, incident_id: str, as_json: bool) -> Response:
    found = store.incident(incident_id)
    if found is None:
        return refusal(HTTPStatus.NOT_FOUND, "No such incident here. It may have aged out.")
    facts, incident = found
    if as_json:
        return _json(incident)
    return _html(render_report(report_on_stored(store, facts, incident)))


def _listing(store: Store, filters: dict[str, str], as_json: bool, base: str) -> Response:
    selection = selection_of(filters)
    if as_json:
        return _json(store.verdicts(selection))
    found = store.verdicts(replace(selection, limit=selection.limit + 1))
    page = render(
        "listing.html",
        incidents=found[: selection.limit],
        older=found[-1].time if len(found) > selection.limit else None,
        events=_stray_events(store, selection),
        asked=filters,
        base=base,
    )
    return _html(page)


def _stray_events(store: Store, selection: Selection) -> list[DriverEvent]:
    """They have no app or cause, so only the device and the times choose among them."""
    events = [
        event
        for event in store.events(newest=_EVENTS_READ)
        if selection.device in (None, event.pci or "unknown")
        and (event.wall_ns is None or selection.since_ns <= event.wall_ns <= selection.until_ns)
    ]
    if not events:
        return []
    since = min(event.wall_ns or 0 for event in events) - _JOINED_WITHIN_NS
    return strays(events, store.verdicts(Selection(since_ns=since, limit=_VERDICTS_READ)))


def _headers() -> dict[str, str]:
    return {
        "Content-Security-Policy": f"{content_security_policy()}; frame-ancestors 'none'",
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
        "Vary": "Accept",
    }


def _json(value: object) -> Response:
    return Response(to_json(value).encode(), "application/json", headers=_headers())


def _html(page: str) -> Response:
    return Response(page.encode(), "text/html; charset=utf-8", headers=_headers())
