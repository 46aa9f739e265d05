"""Jobs' figures, for a terminal."""

from rich.text import Text

from cltrace.detect.figures import SlowRun
from cltrace.diagnosis.jobs import JobEntry
from cltrace.recording import layout
from cltrace.recording.model import UNNAMED
from cltrace.reporters.terminal.printing import console, figures_table, print_trimmed
from cltrace.text import format_seconds, iso_time, plural, printable

NO_JOBS = "No job was recorded. Name each piece of work with `with cltrace.job(NAME, item=...)`."


def _seconds(seconds: float | None) -> str:
    return "" if seconds is None else format_seconds(seconds)


def _slowest_item(entry: JobEntry) -> str:
    """A process's first run is slow whatever its item."""
    runs = sorted(entry.slowest, key=lambda run: run.is_first)
    if not runs or runs[0].item is None:
        return ""
    return f"{runs[0].item} ({format_seconds(runs[0].seconds)})"


def print_jobs(entries: list[JobEntry], most: int | None = None) -> None:
    out = console()
    if not entries:
        out.print(NO_JOBS)
        return
    shown = entries[:most]
    has_inner = any(entry.inner_seconds for entry in shown)
    shares = ["kernels", "transfers", "idle", *["inner jobs"] * has_inner]
    has_items = any(map(_slowest_item, shown))
    table = figures_table(
        ["runs", "failed", "p50", "p99", "time", *shares], "job", "slowest item" * has_items
    )
    for entry in shown:
        parts = (entry.device_seconds, entry.transfer_seconds, entry.idle_seconds)
        table.add_row(
            Text(printable(entry.job)),
            f"{entry.count:,}",
            f"{entry.failures:,}",
            _seconds(entry.p50_seconds),
            _seconds(entry.p99_seconds),
            _seconds(entry.seconds or None),
            *(
                f"{entry.share(seconds):.0%}" if entry.count else ""
                for seconds in (*parts, entry.inner_seconds)[: len(shares)]
            ),
            *[Text(printable(_slowest_item(entry)))] * has_items,
        )
    print_trimmed(out, table)
    if rest := len(entries) - len(shown):
        out.print(f"And {plural(rest, 'job')} with less time, which --by job lists.")
    for entry in shown:
        if entry.running:
            out.print(printable(f"{entry.job}: {plural(entry.running, 'run')} still going on."))
        if entry.unfinished:
            runs = plural(entry.unfinished, "run")
            out.print(printable(f"{entry.job}: {runs} never ended, since the process did first."))
    if len(entries) >= layout.OTHER_JOBS and any(entry.job == UNNAMED for entry in shown):
        out.print(
            f"A process keeps {layout.OTHER_JOBS - 1} names of jobs apart, and counts the rest as "
            f"{UNNAMED}. Put what differs from run to run in item=."
        )


def _remarks(run: SlowRun) -> str:
    notes = ["failed"] * run.failed + ["the first in its process"] * run.is_first
    return " ".join(filter(None, [run.item, f"({', '.join(notes)})" if notes else ""]))


def print_slowest(entry: JobEntry) -> None:
    out = console()
    out.print(Text(printable(f"The slowest runs of {entry.job}:"), style="bold"))
    has_sizes = any(run.size is not None for run in entry.slowest)
    table = figures_table(["time", "ended", "pid", *["size"] * has_sizes], last="item")
    for run in entry.slowest:
        table.add_row(
            format_seconds(run.seconds),
            iso_time(run.ended_wall_ns),
            str(run.pid),
            *["" if run.size is None else f"{run.size:,.10g}"] * has_sizes,
            Text(printable(_remarks(run))),
        )
    print_trimmed(out, table)
