"""The table of docs/metrics.md, from the exporter's catalogue."""

from cltrace_exporter.metrics import catalogue

_HEADER = "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"


def _row(metric: catalogue.Metric) -> str:
    kind = metric.kind + (", with `_created`" if metric.with_created else "")
    labels = ", ".join(f"`{label}`" for label in metric.labels)
    return f"| `{metric.name}` | {kind} | {labels} | {metric.help} |\n"


def with_current_table(page: str) -> str:
    """The table ends the page; the text above it is kept."""
    text, _, _ = page.partition(_HEADER)
    return text + _HEADER + "".join(map(_row, catalogue.ALL.values()))
