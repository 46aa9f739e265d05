"""The store's tables. `PRAGMA user_version` is the number of migrations applied.

The store holds facts, which the commands judge afresh, beside the exporter's last verdicts. The
exporter migrates an older store in place, and the commands migrate a private copy.
"""

import sqlite3
from collections.abc import Callable

from cltrace.store import facts_version1, facts_version3

APPLICATION_ID = int.from_bytes(b"cltr", "big")

# Append only: a released migration never changes.
MIGRATIONS: tuple[str | Callable[[sqlite3.Connection], None], ...] = (
    """
    CREATE TABLE incidents (
        id TEXT PRIMARY KEY,
        recording TEXT NOT NULL,
        wall_ns INTEGER NOT NULL,
        app TEXT NOT NULL,
        device TEXT NOT NULL,
        cause TEXT NOT NULL,
        facts TEXT NOT NULL,
        verdict TEXT NOT NULL
    );
    CREATE INDEX incidents_by_time ON incidents (wall_ns);
    CREATE INDEX incidents_by_recording ON incidents (recording);
    CREATE TABLE incident_calls (
        incident TEXT PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
        calls BLOB NOT NULL  -- JSON, packed with zlib
    );
    CREATE TABLE driver_events (id TEXT PRIMARY KEY, wall_ns INTEGER NOT NULL, event TEXT NOT NULL);
    CREATE INDEX driver_events_by_time ON driver_events (wall_ns);
    CREATE TABLE sizes (key TEXT PRIMARY KEY, wall_ns INTEGER NOT NULL, cell TEXT NOT NULL);
    CREATE INDEX sizes_by_time ON sizes (wall_ns);
    CREATE TABLE progress (
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (kind, key)
    ) WITHOUT ROWID;
    """,
    facts_version1.migrate,
    """
    CREATE TABLE hazards (
        id TEXT PRIMARY KEY,
        recording TEXT NOT NULL,
        first_wall_ns INTEGER NOT NULL,
        wall_ns INTEGER NOT NULL,  -- of its latest case
        app TEXT NOT NULL,
        device TEXT NOT NULL,
        cause TEXT NOT NULL,
        notable INTEGER NOT NULL,  -- above `possible`, when it was last saved
        facts TEXT NOT NULL
    );
    CREATE INDEX hazards_by_time ON hazards (wall_ns);
    CREATE INDEX hazards_by_recording ON hazards (recording);
    CREATE INDEX hazards_by_worth ON hazards (notable, wall_ns);
    """,
    facts_version3.migrate,
    """
    CREATE TABLE journal (
        position INTEGER PRIMARY KEY,
        wall_ns INTEGER NOT NULL,
        topic TEXT NOT NULL,
        entry BLOB NOT NULL  -- JSON, packed with zlib
    );
    CREATE INDEX journal_by_topic ON journal (topic, position, wall_ns);
    CREATE TABLE announced (
        incident TEXT PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
        state TEXT NOT NULL
    );
    ALTER TABLE incidents ADD COLUMN last_wall_ns INTEGER NOT NULL DEFAULT 0;
    UPDATE incidents SET last_wall_ns = wall_ns + CASE WHEN json_valid(facts) THEN
        max(0, coalesce(json_extract(facts, '$.last_ns') - json_extract(facts, '$.time_ns'), 0))
        ELSE 0 END;
    UPDATE incidents SET verdict = json_set(verdict, '$.last_time',
        strftime('%Y-%m-%dT%H:%M:%fZ', last_wall_ns / 1000000 / 1000.0, 'unixepoch'))
        WHERE json_valid(verdict);
    CREATE INDEX incidents_by_last_time ON incidents (last_wall_ns);
    """,
)
VERSION = len(MIGRATIONS)


def migrate(connection: sqlite3.Connection, found: int) -> None:
    for version, step in enumerate(MIGRATIONS[found:], found + 1):
        connection.executescript(f"BEGIN; {step if isinstance(step, str) else ''}")
        if not isinstance(step, str):
            step(connection)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {version}")
        connection.execute("COMMIT")
