"""The incident store: one SQLite file in the exporter's state folder."""

import json
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeAlias

from cltrace.detect.facts import Facts
from cltrace.detect.workload import Bucket, Counts, Key
from cltrace.diagnosis.ignoring import Ignored
from cltrace.diagnosis.incident import Incident
from cltrace.driverlog.event import DriverEvent
from cltrace.hazards.base import HazardFacts
from cltrace.plain import from_json, from_plain, parse_json, to_json, to_plain
from cltrace.recording.blind_spots import BlindSpots
from cltrace.recording.calls import Call
from cltrace.store import reading, schema
from cltrace.store.encoding import (
    StoreError,
    encode,
    facts_from_json,
    facts_to_json,
    hazard_from_json,
)
from cltrace.store.one_user import views_for
from cltrace.store.owners import of_owner
from cltrace.store.selection import OF_SELECTION, Choices, Selection, clamped

FILE_NAME = "incidents.sqlite"
COPIES_FOLDER = "recordings"
_LARGEST_CALLS = 2**24
_size_key = lru_cache(maxsize=16384)(json.dumps)
_AGING = ("incidents", "driver_events", "sizes", "hazards")
_REFUSALS = ("launch_limits", "buffer_too_large", "build_failure", "no_device")
# Over the size cap, each step takes a tenth: the table, the rows that may go, and their order.
_SHEDDING = (
    *[("hazards", "NOT notable", "wall_ns")] * 64,
    *[
        ("hazards", "TRUE", "notable, recording IN (SELECT recording FROM incidents), wall_ns"),
        ("incidents", "TRUE", f"cause != 'invalid_call', cause NOT IN {_REFUSALS}, wall_ns"),
        ("driver_events", "TRUE", "wall_ns"),
    ]
    * 64,
)
_Key: TypeAlias = tuple[str, str, bool, str, str, int]


@dataclass(frozen=True)
class Uncounted:
    """Incidents that are stored but not counted, since their verdicts may yet change."""

    incidents: list[str] = field(default_factory=list)
    refusals: Mapping[str, Counts] = field(default_factory=dict)
    sized: list[str] = field(default_factory=list)  # those whose failures are among the sizes


