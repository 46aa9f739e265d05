"""Time by kernel and transfer, for a terminal."""

from rich.text import Text

from cltrace.detect.workload import ENOUGH_SAMPLES, SAMPLED
from cltrace.diagnosis.idle import IdleEntry
from cltrace.diagnosis.profile import Profile, ProfileEntry
from cltrace.reporters.terminal.printing import console, figures_table, print_trimmed
from cltrace.reporters.timing import describe_timings
from cltrace.text import format_bytes, format_seconds, plural, printable

_IDLE_SHOWN = 5


def _is_rough(entry: ProfileEntry) -> bool:
    return entry.timing == SAMPLED and entry.samples < ENOUGH_SAMPLES


def _timing(entry: ProfileEntry) -> str:
    if entry.timing != SAMPLED:
        return entry.timing
    return plural(entry.samples, "sample") + (" *" if _is_rough(entry) else "")


def print_profile(profile: Profile) -> None:
    out = console()
    if not profile.entries:
        out.print("No launches or transfers.")
        return
    figures = ["share", "time", "launches", "each", "bytes"]
    table = figures_table(figures, "kernel or transfer", "timing")
    for entry in profile.entries:
        has_mean = entry.seconds and entry.launches and not _is_rough(entry)
        table.add_row(
            Text(printable(entry.kernel)),
            f"{entry.share:.1%}" if entry.seconds else "",
            format_seconds(entry.seconds) if entry.seconds else "",
            f"{entry.launches:,}",
            format_seconds(entry.seconds / entry.launches) if has_mean else "",
            format_bytes(entry.bytes) if entry.bytes else "",
            _timing(entry),
        )
    print_trimmed(out, table)
    out.print()
    for line in describe_timings({entry.timing for entry in profile.entries}, profile.false_times):
        out.print(line)
    if any(map(_is_rough, profile.entries)):
        out.print(
            f"* Fewer than {ENOUGH_SAMPLES} samples say little: run for longer, or set "
            "CLTRACE_DEVICE_TIMING=1."
        )


def print_idle(
    entries: list[IdleEntry], before: list[IdleEntry] | None = None, in_full: bool = False
) -> None:
    out = console()
    if not entries:
        out.print("No idle time was recorded.")
        return
    told = f"Idle for {format_seconds(sum(each.seconds for each in entries))} between commands"
    if before:
        told += f", against {format_seconds(sum(each.seconds for each in before))} before"
    out.print(Text(f"{told}:", style="bold"))
    shown = entries if in_full else entries[:_IDLE_SHOWN]
    table = figures_table(["share", "idle"], last="waiting for")
    for entry in shown:
        line = (entry.where or "an unknown line") + (
            f", after {entry.after}" if entry.after else ""
        )
        table.add_row(f"{entry.share:.1%}", format_seconds(entry.seconds), Text(printable(line)))
    print_trimmed(out, table)
    if rest := len(entries) - len(shown):
        out.print(f"And {plural(rest, 'shorter wait')}, which --idle lists.")
