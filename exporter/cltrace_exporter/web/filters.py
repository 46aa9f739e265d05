"""Turns the query of a page into a selection. Links from Grafana and alerts come this way."""

import re
import time
from collections.abc import Collection, Mapping

from cltrace.errors import CltraceError
from cltrace.store.owners import OWNER_FILTERS
from cltrace.store.selection import Choices, Selection
from cltrace.text import listed, printable
from cltrace_exporter.web.times import Period, period_of

_NAMES = ("app", "cause", "device", "job", "item", "since", "until", "limit", *OWNER_FILTERS)
_ANY = ("", "All", "$__all", ".*")
_MAX_LIMIT = 1000
_A_TIME = "a time: give 2025-03-01, 2025-03-01 22:00 (UTC), today, now-6h or seconds since 1970"


class BadFilter(CltraceError):
    pass


def complaint(name: str, value: str, wanted: str) -> str:
    return f"{name}={printable(value[:80])} is not {wanted}."


def loosely(name: str) -> str:
    """What is left of a name when it has been read off a page and typed again."""
    return "".join(printable(name.strip()).casefold().split())


class Filters:
    """What was asked for, what that selects, and what is wrong with it, field by field."""

    def __init__(self, query: Mapping[str, str], causes: Mapping[str, str], known: Choices) -> None:
        self.causes, self.known = causes, known
        self.asked = {n: query[n] for n in _NAMES if query.get(n, "").strip() not in _ANY}
        self.problems: dict[str, str] = {}
        everything, now_ns = Selection(), time.time_ns()
        since, until = self._period("since", now_ns), self._period("until", now_ns)
        if since and until and until.last_ns < since.first_ns:
            self._refuse("until", "later than since")
        given = {name: text.strip() for name, text in self.asked.items()}
        self.selection = Selection(
            app=self._among("app", known.apps),
            cause=self._cause(),
            device=self._among("device", known.devices),
            since_ns=since.first_ns if since else everything.since_ns,
            until_ns=until.last_ns if until else everything.until_ns,
            limit=self._limit() or everything.limit,
            owner={name: given[name] for name in OWNER_FILTERS if name in given},
            job=given.get("job"),
            item=given.get("item"),
        )

    def require_sound(self) -> None:
        if self.problems:
            raise BadFilter("\n".join(self.problems.values()))

    def _refuse(self, name: str, wanted: str) -> None:
        self.problems[name] = complaint(name, self.asked[name], wanted)

    def _among(self, name: str, known: Collection[str]) -> str | None:
        """One that is not known is no mistake: it has had no incident."""
        text = self.asked.get(name)
        if text is None or text in known:
            return text
        alike = [each for each in known if each == text.strip()]
        alike = alike or [each for each in known if loosely(each) == loosely(text)]
        if len(alike) > 1:
            self._refuse(name, f"one {name}: it could be {printable(listed(alike, 'or'))}")
        return alike[0] if alike else text

    def _cause(self) -> str | None:
        if "cause" not in self.asked:
            return None
        for cause, title in self.causes.items():
            if loosely(self.asked["cause"]) in (cause, loosely(title)):
                return cause
        self._refuse("cause", f"one of {', '.join(self.causes)}")
        return None

    def _limit(self) -> int | None:
        if "limit" not in self.asked:
            return None
        text = self.asked["limit"].strip()
        if re.fullmatch(r"[0-9]{1,4}", text) and 0 < int(text) <= _MAX_LIMIT:
            return int(text)
        self._refuse("limit", f"a number from 1 to {_MAX_LIMIT}")
        return None

    def _period(self, name: str, now_ns: int) -> Period | None:
        if name not in self.asked:
            return None
        period = period_of(self.asked[name], now_ns)
        if period is None:
            self._refuse(name, _A_TIME)
        return period
