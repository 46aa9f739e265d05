"""The running processes, for a terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from cltrace.evidence.live import Present
from cltrace.reporters import activity
from cltrace.reporters.terminal.printing import figures_table
from cltrace.text import listed, plural, printable

_LINES_BESIDE_ROWS = 8


def describe_present(present: Present, paths: Sequence[Path], height: int | None = None) -> Group:
    """With a `height`, each table is cut so that more processes fit."""
    count = len(present.processes)
    running = plural(count, "traced process", "traced processes") if count else "No traced process"
    heading = f"{running} running in {listed(list(map(str, paths)))}"
    heading += "" if height is None else "; Ctrl-C ends this"
    parts: list[RenderableType] = [Text(printable(heading))]
    if present.unreadable:
        unread = plural(len(present.unreadable), "recording")
        parts.append(Text(printable(f"{unread} not read, such as {present.unreadable[0]}"), "red"))
    most = 20 if height is None else max((height // max(count, 1) - _LINES_BESIDE_ROWS) // 2, 3)
    for process in present.processes:
        parts += [Text(), Text(printable(f"{process.app}, pid {process.pid}"), "bold")]
        parts.append(Text(activity.summary(process)))
        if oldest := activity.oldest_command(process):
            parts.append(Text(printable(oldest)))
        for headings, rows, left_out in activity.tables(process, most):
            table = figures_table(headings[1:-1], headings[0], headings[-1])
            for row in rows:
                table.add_row(*(Text(printable(cell)) for cell in row))
            parts.append(table)
            if left_out:
                parts.append(Text(f"And {left_out:,} more, which --json lists."))
    return Group(*parts)
