"""Brings a store of version 3 to version 4, with fields for each kind of hazard, and actions."""

import json
import sqlite3
from collections.abc import Callable
from typing import Any

_Plain = dict[str, Any]
_COMMON = (
    "cause id recording process device confidence count time_ns wall_ns last_ns calls job item"
)

# By cause, and then by the words of 0.1.0 that overrule the cause. The last that fits counts.
_ACTIONS = {
    "fix": "buffer_overrun build_failure invalid_call launch_limits misaligned_access "
    "released_buffer unset_user_event used_after_fork",
    "shrink": "buffer_too_large host_memory_exhausted memory_exhausted",
    "restart": "device_reset hardware_error kernel_fault process_died watchdog_timeout",
}
_ACTIONS_BY_ADVICE = {
    "Read its stderr, or a core dump": "investigate",
    "Retry once with half the batch": "shrink",
    "Stop or move the other process": "retry",
    "Have the other library": "fix",
    "Make one context": "fix",
    "Restart the process: ": "restart",
}


def migrate(connection: sqlite3.Connection) -> None:
    _rewrite(connection, "hazards", _hazard)
    _rewrite(connection, "incidents", _incident)
    _rewrite(connection, "incidents", _verdict, "verdict")


def _rewrite(
    connection: sqlite3.Connection,
    table: str,
    change: Callable[[_Plain], _Plain],
    column: str = "facts",
) -> None:
    for (key,) in connection.execute(f"SELECT id FROM {table}").fetchall():
        (text,) = connection.execute(
            f"SELECT {column} FROM {table} WHERE id = ?", (key,)
        ).fetchone()
        try:
            changed = json.dumps(change(json.loads(text)), separators=(",", ":"))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue  # it was damaged before, and whoever reads it is told so
        connection.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", (changed, key))


def _incident(facts: _Plain) -> _Plain:
    facts["unseen"] = facts.pop("gaps")
    return facts


def _verdict(old: _Plain) -> _Plain:
    fitting = [action for action, causes in _ACTIONS.items() if old["cause"] in causes.split()]
    advice = "\n".join(old["advice"])
    fitting += [action for words, action in _ACTIONS_BY_ADVICE.items() if words in advice]
    return old | {"action": fitting[-1] if fitting else "investigate"}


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
