"""Reads a checked kernel's report. In a traced process, native/debug/reports.c does."""

import struct
from collections.abc import Iterator
from typing import Any

from cltrace.instrument import runtime
from cltrace.instrument.program import Program
from cltrace.instrument.tables import Site, Twin

_FLAGS, _SLOT, _ENTRY = struct.Struct("=II"), struct.Struct("=IIII"), struct.Struct("=q6Q")
_SLOT_BYTES = _SLOT.size + runtime.ENTRIES * _ENTRY.size
REPORT_BYTES = _FLAGS.size + runtime.SLOTS * _SLOT_BYTES + 16 + runtime.MAX_SVM * 16


def site_fields(program: Program, site: Site) -> dict[str, Any]:
    name, line = program.renumbered(site.file, site.line)
    place = {"file": name, "line": line, "function": site.function}
    return {"file": site.file, "line": site.line, "access": site.access, "place": place}


def strays_in(
    report: bytes, twin: Twin, program: Program, dimensions: int
) -> Iterator[dict[str, Any]]:
    """The furthest access of each mistake, with the fields of a `Stray`."""
    for start in range(_FLAGS.size, _FLAGS.size + runtime.SLOTS * _SLOT_BYTES, _SLOT_BYTES):
        key = _SLOT.unpack_from(report, start)[0]
        entries = _ENTRY.iter_unpack(report[start + _SLOT.size : start + _SLOT_BYTES])
        if not (whole := [each for each in entries if _checksum(*each[:-1]) == each[-1]]):
            continue
        offset, size, length, *work_item, _ = max(whole, key=lambda each: abs(each[0]))
        rest, kind = divmod(key, 2**runtime.KIND_BITS)
        site, memory = divmod(rest, 2**runtime.MEMORY_BITS)
        yield {
            **site_fields(program, twin.sites[site]),
            **twin.memories[memory]._asdict(),
            "is_misaligned": kind == runtime.MISALIGNED,
            "offset": offset,
            "size": size,
            "memory_bytes": length,
            "work_item": work_item[:dimensions],
        }


def _checksum(*values: int) -> int:
    weighted = sum(x * y for x, y in zip(values, (1, 3, 5, 7, 11, 13), strict=True))
    return (1 + weighted) % 2**64
