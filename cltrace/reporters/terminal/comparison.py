"""One profile against another, for a terminal."""

from rich.text import Text

from cltrace.detect.workload import BYTES, WORK_ITEMS
from cltrace.diagnosis.comparison import Change, Comparison, SizeChange
from cltrace.reporters.terminal.printing import console, figures_table, print_trimmed
from cltrace.reporters.timing import describe_timings
from cltrace.text import format_bytes, format_seconds, listed, plural, printable

_COLOURS = {"slower": "red", "faster": "green"}


def describe_size(size: SizeChange) -> str:
    if size.dimension == BYTES:
        return format_bytes(round(size.size))
    if size.dimension == WORK_ITEMS:
        return plural(round(size.size), "work-item")
    return f"job size {size.size:g}"


def describe_ratio(change: Change) -> str:
    if change.ratio is None:
        return ""
    return f"{change.ratio:.2f}x" + (f" ± {change.ratio_noise:.2f}" if change.ratio_noise else "")


def _figures(launches: int, change: Change | None, remark: str = "") -> list[str | Text]:
    if change is None:
        return [f"{launches:,}", "", "", "", remark]
    each = [format_seconds(x) if x else "" for x in (change.old_seconds, change.seconds)]
    verdict = "too few launches" if change.noise is None else change.verdict.replace("_", " ")
    told = Text(remark or verdict, style=_COLOURS.get(change.verdict, ""))
    return [f"{launches:,}", *each, describe_ratio(change), told]


def print_comparison(comparison: Comparison) -> None:
    out = console()
    table = figures_table(
        ["share", "launches", "each before", "each now", "ratio"], "kernel or transfer", "change"
    )
    for row in comparison.rows:
        entry = row.entry
        name = printable(row.entry.kernel)
        if len(row.sizes) == 1:
            name += f", {describe_size(row.sizes[0])}"
        share = f"{entry.share:.1%}" if entry.seconds else ""
        table.add_row(Text(name), share, *_figures(entry.launches, row.change, row.remark))
        for size in row.sizes if row.sizes[1:] else ():
            figures = _figures(size.launches, size.change, row.remark)
            table.add_row(f"  {describe_size(size)}", "", *figures)
    print_trimmed(out, table)
    out.print()
    if gone := [entry.kernel for entry in comparison.gone]:
        out.print(printable(f"No longer run: {listed(gone, most=20)}."))
    out.print(
        "± is the noise: three standard errors, from the spread of the launches within each run. "
        "What differs between whole runs, such as the clock rate or the host's load, comes on top."
    )
    for line in describe_timings({row.entry.timing for row in comparison.rows}):
        out.print(line)
