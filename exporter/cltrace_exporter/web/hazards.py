"""The page of hazards."""

import re
from dataclasses import replace

from cltrace.detect.facts import JobItem
from cltrace.diagnosis.hazards import Hazard, judge_hazards
from cltrace.hazards import TITLES
from cltrace.reporters.html.gather import report_on_stored_hazard
from cltrace.reporters.html.page import render, render_report
from cltrace.store.selection import Selection
from cltrace.store.store import Store
from cltrace_exporter.web.filters import Filters
from cltrace_exporter.web.missing import by_id, not_found
from cltrace_exporter.web.pages import (
    StoreView,
    form_again,
    from_store,
    html_page,
    json_page,
    wants_json,
)
from cltrace_exporter.web.response import Response
from cltrace_exporter.web.silence import silence_in

_ROOTS = {"/hazards": "", "/hazards/": "../"}
_ONE = re.compile("/hazards/[^/]+")
_MOST_READ = 2000


def respond(view: StoreView, path: str, query: dict[str, str], accept: str) -> Response:
    if _ONE.fullmatch(path):
        return from_store(view, lambda store: _one(store, view, path, query, accept))
    if path not in _ROOTS:
        return not_found(path, accept, "No such page.")

    def make(store: Store) -> Response:
        as_json, filters = (
            wants_json(query, accept),
            Filters(query, TITLES, store.choices("hazards")),
        )
        if as_json:
            filters.require_sound()
        elif filters.problems:
            return form_again("hazard_listing.html", filters, accept, _ROOTS[path])
        selection = filters.selection
        read = store.hazards(replace(selection, limit=_MOST_READ))
        every, rules = judge_hazards(read, store.watchdog_limits()), store.ignored()
        found = [each for each in every if not rules.has_hazard(each.cause, each.kernels)]
        if as_json:
            return json_page(found[: selection.limit])
        page = render(
            "hazard_listing.html",
            hazards=found,
            unsure=_may_have_the_item(store, selection),
            ignored=len(every) - len(found),
            silence=silence_in(store, selection, view.only_uid).about_hazards(),
            cut_at=_MOST_READ if len(read) == _MOST_READ else None,
            filters=filters,
            limitation=view.limitation,
            root=_ROOTS[path],
        )
        return html_page(page)

    return from_store(view, make)


def _one(store: Store, view: StoreView, path: str, query: dict[str, str], accept: str) -> Response:
    as_json = wants_json(query, accept)
    key = by_id(store, "hazards", path, "" if as_json else accept, view.limitation)
    if isinstance(key, Response):
        return key
    facts = store.hazard(key)
    judged = judge_hazards([facts] if facts else [], store.watchdog_limits())
    if facts is None or not judged:
        return not_found(path, accept, "That has proved to be no hazard.")
    if as_json:
        return json_page(judged[0])
    return html_page(render_report(report_on_stored_hazard(store, facts)))


def _may_have_the_item(store: Store, selection: Selection) -> list[Hazard]:
    """Those that recurred, and whose first item is another."""
    if not selection.item:
        return []
    recurring = [
        each
        for each in store.hazards(replace(selection, item=None, limit=_MOST_READ))
        if each.count > 1 and each.item and not selection.has_work(JobItem(each.job, each.item))
    ]
    rules = store.ignored()
    return [
        each
        for each in judge_hazards(recurring, store.watchdog_limits())
        if each.is_above_possible and not rules.has_hazard(each.cause, each.kernels)
    ]
