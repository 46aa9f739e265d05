"""How far this boot's kernel messages have been read, through /dev/kmsg or the journal."""

from dataclasses import dataclass
from typing import Any

from cltrace_exporter.sources.base import saved_value


@dataclass
class KernelPlace:
    # Each source has its own exact position; the kernel's stamp serves when the source changes.
    sequence: int | None = None
    journal_cursor: str | None = None
    kernel_ns: int | None = None
    covered_since_ns: int | None = None
    # True until the backlog of the very first start has been read.
    in_history: bool = True

    @classmethod
    def restored(cls, place: dict[str, Any] | None, same_boot: bool) -> "KernelPlace":
        if place is None:
            return cls()
        in_history = place.get("in_history") is not False
        if not same_boot:
            return cls(in_history=in_history)
        return cls(
            saved_value(place, "sequence", int),
            saved_value(place, "journal_cursor", str),
            saved_value(place, "kernel_ns", int),
            saved_value(place, "covered_since_ns", int),
            in_history,
        )
