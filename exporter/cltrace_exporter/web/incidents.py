"""The incident pages: a list, and a report for each incident."""

import re
from dataclasses import replace
from http import HTTPStatus

from cltrace.detect.facts import JobItem
from cltrace.diagnosis.causes import TITLES
from cltrace.diagnosis.incident import Incident
from cltrace.driverlog.event import DriverEvent
from cltrace.reporters.html.driver_events import strays
from cltrace.reporters.html.gather import report_on_stored
from cltrace.reporters.html.page import render, render_report
from cltrace.reporters.occurrences import leading_with
from cltrace.store.selection import Selection
from cltrace.store.store import Store
from cltrace_exporter.web.filters import Filters, loosely
from cltrace_exporter.web.missing import by_id, not_found
from cltrace_exporter.web.pages import (
    StoreView,
    form_again,
    from_store,
    html_page,
    json_page,
    wants_json,
)
from cltrace_exporter.web.response import Response, refusal
from cltrace_exporter.web.silence import silence_in

_PATH = re.compile(r"/incidents(?P<slash>/(?P<name>[^/]+)?)?")
_DRIVER_EVENTS = "driver-events"
_EVENTS_READ, _VERDICTS_READ = 200, 1000
# An event can be joined to a stall that was found long before it.
_JOINED_WITHIN_NS = 3600 * 10**9


def respond(view: StoreView, path: str, query: dict[str, str], accept: str) -> Response:
    route = _PATH.fullmatch(path)
    if route is None:
        return not_found(path, accept, "No such page.")

    def make(store: Store) -> Response:
        as_json, root = wants_json(query, accept), "../" if route["slash"] else ""
        if route["name"] not in (None, _DRIVER_EVENTS):
            key = by_id(store, "incidents", path, "" if as_json else accept, view.limitation)
            return _incident(store, key, as_json) if isinstance(key, str) else key
        filters = Filters(query, TITLES, store.choices("incidents"))
        if as_json or route["name"]:
            filters.require_sound()
            if route["name"]:
                return json_page(_stray_events(store, filters.selection))
            return json_page(_not_ignored(store, filters.selection)[0])
        if filters.problems:
            return form_again("listing.html", filters, accept, root)
        return _listing(store, filters, root, view)

    return from_store(view, make)


def _incident(store: Store, key: str, as_json: bool) -> Response:
    found = store.incident(key)
    if found is None:  # it was pruned just now
        return refusal(HTTPStatus.NOT_FOUND, "No such incident here.")
    facts, incident = found
    if as_json:
        return json_page(incident)
    return html_page(render_report(report_on_stored(store, facts, incident)))


def _listing(store: Store, filters: Filters, root: str, view: StoreView) -> Response:
    selection = filters.selection
    found, ignored = _not_ignored(store, replace(selection, limit=selection.limit + 1))
    page = render(
        "listing.html",
        incidents=[leading_with(each, selection.has_work) for each in found[: selection.limit]],
        unsure=_may_have_the_item(store, selection),
        older=found[-1].time if len(found) > selection.limit else None,
        events=_stray_events(store, selection),
        events_read=_EVENTS_READ,
        filters=filters,
        limitation=view.limitation,
        ignored=ignored,
        silence=silence_in(store, selection, view.only_uid),
        root=root,
    )
    return html_page(page)


def _not_ignored(store: Store, selection: Selection) -> tuple[list[Incident], int]:
    """With the number of ignored ones that lie among them."""
    rules = store.ignored()
    found: list[Incident] = []
    ignored = 0
    for incident in store.each_verdict(selection):
        if rules.has_incident(incident):
            ignored += 1
        else:
            found.append(incident)
        if len(found) == selection.limit:
            break
    return found, ignored


def _may_have_the_item(store: Store, selection: Selection) -> list[Incident]:
    """Those that do not match, but recurred for more items than are kept."""
    if not selection.item:
        return []
    every, _ = _not_ignored(store, replace(selection, item=None, limit=_VERDICTS_READ))
    return [
        each
        for each in every
        if each.has_unkept_items
        and (each.item or each.repeated_in)
        and not selection.has_work(_work_of(leading_with(each, selection.has_work)))
    ]


def _work_of(incident: Incident) -> JobItem:
    return JobItem(incident.job, incident.item)


def _stray_events(store: Store, selection: Selection) -> list[DriverEvent]:
    """They have no app or cause, so only the device and the times choose among them."""
    events = [
        event
        for event in store.events(newest=_EVENTS_READ)
        if (not selection.device or loosely(selection.device) == loosely(event.pci or "unknown"))
        and (event.wall_ns is None or selection.since_ns <= event.wall_ns <= selection.until_ns)
    ]
    if not events:
        return []
    since = min(event.wall_ns or 0 for event in events) - _JOINED_WITHIN_NS
    return strays(events, store.verdicts(Selection(since_ns=since, limit=_VERDICTS_READ)))
