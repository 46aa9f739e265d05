"""Time by kernel and transfer, for a terminal."""

from rich.text import Text

from cltrace.detect.workload import ENOUGH_SAMPLES, SAMPLED
from cltrace.diagnosis.idle import IdleEntry
from cltrace.diagnosis.profile import Profile, ProfileEntry
from cltrace.diagnosis.start_up import StartUp
from cltrace.diagnosis.transfers import TransferEntry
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


def _first(entry: ProfileEntry) -> str:
    seconds = entry.first_launch_seconds
    if seconds is None:
        return ""
    return "< 1 ms" if entry.timing == SAMPLED and seconds < 0.001 else format_seconds(seconds)


def _each(entry: ProfileEntry) -> str:
    each = entry.later_launch_seconds
    if entry.first_launch_seconds is None and entry.launches:
        each = entry.seconds / entry.launches
    return format_seconds(each) if each and not _is_rough(entry) else ""


def print_profile(profile: Profile) -> None:
    out = console()
    if not profile.entries:
        out.print("No launches or transfers.")
        return
    has_first = any(entry.first_launch_seconds for entry in profile.entries)
    figures = ["share", "time", "launches", *["first"] * has_first, "each", "bytes"]
    table = figures_table(figures, "kernel or transfer", "timing")
    for entry in profile.entries:
        table.add_row(
            Text(printable(entry.kernel)),
            f"{entry.share:.1%}" if entry.seconds else "",
            format_seconds(entry.seconds) if entry.seconds else "",
            f"{entry.launches:,}",
            *[_first(entry)] * has_first,
            _each(entry),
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


def _sizes(entry: TransferEntry) -> str:
    smallest, largest = format_bytes(entry.smallest_bytes), format_bytes(entry.largest_bytes)
    return smallest if smallest == largest else f"{smallest} to {largest}"


def print_transfers(entries: list[TransferEntry], most: int | None = None) -> None:
    out = console()
    if not entries:
        out.print("No transfer was recorded with its line.")
        return
    table = figures_table(["time", "calls", "each", "bytes"], "transfer", "line")
    for entry in entries[:most]:
        table.add_row(
            entry.api.removeprefix("clEnqueue"),
            format_seconds(entry.seconds) if entry.seconds else "",
            f"{entry.calls:,}",
            _sizes(entry),
            format_bytes(entry.bytes),
            Text(printable(entry.where)),
        )
    print_trimmed(out, table)
    if rest := len(entries) - len(entries[:most]):
        out.print(f"And {plural(rest, 'more line')}, which --by line lists.")


def print_start_up(once: StartUp) -> None:
    out = console()
    whose = f", in {once.processes:,} processes together" if once.processes > 1 else ""
    out.print(Text(f"Start-up{whose}:", style="bold"))
    builds = f", with {plural(once.builds, 'build')} ({format_seconds(once.build_seconds)})"
    table = figures_table(["time"], last="spent")
    table.add_row(
        format_seconds(once.seconds),
        f"from the first OpenCL call to the first launch{builds if once.builds else ''}",
    )
    if once.later_builds:
        later = plural(once.later_builds, "build")
        table.add_row(format_seconds(once.later_build_seconds), f"in {later} after that")
    launches = plural(once.first_launches, "first launch of a kernel", "first launches of kernels")
    table.add_row(format_seconds(once.first_launch_seconds), f"in {launches}")
    print_trimmed(out, table)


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
