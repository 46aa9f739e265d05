"""Brings a store of version 3 to version 4, with fields for each kind of hazard."""

import json
import sqlite3
from collections.abc import Callable
from typing import Any

_Plain = dict[str, Any]
_COMMON = (
    "cause id recording process device confidence count time_ns wall_ns last_ns calls job item"
)


def migrate(connection: sqlite3.Connection) -> None:
    _rewrite(connection, "hazards", _hazard)
    _rewrite(connection, "incidents", _incident)


def _rewrite(
    connection: sqlite3.Connection, table: str, change: Callable[[_Plain], _Plain]
) -> None:
    for (key,) in connection.execute(f"SELECT id FROM {table}").fetchall():
        (text,) = connection.execute(f"SELECT facts FROM {table} WHERE id = ?", (key,)).fetchone()
        try:
            facts = json.dumps(change(json.loads(text)), separators=(",", ":"))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue  # it was damaged before, and whoever reads it is told so
        connection.execute(f"UPDATE {table} SET facts = ? WHERE id = ?", (facts, key))


def _incident(facts: _Plain) -> _Plain:
    facts["unseen"] = facts.pop("gaps")
    return facts


def _hazard(old: _Plain) -> _Plain:
    amount = old["amount"]
    pins = old["what"] == "transfer events"
    buffer = {"buffer": old["buffer"], "made": old["made"]}
    replay = {"finding": old["what"], "source_line": old["source"], "replay_command": old["replay"]}
    own = {
        "missing_dependency": buffer,
        "unwritten_buffer": buffer,
        "released_buffer": {**buffer, "set": old["set"], "released": old["released"]},
        "argument_type": {
            **buffer,
            "name": old["argument"],
            "declared_type": old["type"],
            "numpy_type": old["what"],
        },
        "data_race": replay,
        "uninitialised_value": replay,
        "cut_short": {"run_seconds": amount / 1e9},
        "growing_memory": {
            "live_bytes": amount,
            "bytes_per_second": old["per_second"],
            "holders": old["holders"],
        },
        "growing_handles": {
            "objects": old["what"],
            "alive": None if pins else amount,
            "pinned_bytes": amount if pins else None,
            "objects_per_second": old["per_second"],
            "holders": old["holders"],
        },
        "repeated_build": {
            "build_seconds": amount / 1e9,
            "process_seconds": old["process_seconds"],
        },
    }
    return {name: old[name] for name in _COMMON.split() if name in old} | own[old["cause"]]
