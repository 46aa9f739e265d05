"""The lists of docs/metrics.md, from the exporter's catalogue."""

from cltrace_exporter.metrics import catalogue

_MARK = "<!-- `make dashboards` writes the rest. -->\n"
_RARE = """Counters of rare events

Each also has a `_created` series, for [counting the first failure]\
(dashboards.md#counting-the-first-failure)."""
# By a metric's kind, and whether it has a `_created` series.
_HEADINGS = {
    (catalogue.COUNTER, False): "Counters",
    (catalogue.COUNTER, True): _RARE,
    (catalogue.HISTOGRAM, False): "Histograms",
    (catalogue.GAUGE, False): "Gauges",
}


def _entry(metric: catalogue.Metric) -> str:
    labels = "{" + ",".join(metric.labels) + "}" if metric.labels else ""
    return f"- `{metric.name}{labels}`: {metric.help}\n"


def with_current_lists(page: str) -> str:
    """The lists end the page; the text above them is kept."""
    sections = {key: f"\n## {heading}\n\n" for key, heading in _HEADINGS.items()}
    for metric in catalogue.ALL.values():
        sections[metric.kind, metric.with_created] += _entry(metric)
    return page.partition(_MARK)[0] + _MARK + "".join(sections.values())
