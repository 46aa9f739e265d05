"""The journal's tables: what the exporter has announced, in order, for others to be sent."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cltrace.detect.facts import Peers
from cltrace.errors import CltraceError
from cltrace.plain import from_json, to_json
from cltrace.recording.model import Identity
from cltrace.store.selection import clamped
from cltrace.store.store import Store

DRAFT = "draft"  # an incident whose verdict may yet change within seconds
INCIDENT = "incident"
REVISION = "revision"
HAZARD = "hazard"
DRIVER_EVENT = "driver event"
_LARGEST_ENTRY = 2**24


@dataclass(frozen=True)
class SpanPlace:
    """What only the recording could tell of an incident's span."""

    wall_offset_ns: int
    app_span: tuple[int, int] | None = None  # the ids of the trace and of the span


@dataclass(frozen=True)
class Entry:
    topic: str
    line: dict[str, Any]  # as it is logged
    happened_ns: int  # on the wall clock
    recording: str | None = None
    process: Identity | None = None
    peers: Peers | None = None
    span: SpanPlace | None = None
    position: int = 0
    wall_ns: int = 0  # when it was announced

    @property
    def may_be_withdrawn(self) -> bool:
        """Then its incident's absence from the store is no loss."""
        return self.line.get("cause") == "long_build"


@dataclass(frozen=True)
class Announced:
    """What was last said of an incident."""

    revision: int
    kind: str
    verdict: str
    details: str


def put_entries(store: Store, entries: Iterable[Entry]) -> int:
    """Returns the bytes that they take."""
    rows = [
        (each.position, clamped(each.wall_ns), each.topic, zlib.compress(to_json(each).encode(), 1))
        for each in entries
    ]
    store.write("REPLACE INTO journal VALUES (?, ?, ?, ?)", rows)
    return sum(len(packed) for *_, packed in rows)


def entries_after(
    store: Store, position: int, topics: Collection[str], limit: int
) -> list[tuple[int, Entry | None]]:
    """By position. One that is damaged is None."""
    query = f"SELECT position, entry FROM journal WHERE position > ? AND {_among(topics)}"
    rows = store.rows(f"{query} ORDER BY position LIMIT ?", position, *topics, limit)
    return [(at, _unpacked(packed)) for at, packed in rows]


def _unpacked(packed: bytes) -> Entry | None:
    try:
        return from_json(zlib.decompressobj().decompress(packed, _LARGEST_ENTRY), Entry, "it")
    except (CltraceError, zlib.error, TypeError):
        return None


def waiting_after(store: Store, position: int, topics: Collection[str]) -> tuple[int, int | None]:
    """How many, and the time of the oldest."""
    query = f"SELECT count(*), min(wall_ns) FROM journal WHERE position > ? AND {_among(topics)}"
    count, oldest_ns = next(store.rows(query, position, *topics))
    return count, oldest_ns


def size_bytes(store: Store) -> int:
    return int(next(store.rows("SELECT total(length(entry)) FROM journal"))[0])


def older_than(store: Store, wall_ns: int) -> list[tuple[int, str, int]]:
    """The position, topic and bytes of those before the first that is no older."""
    first_kept = "SELECT position FROM journal WHERE wall_ns >= ? ORDER BY position LIMIT 1"
    query = (
        "SELECT position, topic, length(entry) FROM journal "
        f"WHERE position < coalesce(({first_kept}), 1e18)"
    )
    return list(store.rows(query, wall_ns))


def least_worth_first(store: Store) -> Iterator[tuple[int, str, int]]:
    """Likewise. An incident's own entries go last."""
    query = "SELECT position, topic, length(entry) FROM journal ORDER BY topic IN (?, ?), position"
    return store.rows(query, INCIDENT, REVISION)


def remove(store: Store, positions: Iterable[int]) -> None:
    store.write("DELETE FROM journal WHERE position = ?", [(each,) for each in positions])


def put_announced(store: Store, by_incident: Mapping[str, Announced]) -> None:
    store.write(
        "REPLACE INTO announced SELECT id, ? FROM incidents WHERE id = ?",
        [(to_json(state), key) for key, state in by_incident.items()],
    )


def announced(store: Store, incident: str) -> Announced | None:
    for (text,) in store.rows("SELECT state FROM announced WHERE incident = ?", incident):
        return from_json(text, Announced, f"{store.path}: an incident's revision")
    return None


def _among(topics: Collection[str]) -> str:
    return f"topic IN ({', '.join('?' * len(topics))})"