class Store:
    def __init__(
        self,
        path: Path,
        *,
        writable: bool = False,
        is_empty: bool = False,
        is_scratch: bool = False,
    ) -> None:
        """`is_empty` stands in for a store that cannot be made yet. Scratch is never synced."""
        self._is_scratch = is_scratch
        self.path = path
        with self._errors():
            self._db = reading.connect(":memory:") if is_empty else self._connect(writable)
            try:
                self._prepare(writable)
            except BaseException:
                self._db.close()
                raise

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def narrow_to(self, uid: int) -> None:
        """For a reader: from now on it gives only what this user may see."""
        with self._errors():
            self._db.executescript(views_for(uid))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"{self.path}: {error}") from error

    def _connect(self, writable: bool) -> sqlite3.Connection:
        if writable:
            return reading.connect(f"{self.path.absolute().as_uri()}?mode=rwc")
        if not os.access(self.path, os.R_OK):
            cause = "Permission denied" if self.path.exists() else "No such file or directory"
            raise StoreError(f"{self.path}: {cause}")
        return reading.connect_to_read(self.path)

    def _prepare(self, writable: bool) -> None:
        found, owner, tables = (
            self._db.execute(query).fetchone()[0]
            for query in (
                "PRAGMA user_version",
                "PRAGMA application_id",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if tables and owner != schema.APPLICATION_ID:
            raise StoreError(f"{self.path}: not a cltrace store")
        if found > schema.VERSION:
            raise StoreError(
                f"{self.path}: store version {found} is newer than this cltrace reads "
                f"({schema.VERSION}); upgrade cltrace"
            )
        if self._is_scratch:
            self._db.execute("PRAGMA synchronous = OFF")
        if writable:
            self._db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA journal_size_limit = 8388608")
            self._db.execute("PRAGMA foreign_keys = ON")
            self._db.executescript("BEGIN IMMEDIATE; ROLLBACK")  # SQLite may have opened it to read
        elif found < schema.VERSION:  # a reader migrates a private copy
            copy = reading.private_copy(self._db)
            self._db.close()
            self._db = copy
        schema.migrate(self._db, found)

    @contextmanager
    def transaction(self, *, durable: bool) -> Iterator[None]:
        """A `durable` one survives a power cut; any survives a crash of the process."""
        with self._errors():
            if not self._is_scratch:
                self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    def rows(self, query: str, *values: object) -> Iterator[Any]:
        with self._errors():
            return iter(self._db.execute(query, values).fetchall())

    def write(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        """Within a transaction."""
        self._db.executemany(statement, rows)

    def put_incident(self, facts: Facts, verdict: Incident, calls: list[Call] | None) -> None:
        self._db.execute(
            "INSERT INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
            "SET wall_ns = excluded.wall_ns, cause = excluded.cause, facts = excluded.facts, "
            "verdict = excluded.verdict, last_wall_ns = excluded.last_wall_ns",
            (
                *(facts.id, facts.recording, clamped(facts.wall_ns), verdict.app),
                *(verdict.device, verdict.cause, facts_to_json(facts), to_json(verdict)),
                clamped(max(facts.wall_ns, facts.last_wall_ns)),
            ),
        )
        if calls is not None:
            packed = zlib.compress(encode([vars(call) for call in calls]).encode(), 1)
            self._db.execute("REPLACE INTO incident_calls VALUES (?, ?)", (facts.id, packed))

    def remove_incidents(self, ids: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM incidents WHERE id = ?", [(each,) for each in ids])

    def put_hazards(
        self, hazards: Iterable[HazardFacts], is_notable: Callable[[HazardFacts], bool]
    ) -> None:
        self._db.executemany(
            "REPLACE INTO hazards VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (
                    *(each.id, each.recording, clamped(each.wall_ns)),
                    clamped(each.last_wall_ns),
                    *(each.process.app, each.device.label, each.cause),
                    *(is_notable(each), encode({"cause": each.cause, **to_plain(each)})),
                )
                for each in hazards
            ],
        )

    def put_events(self, events: Iterable[DriverEvent]) -> None:
        self._db.executemany(
            "REPLACE INTO driver_events VALUES (?, ?, ?)",
            [(e.id, clamped(e.wall_ns or time.time_ns()), to_json(e)) for e in events],
        )

    def put_sizes(self, buckets: Mapping[Key, Bucket]) -> None:
        now = time.time_ns()
        self._db.executemany(
            "REPLACE INTO sizes VALUES (?, ?, ?)",
            [(_size_key(key), now, encode(vars(bucket))) for key, bucket in buckets.items()],
        )

    def put_progress(self, kind: str, values: Mapping[str, object]) -> None:
        """The exporter's own bookkeeping, kept with the incidents so that the two always agree.
        A value of None removes its key."""
        self._db.executemany(
            # An unchanged value writes nothing, so an idle exporter leaves the disk alone.
            "INSERT INTO progress VALUES (?, ?, ?) ON CONFLICT (kind, key) "
            "DO UPDATE SET value = excluded.value WHERE value != excluded.value",
            [(kind, key, encode(value)) for key, value in values.items() if value is not None],
        )
        self._db.executemany(
            "DELETE FROM progress WHERE kind = ? AND key = ?",
            [(kind, key) for key, value in values.items() if value is None],
        )

    def put_blind_spots(self, by_recording: Mapping[str, BlindSpots | None]) -> None:
        self.put_progress(
            "blind_spots", {key: to_plain(each) for key, each in by_recording.items()}
        )

    def blind_spots(self) -> dict[str, BlindSpots]:
        what = f"{self.path}: a process's blind spots"
        return from_plain(self.progress("blind_spots"), dict[str, BlindSpots], what)

    def put_uncounted(self, uncounted: Uncounted) -> None:
        refusals = {
            incident: [(list(key), vars(bucket)) for key, bucket in counts]
            for incident, counts in uncounted.refusals.items()
        }
        self.put_progress(
            "ledger",
            {"uncounted": uncounted.incidents, "refusals": refusals, "sized": uncounted.sized},
        )

    def uncounted(self) -> Uncounted:
        saved = self.progress("ledger")
        what = f"{self.path}: its progress"
        refusals = from_plain(saved.get("refusals", {}), dict[str, list[tuple[_Key, Bucket]]], what)
        return Uncounted(
            from_plain(saved.get("uncounted", []), list[str], what),
            {name: [(Key(*key), bucket) for key, bucket in own] for name, own in refusals.items()},
            from_plain(saved.get("sized", []), list[str], what),
        )

    def progress(self, kind: str) -> dict[str, Any]:
        rows = self.rows("SELECT key, value FROM progress WHERE kind = ?", kind)
        return {key: parse_json(value, f"{self.path}: its progress") for key, value in rows}

    def facts(self, *, newest: int = -1, recording: str | None = None) -> list[Facts]:
        """Oldest first."""
        where, values = ("WHERE recording = ?", [recording]) if recording else ("", [])
        query = f"SELECT facts FROM incidents {where} ORDER BY wall_ns DESC LIMIT ?"
        what = f"{self.path}: an incident"
        return [facts_from_json(text, what) for (text,) in self.rows(query, *values, newest)][::-1]

    def incident(self, incident_id: str) -> tuple[Facts, Incident] | None:
        what = f"{self.path}: an incident"
        for facts, verdict in self.rows(
            "SELECT facts, verdict FROM incidents WHERE id = ?", incident_id
        ):
            return facts_from_json(facts, what), from_json(verdict, Incident, what)
        return None

    def ids_from(self, start: str, table: Literal["incidents", "hazards"], most: int) -> list[str]:
        query = f"SELECT id FROM {table} WHERE id BETWEEN ? AND ? LIMIT ?"
        return [key for (key,) in self.rows(query, start, f"{start}~", most)]

    def hazard(self, hazard_id: str) -> HazardFacts | None:
        for (text,) in self.rows("SELECT facts FROM hazards WHERE id = ?", hazard_id):
            return hazard_from_json(text, f"{self.path}: a hazard")
        return None

    def incident_ids(self) -> set[str]:
        return {key for (key,) in self.rows("SELECT id FROM incidents")}

    def ignored(self) -> Ignored:
        """What the exporter was told to ignore."""
        rules = self.progress("settings").get("ignored", [])
        return Ignored(from_plain(rules, list[str], f"{self.path}: its settings"))

    def verdicts(self, selection: Selection) -> list[Incident]:
        """Those that went on in its times, as last judged by the exporter; newest first."""
        return list(islice(self.each_verdict(selection), selection.limit))

    def each_verdict(self, selection: Selection) -> Iterator[Incident]:
        """Likewise, but with no limit."""
        owned, owners = of_owner(selection.owner, "verdict", "$.owner")
        in_job, jobs = selection.of_job("verdict")
        query = (
            f"SELECT verdict FROM incidents WHERE {owned} AND {in_job} AND {OF_SELECTION} "
            "AND last_wall_ns >= ? AND wall_ns <= ? ORDER BY wall_ns DESC"
        )
        with self._errors():
            for (text,) in self._db.execute(query, [*owners, *jobs, *selection.parameters]):
                yield from_json(text, Incident, f"{self.path}: an incident")

    def hazards(self, selection: Selection, recording: str | None = None) -> list[HazardFacts]:
        """Those that went on in its times, oldest first. A limit keeps the latest notable ones."""
        own, values = ("recording = ? AND", [recording]) if recording else ("", [])
        owned, owners = of_owner(selection.owner, "facts", "$.process.owner")
        in_job, jobs = selection.of_job("facts")
        rows = self.rows(
            f"SELECT facts FROM hazards WHERE {own} {owned} AND {in_job} AND {OF_SELECTION} "
            "AND wall_ns >= ? AND first_wall_ns <= ? ORDER BY notable DESC, wall_ns DESC LIMIT ?",
            *[*values, *owners, *jobs, *selection.parameters, selection.limit],
        )
        found = [hazard_from_json(text, f"{self.path}: a hazard") for (text,) in rows]
        return sorted(found, key=lambda hazard: hazard.wall_ns)

    def choices(self, table: Literal["incidents", "hazards"]) -> Choices:
        query = f"SELECT app, device FROM {table} GROUP BY app, device ORDER BY max(wall_ns) DESC"
        pairs = list(self.rows(query))
        apps = {app: None for app, _ in pairs}
        devices = {device: None for _, device in pairs}
        return Choices(list(apps), list(devices))

    def watchdog_limits(self) -> Callable[[str], float | None]:
        """By device, as the exporter last knew them."""
        saved = self.progress("settings")
        what = f"{self.path}: its settings"
        given = from_plain(saved.get("watchdog_seconds", 0), float, what)
        learned = from_plain(saved.get("learned_limits", {}), dict[str, float], what)
        return lambda device: given or learned.get(device)

    def calls(self, incident_id: str) -> list[Call]:
        what = f"{self.path}: an incident's calls"
        query = "SELECT calls FROM incident_calls WHERE incident = ?"
        for (packed,) in self.rows(query, incident_id):
            try:
                text = zlib.decompressobj().decompress(packed, _LARGEST_CALLS)
            except (zlib.error, TypeError) as error:
                raise StoreError(f"{what} are damaged ({error})") from error
            return from_json(text, list[Call], what)
        return []

    def events(self, *, newest: int = -1) -> list[DriverEvent]:
        """Oldest first."""
        rows = self.rows("SELECT event FROM driver_events ORDER BY wall_ns DESC LIMIT ?", newest)
        return [from_json(text, DriverEvent, f"{self.path}: a driver event") for (text,) in rows][
            ::-1
        ]

    def sizes(self, app: str | None = None) -> list[tuple[Key, Bucket]]:
        what = f"{self.path}: a size count"
        # A key is a JSON list that begins with the app.
        first = "" if app is None else f"[{json.dumps(app)},"
        query = "SELECT key, cell FROM sizes WHERE key BETWEEN ? AND ?"
        return [
            (
                Key(*from_json(key, tuple[str, str, bool, str, str, int], what)),
                from_json(bucket, Bucket, what),
            )
            for key, bucket in self.rows(query, first, f"{first}~")
        ]

    def size_bytes(self) -> int:
        pages, free, page_size = (
            next(self.rows(f"PRAGMA {name}"))[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * page_size)

    def prune(self, older_than_ns: int, max_bytes: int) -> set[str]:
        """Returns the ids of the incidents removed."""
        has_old = any(
            next(self.rows(f"SELECT 1 FROM {table} WHERE wall_ns < ? LIMIT 1", older_than_ns), None)
            for table in _AGING
        )
        if not has_old and self.size_bytes() <= max_bytes:
            return set()
        before = self.incident_ids()
        with self.transaction(durable=False):
            for table in _AGING:
                self._db.execute(f"DELETE FROM {table} WHERE wall_ns < ?", (older_than_ns,))
            for table, which, order in _SHEDDING:
                if self.size_bytes() <= max_bytes:
                    break
                rows = f"FROM {table} WHERE {which}"
                self._db.execute(
                    f"DELETE FROM {table} WHERE id IN (SELECT id {rows} ORDER BY {order} "
                    f"LIMIT (SELECT (count(*) + 8) / 10 {rows}))"
                )
        with self._errors():
            self._db.executescript("PRAGMA incremental_vacuum")
        return before - self.incident_ids()
