"""Ids as people paste them, and a way onward from an address that leads nowhere."""

import re
from collections.abc import Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import Literal
from urllib.parse import unquote

from cltrace.reporters.html.page import render
from cltrace.store.store import Store
from cltrace_exporter.web.pages import html_page
from cltrace_exporter.web.response import Response, refusal

_CANDIDATES = 20
# An id from a sentence or a log line brings its quotes and its full stop along.
_PASTED = re.compile(r"\W*([0-9a-z]{1,64})\W*")


def not_found(path: str, accept: str, sentence: str, candidates: Sequence[str] = ()) -> Response:
    if "text/html" not in accept:
        return refusal(HTTPStatus.NOT_FOUND, " ".join([sentence, *candidates]))
    root = "../" * (path.count("/") - 1)
    page = render("missing.html", sentence=sentence, candidates=candidates, root=root)
    return replace(html_page(page), status=HTTPStatus.NOT_FOUND)


def by_id(
    store: Store,
    table: Literal["incidents", "hazards"],
    path: str,
    accept: str,
    limitation: str | None,
) -> str | Response:
    """The whole id that the path ends in. Its start is enough."""
    pasted = _PASTED.fullmatch(unquote(path.rpartition("/")[2]).lower())
    found = store.ids_from(pasted[1], table, _CANDIDATES) if pasted else []
    if len(found) == 1:
        return found[0]
    if found:
        return not_found(path, accept, f"The ids of several {table} begin so.", found)
    cause = "It may have aged out, or be another node's."
    if limitation:
        cause = f"It may be another user's. {limitation}"
    return not_found(path, accept, f"No such {table.removesuffix('s')} here. {cause}")
