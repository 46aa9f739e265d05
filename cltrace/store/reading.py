"""Opens the store's file for reading, which must need no room on any disk."""

import sqlite3
from pathlib import Path


def connect(name: str) -> sqlite3.Connection:
    return sqlite3.connect(name, uri=True, isolation_level=None, timeout=2, check_same_thread=False)


def connect_to_read(path: Path) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode=ro"
    log = Path(f"{path}-wal")
    # With no exporter on it, the file is whole: reading it then needs, and leaves, no other.
    if not log.exists():
        return _opened(f"{uri}&immutable=1")
    try:
        return _opened(uri)
    except sqlite3.OperationalError:
        # There is no room for the log's index beside it, so SQLite must keep one in memory.
        has_changes = log.exists() and log.stat().st_size > 0
        return _opened(f"{uri}&readonly_shm=1" if has_changes else f"{uri}&immutable=1")


def _opened(uri: str) -> sqlite3.Connection:
    connection = connect(uri)
    try:
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute("PRAGMA user_version")  # the first that reads the file
    except BaseException:
        connection.close()
        raise
    return connection


def private_copy(source: sqlite3.Connection) -> sqlite3.Connection:
    """In a temporary file, or in memory if there is no room for one."""
    copy = connect("")
    try:
        source.backup(copy)
    except sqlite3.OperationalError:
        copy.close()
        copy = connect(":memory:")
        source.backup(copy)
    return copy
