"""Serves the last published values in Prometheus's text format."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector

from cltrace_exporter.metrics import catalogue
from cltrace_exporter.metrics.catalogue import Metric
from cltrace_exporter.metrics.series import Labels, SeriesSet

Published = dict[Labels, tuple[tuple[float, ...], float]]


class PublishedMetrics(Collector):
    """The main loop publishes only what it has stored, so that a restart finds no counter lower
    than Prometheus has seen it. Scrapes read the copy, and hold nothing up."""

    def __init__(self) -> None:
        self._published: dict[Metric, Published] = {}
        self._templates: dict[Metric, tuple[list[Labels], str]] = {}

    def publish(
        self,
        series: SeriesSet,
        gauges: Mapping[Metric, Mapping[Labels, float]],
        as_saved: bool = False,
    ) -> None:
        self._published = {
            metric: {
                labels: (numbers, value.created)
                for labels, value in values.items()
                if (numbers := value.saved if as_saved else value.numbers)
            }
            | {labels: ((number,), 0) for labels, number in gauges.get(metric, {}).items()}
            for metric, values in series.values.items()
        }

    def collect(self) -> Iterator[Family]:
        for metric, values in self._published.items():
            yield _family(metric, values)

    def page(self) -> bytes:
        """What `generate_latest` makes of this collector, several times faster. Its time goes into
        names and labels, so each family's text is kept until its series change."""
        parts = []
        for metric, values in self._published.items():
            parts.append(self._template(metric, values) % tuple(_numbers(metric, values)))
        return "".join(parts).encode()

    def _template(self, metric: Metric, values: Published) -> str:
        known, text = self._templates.get(metric, ([], ""))
        series = list(values)
        if known and not metric.with_created and known == series[: len(known)]:
            if added := {labels: values[labels] for labels in series[len(known) :]}:
                text += _template(_family(metric, added)).split("\n", 2)[2]  # past HELP and TYPE
        elif not text or known != series:
            text = _template(_family(metric, values))
        self._templates[metric] = (series, text)
        return text


class _Only(Collector):
    def __init__(self, family: Family) -> None:
        self._family = family

    def collect(self) -> list[Family]:
        return [self._family]


def _template(family: Family) -> str:
    lines = generate_latest(_Only(family)).decode().replace("%", "%%").split("\n")[:-1]
    return "".join(
        f"{line}\n" if line[0] == "#" else f"{line.rpartition(' ')[0]} %r\n" for line in lines
    )


def _numbers(metric: Metric, values: Published) -> Sequence[float]:
    """In the order of the family's lines: `_created` comes after all the counts."""
    if metric.kind == catalogue.HISTOGRAM:
        flat: list[float] = []
        for numbers, _ in values.values():
            flat += accumulate(numbers[:-1])
            flat += (flat[-1], numbers[-1])
        return flat
    counts = [float(numbers[0]) for numbers, _ in values.values()]
    return counts + [created for _, created in values.values() if metric.with_created]


def _family(metric: Metric, values: Published) -> Family:
    if metric.kind == catalogue.COUNTER:
        counters = CounterMetricFamily(metric.name, metric.help, labels=metric.labels)
        for labels, (numbers, created) in values.items():
            counters.add_metric(labels, numbers[0], created if metric.with_created else None)
        return counters
    if metric.kind == catalogue.GAUGE:
        gauges = GaugeMetricFamily(metric.name, metric.help, labels=metric.labels)
        for labels, (numbers, _) in values.items():
            gauges.add_metric(labels, numbers[0])
        return gauges
    bounds = [*map(str, metric.buckets), "+Inf"]
    histograms = HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
    for labels, (numbers, _) in values.items():
        buckets = list(zip(bounds, accumulate(numbers[:-1]), strict=True))
        histograms.add_metric(labels, buckets, numbers[-1])
    return histograms
