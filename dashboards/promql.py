"""The few shapes of query that the panels share."""

from cltrace_exporter.metrics.catalogue import Metric
from dashboards.counts import recorded_name

RANGE, STEP = "$__range", "$__interval"


def select(metric: Metric, *matchers: str, name: str | None = None) -> str:
    """The metric, or a series derived from it, narrowed by the variables that apply to it."""
    labels = ["instance", *(each for each in ("app", "device", "kernel") if each in metric.labels)]
    chosen = [f'{label}=~"${label}"' for label in labels]
    if "dimension" in metric.labels:  # a launch counts once in each
        chosen.append('dimension="$dimension"')
    return f"{name or metric.name}{{{', '.join([*chosen, *matchers])}}}"


def sum_by(by: str, expr: str) -> str:
    return f"sum by ({by}) ({expr})" if by else f"sum({expr})"


def counted(counter: Metric, window: str, by: str = "", *matchers: str) -> str:
    """The exact count in the window. Absent, never 0, where there was none."""
    new = select(counter, *matchers, name=recorded_name(counter, "new"))
    return sum_by(by, f"sum_over_time({new}[{window}])")


def known(counter: Metric, by: str = "", *matchers: str) -> str:
    """1 for each group that has ever counted."""
    return f"group by ({by}) ({select(counter, *matchers, name=recorded_name(counter, 'seen'))})"


def or_zero(expr: str) -> str:
    """0 only where an exporter is watched: missing rules must not read as good health."""
    return f'{expr} or 0 * group(cltrace:exporter:seen{{instance=~"$instance"}})'


def share(part: str, whole: str) -> str:
    """A failure can be counted a step after its launch, and must show all the same."""
    return f"clamp_max({part} / {whole}, 1)\nor sgn({part})\nor 0 * {whole}"


def latest_ms(timestamps: Metric, by: str) -> str:
    """Times in milliseconds, as Grafana takes them, that lie in the dashboard's range."""
    return f"max by ({by}) (max_over_time({select(timestamps)}[{RANGE}])) * 1000 >= $__from"
