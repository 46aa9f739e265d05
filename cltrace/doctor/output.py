"""Findings for a terminal."""

from rich.table import Table
from rich.text import Text

from cltrace.doctor.finding import FAILED, NOT_CHECKED, OK, WARNING, CheckResult
from cltrace.reporters.terminal.printing import console
from cltrace.text import plural, printable

_STYLES = {OK: "green", WARNING: "yellow", FAILED: "bold red", NOT_CHECKED: "dim"}


def print_findings(findings: list[CheckResult]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for each in findings:
        status = Text(each.status.replace("_", " "), style=_STYLES[each.status])
        grid.add_row(status, each.check, Text(printable(each.finding)))
        if each.remedy:
            grid.add_row("", "", Text(printable(f"To mend: {each.remedy}"), style="bold"))
    out = console()
    with out.capture() as captured:
        out.print(grid)
    out.file.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    statuses = [each.status for each in findings]
    failures, warnings = statuses.count(FAILED), statuses.count(WARNING)
    out.print(f"\n{plural(failures, 'failure')}, {plural(warnings, 'warning')}.")
