"""The stores among the evidence, of one node or of many, read as one."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cltrace.detect.facts import Facts
from cltrace.detect.workload import Bucket, Key
from cltrace.driverlog.event import DriverEvent
from cltrace.errors import CltraceError
from cltrace.evidence.casebook import Casebook
from cltrace.hazards.base import HazardFacts
from cltrace.recording.calls import Call
from cltrace.store import context
from cltrace.store.selection import Selection
from cltrace.store.store import Store, Uncounted


@dataclass(frozen=True)
class _Source:
    path: Path
    shown_as: str  # in place of its folder
    origin: context.Origin

    @property
    def written_ns(self) -> float:
        """An exporter's own store is later than any bundle from it."""
        return self.origin.wall_ns or (math.inf if self.origin.id else 0)


@dataclass(frozen=True)
class _Contents:
    facts: list[Facts]
    hazards: list[HazardFacts]
    events: list[DriverEvent]
    sizes: list[tuple[Key, Bucket]]
    uncounted: Uncounted
    settings: dict[str, object]


@dataclass
class Gathered:
    """What the stores hold beside that which went straight into the casebook."""

    events: dict[str, DriverEvent]
    uncounted: list[Uncounted]


class Stores:
    """One is open at a time, since there may be thousands."""

    def __init__(self) -> None:
        self._sources: list[_Source] = []
        self._open: Store | None = None
        self._source_of: dict[str, _Source] = {}  # by incident
        self.counted: set[str] = set()  # the recordings whose launches are among their sizes

    def __bool__(self) -> bool:
        return bool(self._sources)

    def close(self) -> None:
        if self._open:
            self._open.close()
        self._open = None

    @contextmanager
    def _opened(self, path: Path, shown_as: str) -> Iterator[Store]:
        try:
            if self._open is None or self._open.path != path:
                self.close()
                self._open = Store(path)
            yield self._open
        except CltraceError as error:
            raise CltraceError(str(error).replace(str(path.parent), shown_as, 1)) from error

    @contextmanager
    def adding(self, path: Path, shown_as: str) -> Iterator[Store]:
        with self._opened(path, shown_as) as store:
            yield store
            self.counted |= store.progress("recordings").keys()
            self._sources.append(_Source(path, shown_as, context.origin(store)))

    def calls(self, incident: str) -> list[Call]:
        source = self._source_of[incident]
        with self._opened(source.path, source.shown_as) as store:
            return store.calls(incident)

    @property
    def origin(self) -> context.Origin:
        """For a bundle that is made of the first."""
        origin = self._sources[0].origin if self._sources else context.Origin()
        return replace(origin, wall_ns=origin.wall_ns or time.time_ns())

    def read_into(
        self, casebook: Casebook, skip: Callable[[CltraceError], None] | None
    ) -> Gathered:
        """Where two hold the same thing, the later wins. One that is damaged goes to `skip`."""
        events: dict[str, DriverEvent] = {}
        sizes: dict[tuple[str, Key], Bucket] = {}
        uncounted: dict[str, Uncounted] = {}
        limits: dict[str, float | None] = {}  # by origin
        origin_of: dict[str, str] = {}
        for source in sorted(self._sources, key=lambda each: each.written_ns):
            try:
                found = self._read(source)
            except CltraceError as error:
                if skip is None:
                    raise
                self._sources.remove(source)
                skip(error)
                continue
            origin = source.origin.id or _fingerprint(found)
            casebook.add_facts(found.facts)
            casebook.add_hazards(found.hazards)
            casebook.log_given |= bool(found.settings.get("log_given"))
            self._source_of |= {facts.id: source for facts in found.facts}
            events |= {event.id: event for event in self._placed(found)}
            sizes |= {(origin, key): bucket for key, bucket in found.sizes}
            uncounted[origin] = found.uncounted
            limit = found.settings.get("watchdog_seconds")
            limits[origin] = limit if isinstance(limit, int | float) and limit > 0 else None
            origin_of |= {facts.id: origin for facts in found.facts}
        casebook.table.add((key, bucket) for (_, key), bucket in sizes.items())
        _set_limits(casebook, limits, origin_of)
        return Gathered(events, list(uncounted.values()))

    def _read(self, source: _Source) -> _Contents:
        with self._opened(source.path, source.shown_as) as store:
            return _Contents(
                store.facts(),
                store.hazards(Selection(limit=-1)),
                store.events(),
                store.sizes(),
                store.uncounted(),
                store.progress("settings"),
            )

    def _placed(self, found: _Contents) -> list[DriverEvent]:
        """An event from a saved log names neither a boot nor a node, and would fit any node."""
        machines = {facts.process.machine for facts in found.facts}
        if len(self._sources) == 1 or len(machines) != 1:
            return found.events
        node = machines.pop()
        return [replace(event, node=event.node or node) for event in found.events]


def _set_limits(
    casebook: Casebook, by_origin: dict[str, float | None], origin_of: dict[str, str]
) -> None:
    """Of the watchdog. Where the nodes' differ, each incident takes its own node's along."""
    if len(different := set(by_origin.values())) == 1:
        casebook.watchdog_seconds = casebook.watchdog_seconds or different.pop()
        return
    for key, origin in origin_of.items():
        if limit := by_origin[origin]:
            facts = casebook.facts[key]
            peers = replace(facts.host.peers, given_limit=limit)
            casebook.add_facts([replace(facts, host=replace(facts.host, peers=peers))])


def _fingerprint(found: _Contents) -> str:
    """For a store that names no origin: the same bundle under two names is one."""
    ids = sorted(facts.id for facts in found.facts)
    return hashlib.sha256(repr((ids, sorted(found.sizes, key=repr))).encode()).hexdigest()
