"""Lines up the launches of two runs. SQLite sorts them on disk, so memory stays flat.

Each pass takes the launches that have no partner yet, and pairs those with the same key in the
order of their times. The surest keys come first.
"""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from cltrace.diff.run import Run

_COLUMNS = "address, time, name, item, inputs, lineage, outputs, written_outputs"
_ANY = "1"


def _within_item(column: str) -> str:
    return f"(item | {column}) - (item & {column})"  # their exclusive or


_PASSES = (
    (_within_item("inputs"), _ANY),
    (_within_item("lineage"), _ANY),  # which rounding does not change
    (_within_item("name"), _ANY),
    # An item may be a path or an id, and so have another name in each run.
    ("inputs", _ANY),
    ("lineage", _ANY),
    ("name", "NOT (SELECT items_agree FROM facts)"),
)


class Pair(NamedTuple):
    a: int  # addresses
    b: int
    has_same_inputs: bool


class Unpaired(NamedTuple):
    launches: int
    first: int | None  # its address


class Pairing:
    def __init__(self, a: Run, b: Run) -> None:
        self._db = db = sqlite3.connect("")  # a private temporary file
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA threads = 2; PRAGMA temp_store = FILE")
        self.launches: list[int] = []
        for side, run in (("a", a), ("b", b)):
            db.execute(f"CREATE TABLE {side} (id INTEGER PRIMARY KEY, {_COLUMNS})")
            db.execute(f"CREATE TABLE paired_{side} (id INTEGER PRIMARY KEY, partner)")
            insert = f"INSERT INTO {side} VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
            self.launches.append(db.executemany(insert, run.keys()).rowcount)
        self.pairs = self._pair_the_common_start()
        db.execute("CREATE TABLE facts AS SELECT 0 AS items_agree")
        for number, (key, condition) in enumerate(_PASSES):
            if self.pairs == min(self.launches):
                break
            if number == len(_PASSES) // 2:
                self._note_whether_items_agree()
            self._pair_by(key, condition)

    def close(self) -> None:
        self._db.close()

    def _one(self, query: str, *values: int) -> tuple[int, ...] | None:
        found: tuple[int, ...] | None = self._db.execute(query, values).fetchone()
        return found

    def _pair_the_common_start(self) -> int:
        """As far as both did the same work in the same order, nothing needs sorting."""
        parted = self._one(
            "SELECT id - 1 FROM a CROSS JOIN b USING (id) "
            "WHERE a.lineage != b.lineage OR a.item != b.item LIMIT 1"
        )
        count = parted[0] if parted else min(self.launches)
        for side in "ab":
            self._db.execute(f"INSERT INTO paired_{side} SELECT id, id FROM a LIMIT ?", [count])
        return count

    def _note_whether_items_agree(self) -> None:
        """If some do, an item that only one run has is other work."""
        self._db.execute(
            "UPDATE facts SET items_agree = EXISTS "
            "(SELECT 1 FROM a JOIN paired_a USING (id) WHERE item != 0)"
        )

    def _pair_by(self, key: str, condition: str) -> None:
        for side in "ab":
            self._db.executescript(f"""
                CREATE TABLE sorted_{side} AS SELECT {key} AS key, id FROM {side}
                    WHERE {condition} AND id NOT IN (SELECT id FROM paired_{side})
                    ORDER BY 1, time;
                CREATE TABLE starts_{side} (key INTEGER PRIMARY KEY, start);
                INSERT OR IGNORE INTO starts_{side} SELECT key, rowid FROM sorted_{side};
            """)
        self._db.executescript("""
            CREATE TABLE found AS SELECT sorted_a.id AS a, sorted_b.id AS b FROM sorted_a
                CROSS JOIN starts_b ON starts_b.key = sorted_a.key
                CROSS JOIN starts_a ON starts_a.key = sorted_a.key
                CROSS JOIN sorted_b
                    ON sorted_b.rowid = starts_b.start + sorted_a.rowid - starts_a.start
                WHERE sorted_b.key = sorted_a.key;
            INSERT INTO paired_a SELECT a, b FROM found ORDER BY a;
            INSERT INTO paired_b SELECT b, a FROM found ORDER BY b;
        """)
        self.pairs += self._db.execute("SELECT count(*) FROM found").fetchone()[0]
        for table in ("sorted_a", "sorted_b", "starts_a", "starts_b", "found"):
            self._db.execute(f"DROP TABLE {table}")

    def unequal(self, at_once: int) -> Iterator[list[tuple[int, int, bool]]]:
        """The fields of each `Pair` whose outputs have other checksums, as the first run went."""
        rows = self._db.execute("""
            SELECT a.address, b.address, a.inputs = b.inputs
            FROM paired_a CROSS JOIN a USING (id) CROSS JOIN b ON b.id = partner
            WHERE a.outputs != b.outputs AND a.written_outputs != b.written_outputs
            ORDER BY a.time
        """)
        while batch := rows.fetchmany(at_once):
            yield batch

    def unpaired(self, side: str) -> Unpaired:
        if not (count := self.launches["ab".index(side)] - self.pairs):
            return Unpaired(0, None)
        first = self._one(
            f"SELECT address, min(time) FROM {side} WHERE id NOT IN (SELECT id FROM paired_{side})"
        )
        return Unpaired(count, first[0] if first else None)

    def last_of_its_kernel(self, side: str, address: int) -> int:
        query = f"""SELECT address, max(time) FROM {side}
            WHERE name = (SELECT name FROM {side} WHERE address = ?)"""
        return (self._one(query, address) or (address,))[0]

    def place_in_item(self, side: str, address: int) -> int:
        """Among that item's launches of its kernel, from 1."""
        query = f"""SELECT count(*) FROM (SELECT * FROM {side} WHERE address = ?) AS own
            CROSS JOIN {side} USING (name, item) WHERE {side}.time <= own.time"""
        return (self._one(query, address) or (1,))[0]
