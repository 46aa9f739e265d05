"""A release's time, counts and memory against an earlier one's, for a terminal."""

from itertools import groupby

from rich.text import Text

from cltrace.diagnosis import measures
from cltrace.diagnosis.measures import Measure, Measures
from cltrace.reporters.terminal.printing import console, figures_table, print_trimmed
from cltrace.text import format_bytes, format_seconds, plural, printable

_TITLES = {
    measures.CPU_TIME: "CPU time",
    measures.BYTES: "bytes transferred",
    measures.PEAK_MEMORY: "peak memory",
}
_COLOURS = {"more": "red", "less": "green"}
_GROWTH_WORTH_A_WORD = 1.02


def _amount(row: Measure, amount: float) -> str:
    if row.measure in (measures.TIME, measures.CPU_TIME):
        return format_seconds(amount)
    if row.measure in (measures.BYTES, measures.PEAK_MEMORY):
        return format_bytes(round(amount))
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"


def _part(row: Measure) -> str:
    if row.part is None:
        return ""
    name = row.part.name + (f" at {row.part.where}" if row.part.where else "")
    if not row.part.before:
        return f"{name}, which is new ({_amount(row, row.part.now)})"
    return f"{name} (from {_amount(row, row.part.before)} to {_amount(row, row.part.now)})"


def describe_subject(row: Measure) -> str:
    title = _TITLES.get(row.measure, row.measure)
    if row.job is None:
        return f"the whole run's {title}"
    each = "" if row.measure == measures.PEAK_MEMORY else " for each run"
    return f"job {row.job}: {title}{each}"


def describe_rise(row: Measure) -> str:
    told = f"{describe_subject(row)} rose from {_amount(row, row.before)}"
    told += f" to {_amount(row, row.now)}"
    if row.ratio is not None:
        beyond = " beyond the growth of the input" if row.growth >= _GROWTH_WORTH_A_WORD else ""
        told += f", {row.ratio:,.2f}x{beyond}"
    return told + (f"; mostly {_part(row)}" if row.part else "")


def _heading(job: str | None, found: Measures) -> str:
    if job is None:
        return "the whole run"
    now, before = found.runs[job]
    return printable(f"{job}, each of {plural(now, 'run')} (before: {before:,})")


def _change(row: Measure) -> str:
    if row.change == "more":
        return f"more: {_part(row)}" if row.part and row.measure != measures.CPU_TIME else "more"
    if min(row.growth, row.least / (row.before or 1)) >= _GROWTH_WORTH_A_WORD:
        return "grew with the input"
    return row.change.replace("_", " ")


def print_measures(found: Measures) -> None:
    out = console()
    table = figures_table(["before", "now", "ratio"], "measure", "change")
    for job, rows in groupby(found.rows, key=lambda row: row.job):
        table.add_row(Text(_heading(job, found), style="bold"))
        for row in rows:
            table.add_row(
                f"  {_TITLES.get(row.measure, row.measure)}",
                _amount(row, row.before),
                _amount(row, row.now),
                f"{row.now / row.before:,.2f}x" if row.before else "",
                Text(printable(_change(row)), style=_COLOURS.get(row.change, "")),
            )
    print_trimmed(out, table)
    if any(row.growth >= _GROWTH_WORTH_A_WORD for row in found.rows):
        out.print(describe_growth(found))


def describe_growth(found: Measures) -> str:
    grown = [
        f"{factor:.3g} times {how}"
        for factor, how in ((found.inputs, "as many"), (found.size, "as large"))
        if factor >= _GROWTH_WORTH_A_WORD
    ]
    told = f"The verdicts allow for {'inputs ' + ' and '.join(grown) if grown else 'more input'}."
    if not found.runs:
        told += " That is a guess from the calls; cltrace.job() around each input makes it exact."
    return told
