"""The journal: its stored entries, and those that are not saved yet."""

import secrets
from collections.abc import Callable, Collection
from dataclasses import replace

from cltrace.store import context
from cltrace.store import journal as tables
from cltrace.store.journal import Entry
from cltrace.store.store import Store
from cltrace_exporter.parts.base import Part
from cltrace_exporter.parts.persistence import Persistence

_DAY_NS = 86_400 * 10**9
_MOST_UNSAVED = 5000


class Journal(Part):
    def __init__(self, persistence: Persistence, node: str, now: Callable[[], float]) -> None:
        store = persistence.store
        self._persistence = persistence
        self._now = now
        self._unsaved: list[Entry] = []
        self._stored_bytes = tables.size_bytes(store)
        self._saving_bytes = 0
        self.last: int = store.progress("journal").get("last", 0)
        self.origin = context.Origin(context.origin(store).id or secrets.token_hex(8), node)

    def now_ns(self) -> int:
        return int(self._now() * 1e9)

    def append(self, entry: Entry) -> None:
        self.last += 1
        self._unsaved.append(replace(entry, position=self.last, wall_ns=self.now_ns()))

    def after(
        self, position: int, topics: Collection[str], limit: int
    ) -> list[tuple[int, Entry | None]]:
        """Also the unsaved ones, so that a full disk does not keep them on the node."""
        stored = tables.entries_after(self._persistence.store, position, topics, limit)
        unsaved = [(each.position, each) for each in self._unsaved_after(position, topics)]
        return [*stored, *unsaved][:limit]

    def waiting(self, position: int, topics: Collection[str]) -> tuple[int, float]:
        """How many, and for how many seconds the oldest has."""
        count, oldest_ns = tables.waiting_after(self._persistence.store, position, topics)
        unsaved = self._unsaved_after(position, topics)
        if oldest_ns is None:
            oldest_ns = unsaved[0].wall_ns if unsaved else self.now_ns()
        return count + len(unsaved), max(
            0, self.now_ns() - oldest_ns
        ) / 1e9 if count or unsaved else 0

    def _unsaved_after(self, position: int, topics: Collection[str]) -> list[Entry]:
        return [x for x in self._unsaved if x.position > position and x.topic in topics]

    def save(self, store: Store, everything: bool) -> None:
        self._saving_bytes = tables.put_entries(store, self._unsaved)
        store.put_progress("journal", {"last": self.last})
        context.put_origin(store, self.origin)

    def mark_saved(self) -> None:
        self._stored_bytes += self._saving_bytes
        self._unsaved.clear()

    def shed_unsaved(self) -> list[tuple[int, str]]:
        """So many wait only while the store cannot be written. Returns positions and topics."""
        shed = self._unsaved[:-_MOST_UNSAVED]
        del self._unsaved[:-_MOST_UNSAVED]
        return [(each.position, each.topic) for each in shed]

    def prune(self, delivered: int, oldest_ns: int, most_bytes: int) -> list[tuple[int, str]]:
        """Likewise. What all have been sent stays for a day, for a destination that is new."""
        store = self._persistence.store
        old = tables.older_than(store, oldest_ns)
        old += [x for x in tables.older_than(store, self.now_ns() - _DAY_NS) if x[0] <= delivered]
        going = {position: (topic, size) for position, topic, size in old}
        left = self._stored_bytes - sum(size for _, size in going.values())
        if left > most_bytes:
            rows = sorted(tables.least_worth_first(store), key=lambda row: row[0] > delivered)
            for position, topic, size in rows:
                if left > most_bytes * 0.9 and position not in going:
                    going[position] = (topic, size)
                    left -= size
        if going:
            with store.transaction(durable=False):
                tables.remove(store, going)
            self._stored_bytes = tables.size_bytes(store)
        return [(position, topic) for position, (topic, _) in going.items()]
