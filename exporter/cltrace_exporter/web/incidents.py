"""The incident pages."""

from http import HTTPStatus
from pathlib import Path

from cltrace.plain import to_json
from cltrace.store.store import FILE_NAME, Selection, Store
from cltrace_exporter.web.response import Response, refusal


def respond(state_folder: Path, path: str, query: dict[str, str], accept: str) -> Response:
    """Runs on a request's thread, with a connection of its own to the store."""
    if path != "/incidents":
        return refusal(HTTPStatus.NOT_FOUND, "No such page.")
    with Store(state_folder / FILE_NAME) as store:
        return Response(to_json(store.verdicts(Selection())).encode(), "application/json")
