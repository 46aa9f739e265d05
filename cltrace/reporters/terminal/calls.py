"""Calls for a terminal, a line each."""

from cltrace.brief import describe_work
from cltrace.recording.calls import Call
from cltrace.text import format_bytes, format_seconds, iso_time, printable

_CALL_COLUMNS = "{:<12} {:>7} {:>9}  {:<28} {:>9} {:>11}  {:<18} {}"
CALLS_HEADING = _CALL_COLUMNS.format(
    "time (UTC)", "pid", "took", "call or kernel", "bytes", "work-items", "result", "site"
)


def call_line(call: Call, wall_ns: int) -> str:
    took = "" if call.end_ns is None else format_seconds((call.end_ns - call.start_ns) / 1e9)
    return printable(
        _CALL_COLUMNS.format(
            *(iso_time(wall_ns)[11:-1], call.pid, took),
            f"launch {call.kernel}" if call.kernel else call.api,
            "" if call.bytes is None else format_bytes(call.bytes),
            "" if call.work_items is None else f"{call.work_items:,}",
            *(call.mishap or call.status or "ok", call.where or ""),
        )
        + (f"  [{work}]" if (work := describe_work(call.job, call.item)) else "")
    )
