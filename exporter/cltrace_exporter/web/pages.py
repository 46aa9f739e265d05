"""What the pages made from the store share: their turn, their format and their headers."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path

from cltrace.errors import CltraceError
from cltrace.plain import to_json
from cltrace.reporters.html.page import content_security_policy, render
from cltrace.store.store import FILE_NAME, Store
from cltrace.text import printable
from cltrace_exporter.web.filters import BadFilter, Filters, complaint
from cltrace_exporter.web.response import Response, refusal

_QUEUE_SECONDS = 10
# One page at a time, so that readers cannot crowd out the daemon's own work.
_turn = threading.Lock()


@dataclass(frozen=True)
class StoreView:
    """The part of the store that a caller may see."""

    state_folder: Path
    only_uid: int | None = None

    @property
    def limitation(self) -> str | None:
        if self.only_uid is None:
            return None
        return (
            f"You see only what came from your own recordings (uid {self.only_uid}). To see all "
            f"users', join the group that can read {self.state_folder}, or ask the operator for "
            "a password."
        )


def from_store(view: StoreView, make: Callable[[Store], Response]) -> Response:
    """Runs on a request's thread, with a connection of its own to the store."""
    if not _turn.acquire(timeout=_QUEUE_SECONDS):
        busy = refusal(HTTPStatus.SERVICE_UNAVAILABLE, "Other pages are being made; try again.")
        return replace(busy, headers={"Retry-After": "5"})
    try:
        with Store(view.state_folder / FILE_NAME) as store:
            if view.only_uid is not None:
                store.narrow_to(view.only_uid)
            return make(store)
    except BadFilter as error:
        return refusal(HTTPStatus.BAD_REQUEST, str(error))
    except CltraceError as error:
        return refusal(HTTPStatus.SERVICE_UNAVAILABLE, printable(str(error)))
    finally:
        _turn.release()


def wants_json(query: dict[str, str], accept: str) -> bool:
    asked = query.get("format")
    if asked and asked not in ("json", "html"):
        raise BadFilter(complaint("format", asked, "json or html"))
    return asked == "json" if asked else "application/json" in accept and "text/html" not in accept


def form_again(template: str, filters: Filters, accept: str, root: str) -> Response:
    """For filters with a problem. A browser gets the form back; a script, the lines alone."""
    if "text/html" not in accept:
        filters.require_sound()
    page = html_page(render(template, filters=filters, root=root))
    return replace(page, status=HTTPStatus.BAD_REQUEST)


def _headers() -> dict[str, str]:
    return {
        "Content-Security-Policy": f"{content_security_policy()}; frame-ancestors 'none'",
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
        "Vary": "Accept",
    }


def json_page(value: object) -> Response:
    return Response(to_json(value).encode(), "application/json", headers=_headers())


def html_page(page: str) -> Response:
    return Response(page.encode(), "text/html; charset=utf-8", headers=_headers())
