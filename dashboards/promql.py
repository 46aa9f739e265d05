"""The few shapes of query that the panels share."""

from collections.abc import Callable, Container
from typing import NamedTuple

from cltrace_exporter.metrics.catalogue import (
    EXPORTER_INFO,
    INCIDENT_INFO,
    LAUNCH_FAILURES,
    LINK_INFO,
    Metric,
)

_VARIABLES = ("app", "device", "kernel", "job_name")
RANGE = "[$__range]"
# Grafana rounds a graph's end down to a step. A step that looked back would leave the newest out.
STEP = "[$__interval] offset -$__interval"


class _Start(NamedTuple):
    hour_before: str
    seconds: str


_STARTS = {
    RANGE: _Start("[1h] offset $__range", "$__from / 1000"),
    STEP: _Start("[1h]", "time()"),
}


def select(
    metric: Metric, *matchers: str, name: str | None = None, ignoring: Container[str] = ()
) -> str:
    """The metric, or a series derived from it, narrowed by the variables that apply to it."""
    labels = ["instance", *(each for each in _VARIABLES if each in metric.labels)]
    if metric is INCIDENT_INFO:  # there it is a list of suspects
        labels.remove("kernel")
    if metric is LAUNCH_FAILURES:
        labels.append("cause")
    chosen = [f'{label}=~"${label}"' for label in labels if label not in ignoring]
    if "dimension" in metric.labels:  # a launch counts once in each
        chosen.append('dimension="$dimension"')
    return f"{name or metric.name}{{{', '.join([*chosen, *matchers])}}}"


def _with_own_app(metric: Metric, selector: str, query: Callable[[str], str]) -> str:
    """Where the target has an `app` label of its own, Prometheus has moved the application's to
    `exported_app`."""
    if "app" not in metric.labels:
        return f"({query(selector)})"
    own = selector[:-1] + ', exported_app=""}'
    moved = selector[:-1].replace('app=~"', 'exported_app=~"') + ', exported_app!=""}'
    return f'({query(own)}\nor label_join({query(moved)}, "app", "", "exported_app"))'


def of_apps(metric: Metric, shape: str = "{}") -> str:
    """A metric as it is scraped, within `shape`."""
    return _with_own_app(metric, select(metric), shape.format)


def sum_by(by: str, expr: str) -> str:
    return f"sum by ({by}) ({expr})" if by else f"sum({expr})"


def counted(
    counter: Metric, window: str, by: str = "", *matchers: str, ignoring: Container[str] = ()
) -> str:
    """The exact count in the window. Absent, never 0, where there was none.

    increase() misses a series that is born at 1. This takes the last value less the one before the
    window. A series that had none then began at 0 if it is young, and else at its first sample.
    """
    assert counter.with_created, counter.name
    key = ", ".join(("instance", "exported_app", *counter.labels))
    start = _STARTS[window]

    def gain(total: str) -> str:
        created = total.replace("_total{", "_created{", 1)
        return (
            f"max by ({key}) (max_over_time({total}{window})) - (\n"
            f"  max by ({key}) (last_over_time({total}{start.hour_before}))\n"
            f"  or 0 * (max by ({key}) (last_over_time({created}{window}))"
            f" > {start.seconds} - 3600)\n"
            f"  or min by ({key}) (min_over_time({total}{window}))\n"
            ") > 0"
        )

    return sum_by(by, _with_own_app(counter, select(counter, *matchers, ignoring=ignoring), gain))


def or_zero(expr: str) -> str:
    """0 only where an exporter is watched: missing data must not read as good health."""
    return f"{expr} or 0 * group(last_over_time({select(EXPORTER_INFO)}{RANGE}))"


def share(part: str, whole: str) -> str:
    """A failure can be counted a step apart from its launch, and must show all the same."""
    return f"clamp_max({part} / {whole}, 1)\nor sgn({part})\nor 0 * {whole}"


def with_link(expr: str) -> str:
    """Adds the label `url`: each exporter's --web.external-url as last known in the range, or else
    its instance, with the usual port if it has none."""
    link = select(LINK_INFO)
    known = f"group by (instance, url) (last_over_time({link}{RANGE}))"
    latest = f"topk by (instance) (1, 2 * group by (instance, url) ({link}) or {known})"
    named = f'label_join({latest}, "given", "|", "url", "instance")'
    with_port = f'label_replace({named}, "url", "http://$1:10473", "given", "[|](.+)")'
    url = f'label_replace({with_port}, "url", "http://$1", "given", "[|](.+:[0-9]+)")'
    return f"({expr})\n* on (instance) group_left (url) sgn({url})"


def latest_ms(timestamps: Metric, by: str) -> str:
    """Times in milliseconds, as Grafana takes them, that lie in the dashboard's range."""
    latest = of_apps(timestamps, f"max_over_time({{}}{RANGE})")
    return f"max by ({by}) {latest} * 1000 >= $__from"
