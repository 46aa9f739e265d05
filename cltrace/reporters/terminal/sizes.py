"""Failure rate by size, for a terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cltrace.detect.workload import BYTES
from cltrace.diagnosis.sizes import DEPENDENT, INDEPENDENT, TEST, Dimension, KernelSizes
from cltrace.reporters.terminal.printing import console, print_trimmed
from cltrace.text import format_bytes, format_seconds, plural, printable

_MEANINGS = {
    DEPENDENT: "larger work fails more often",
    INDEPENDENT: "the same sizes pass and fail, and larger ones fail no more often",
}


def format_size(dimension: str, size: float | None) -> str:
    if size is None:
        return "none"
    return (
        format_bytes(size)
        if dimension == BYTES
        else f"{size:,.0f}"
        if size >= 100
        else f"{size:.3g}"
    )


def print_sizes(found: list[KernelSizes]) -> None:
    out = console()
    for sizes in found:
        nouns = ("launch", "launches") if sizes.is_kernel else ("call", "calls")
        counts = f"{plural(sizes.launches, *nouns)}, {plural(sizes.failures, 'failure')}"
        out.print(Text(printable(f"{sizes.kernel} ({sizes.app}): {counts}"), style="bold"))
        if sizes.failures:
            meaning = _MEANINGS.get(sizes.verdict, "too few failures or passes to tell")
            p_value = "" if sizes.p_value is None else f" (p = {sizes.p_value:.2g})"
            out.print(f"  {sizes.verdict}: {meaning}{p_value}")
        if sizes.shared_failures:
            out.print(
                f"  In {sizes.shared_failures:,} of the failures it was one suspect of several."
            )
        for name, dimension in sizes.dimensions.items():
            if sizes.failures:
                _print_dimension(out, name, dimension)
            for forecast in dimension.forecasts:
                size = format_size(name, forecast.size)
                limit = format_seconds(forecast.watchdog_seconds)
                line = f"  On {forecast.device}, {name} of about {size} reach the {limit} watchdog"
                line += f", by {forecast.timing} times."
                out.print(Text(printable(line), style="yellow"))
    out.print(f"\nVerdicts: {TEST}." if found else "No launches.")


def _print_dimension(out: Console, name: str, dimension: Dimension) -> None:
    passed, failed = (
        format_size(name, s) for s in (dimension.largest_ok, dimension.smallest_failed)
    )
    passes = f"the largest that passed is {passed}"
    if dimension.largest_ok is None:
        passes = "none passed"
    failures = f"the smallest that failed is {failed}"
    if dimension.smallest_failed is None:
        failures = "none failed"
    out.print(f"  By {name}: {passes}; {failures}.")
    table = Table(box=None, padding=(0, 0, 0, 4), header_style="dim")
    for heading in ("up to", "device", "passed", "failed", "failure rate", "run time"):
        table.add_column(heading, justify="left" if heading == "device" else "right")
    for row in dimension.by_device:
        outcomes = row.passed + row.failures
        table.add_row(
            *(format_size(name, row.up_to), Text(printable(row.device or ""))),
            *(f"{row.passed:,}", f"{row.failures:,}"),
            f"{row.failures / outcomes:.1%}" if outcomes else "",
            f"{format_seconds(row.mean_seconds)} ({row.timing})" if row.mean_seconds else "",
        )
    print_trimmed(out, table)
