"""Facts as the store's rows hold them: JSON, with a tag for their kind."""

import json
from collections.abc import Mapping
from typing import TypeVar

from cltrace import hazards as hazard_kinds
from cltrace.detect.facts import KINDS, Facts
from cltrace.errors import CltraceError
from cltrace.hazards.base import HazardFacts
from cltrace.plain import from_plain, parse_json, to_plain

encode = json.JSONEncoder(check_circular=False, separators=(",", ":"), default=vars).encode
_T = TypeVar("_T")


class StoreError(CltraceError):
    pass


def facts_to_json(facts: Facts) -> str:
    return encode({"kind": facts.kind, **to_plain(facts)})


def facts_from_json(text: str, what: str) -> Facts:
    return _of_its_kind(text, "kind", KINDS, what)


def hazard_from_json(text: str, what: str) -> HazardFacts:
    hazard = _of_its_kind(text, "cause", hazard_kinds.KINDS, what)
    if not hazard.is_complete:
        raise StoreError(f"{what} is damaged (it lacks a call or a confidence)")
    return hazard


def _of_its_kind(text: str, tag: str, kinds: Mapping[str, type[_T]], what: str) -> _T:
    plain = parse_json(text, what)
    kind = kinds.get(str(plain.get(tag))) if isinstance(plain, dict) else None
    if kind is None:
        raise StoreError(f"{what} is damaged, or of a kind that only a newer cltrace knows")
    return from_plain(plain, kind, what)
