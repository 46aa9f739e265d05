"""One profile against another, for a terminal."""

from rich.text import Text

from cltrace.detect.workload import BYTES, WORK_ITEMS
from cltrace.diagnosis.comparison import Change, Compared, Comparison, NewSize, SizeChange
from cltrace.reporters.terminal.printing import console, figures_table, print_trimmed
from cltrace.reporters.timing import describe_timings
from cltrace.text import format_bytes, format_seconds, listed, plural, printable

_COLOURS = {"slower": "red", "faster": "green"}


def describe_size(size: SizeChange | NewSize) -> str:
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
    each = [_each(change.old_seconds), _each(change.seconds)]
    verdict = "too few launches" if change.noise is None else change.verdict.replace("_", " ")
    told = Text(remark or verdict, style="" if remark else _COLOURS.get(change.verdict, ""))
    ratio = "" if change.noise is None or remark else describe_ratio(change)
    return [f"{launches:,}", *each, ratio, told]


def _size_rows(row: Compared) -> list[list[str | Text]]:
    """Each with its own count, so that no launch is listed under another's size."""
    remark = "" if row.is_judged else row.remark
    figures: dict[SizeChange | NewSize, list[str | Text]] = {
        size: _figures(size.launches, size.change, remark) for size in row.sizes
    }
    for new in row.new_sizes:
        figures[new] = [f"{new.launches:,}", "", _each(new.seconds), "", "new size"]
    by_size = sorted(figures, key=lambda each: each.size)
    return [[f"  {describe_size(size)}", "", *figures[size]] for size in by_size]


def _each(seconds: float) -> str:
    return format_seconds(seconds) if seconds else ""


def print_comparison(comparison: Comparison) -> None:
    out = console()
    if not comparison.rows:
        out.print("No launches or transfers.")
        return
    table = figures_table(
        ["share", "launches", "each before", "each now", "ratio"], "kernel or transfer", "change"
    )
    for row in comparison.rows:
        entry = row.entry
        name = printable(row.entry.kernel)
        has_one_size = len(row.sizes) == 1 and not row.new_sizes
        if has_one_size:
            name += f", {describe_size(row.sizes[0])}"
        share = f"{entry.share:.1%}" if entry.seconds else ""
        # The row's own change is over the sizes in common, which may be the least of its launches.
        is_typical = sum(size.launches for size in row.new_sizes) <= entry.launches / 2
        whole = (row.change, row.remark) if is_typical else (None, "mostly new sizes")
        table.add_row(Text(name), share, *_figures(entry.launches, *whole))
        for cells in () if has_one_size else _size_rows(row):
            table.add_row(*cells)
    print_trimmed(out, table)
    out.print()
    if gone := [entry.kernel for entry in comparison.gone]:
        out.print(printable(f"No longer run: {listed(gone, most=20)}."))
    out.print(
        "± is the noise: three standard errors, from the spread of the launches within each run. "
        "What differs between whole runs, such as the device's clock rate, comes on top."
    )
    for line in describe_timings({row.entry.timing for row in comparison.rows}):
        out.print(line)
