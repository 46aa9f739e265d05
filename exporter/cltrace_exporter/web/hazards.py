"""The page of hazards."""

from dataclasses import replace
from http import HTTPStatus

from cltrace.diagnosis.hazards import judge_hazards
from cltrace.hazards import TITLES
from cltrace.reporters.html.page import render
from cltrace.store.store import Store
from cltrace_exporter.web.filters import Filters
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

_ROOTS = {"/hazards": "", "/hazards/": "../"}
_MOST_READ = 2000


def respond(view: StoreView, path: str, query: dict[str, str], accept: str) -> Response:
    if path not in _ROOTS:
        return refusal(HTTPStatus.NOT_FOUND, "No such page.")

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
            ignored=len(every) - len(found),
            silence=silence_in(store, selection, view.only_uid).about_hazards(),
            cut_at=_MOST_READ if len(read) == _MOST_READ else None,
            filters=filters,
            limitation=view.limitation,
            root=_ROOTS[path],
        )
        return html_page(page)

    return from_store(view, make)
