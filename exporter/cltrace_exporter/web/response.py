"""What a route answers."""

from dataclasses import dataclass, field
from http import HTTPStatus


@dataclass
class Response:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: HTTPStatus, cause: str) -> Response:
    return Response(f"{cause}\n".encode(), status=status)
