"""Memory by allocating line, for a terminal."""

from rich.text import Text

from cltrace.diagnosis.memory import DeviceMemory, MemoryEntry
from cltrace.reporters.terminal.printing import console, figures_table, print_trimmed
from cltrace.text import format_bytes, plural, printable

_DEVICES_SHOWN = 10
_LINES_SHOWN = 30


def _summary(use: DeviceMemory) -> str:
    peak = format_bytes(use.peak)
    if use.capacity:
        peak += f" ({use.peak / use.capacity:.0%} of the device's {format_bytes(use.capacity)})"
    summary = f"{format_bytes(use.live)} live{'' if use.is_running else ' at the end'}"
    summary += f"; the peak was {peak}."
    if use.pools_hold:
        held = format_bytes(use.pools_hold)
        lent = format_bytes(use.pools_lend)
        summary += f" Pools hold {held}, of which {lent} is in use."
    return summary


def _holder(entry: MemoryEntry, by_job: bool) -> str:
    if entry.unused_in_pools:
        return entry.where
    if not by_job:
        return entry.where + (f", in job {entry.job}" if entry.job else "")
    if entry.job is None:
        return "no job"
    return f"{entry.job} (its own peak was {format_bytes(entry.job_peak_bytes or 0)})"


def print_memory(uses: list[DeviceMemory], by_job: bool = False) -> None:
    out = console()
    if not uses:
        out.print("No memory was allocated.")
    for use in uses[:_DEVICES_SHOWN]:
        out.print(Text(printable(f"{use.app}, pid {use.pid}, device {use.device}"), style="bold"))
        out.print(_summary(use))
        last = "allocated in" if by_job else "allocated at"
        table = figures_table(["at the peak", "live", "buffers"], last=last)
        for entry in use.entries[:_LINES_SHOWN]:
            table.add_row(
                *(format_bytes(entry.bytes_at_peak), format_bytes(entry.live_bytes)),
                f"{entry.buffers:,}" if entry.buffers else "",
                Text(printable(_holder(entry, by_job))),
            )
        if use.entries:
            print_trimmed(out, table)
        else:
            out.print("This job held none of it, then or now. Add --by job for its own peak.")
        if rest := use.entries[_LINES_SHOWN:]:
            at_peak = format_bytes(sum(entry.bytes_at_peak for entry in rest))
            live = format_bytes(sum(entry.live_bytes for entry in rest))
            out.print(f"And {plural(len(rest), 'more line')}: {at_peak} at the peak, {live} live.")
        if not use.is_running and not use.live and any(entry.site for entry in use.entries):
            out.print("Python releases what is left as it exits, so look for a leak at the peak.")
        out.print()
    if left_out := len(uses[_DEVICES_SHOWN:]):
        out.print(f"And {left_out:,} more with lower peaks, which --json lists.")
