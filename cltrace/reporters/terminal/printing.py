"""What all output for a terminal shares. Foreign text is made printable, and is never markup."""

from functools import partial

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from cltrace.brief import Brief
from cltrace.text import printable


def console() -> Console:
    plain = partial(Console, markup=False, highlight=False, emoji=False, force_jupyter=False)
    made = plain()
    # In a pipe or a file, a sentence stays on one line, for grep.
    return made if made.is_terminal else plain(width=400)


def print_brief(out: Console, brief: Brief, colour: str) -> None:
    out.print(Text(printable(brief.title), style=f"bold {colour}"))
    out.print(Text(printable(f"  {brief.summary}"), style="bold"))
    for line in brief.source_lines:
        out.print(Text(printable(f"    {line}")), soft_wrap=True)
    print_sections(out, brief.sections)
    out.print()


def print_sections(out: Console, sections: dict[str, list[str]]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for title, lines in sections.items():
        for index, line in enumerate(lines):
            grid.add_row("" if index else f"  {title}", Text(printable(line)))
    print_trimmed(out, grid)


def figures_table(figures: list[str], first: str = "", last: str = "") -> Table:
    """Columns of figures, with one of text before or after them."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    if first:
        table.add_column(first, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    if last:
        table.add_column(last, overflow="fold")
    return table


def print_trimmed(out: Console, table: RenderableType) -> None:
    with out.capture() as captured:
        out.print(table)
    out.file.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())
