"""What a route is asked."""

from collections.abc import Mapping
from dataclasses import dataclass

Address = tuple[str, int]


@dataclass(frozen=True)
class Request:
    path: str
    query: dict[str, str]
    headers: Mapping[str, str]  # by lower-case name
    peer: Address
    server: Address
    has_credentials: bool  # a password or a certificate that the operator gave out was checked
