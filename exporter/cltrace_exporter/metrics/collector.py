"""Serves the last published values to prometheus-client."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
)
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector

from cltrace_exporter.metrics import catalogue
from cltrace_exporter.metrics.catalogue import Metric
from cltrace_exporter.metrics.series import Labels, SeriesSet

_BOUNDS = [*map(str, catalogue.BUCKETS), "+Inf"]
Published = dict[Labels, tuple[tuple[float, ...], float]]


class PublishedMetrics(Collector):
    """The main loop publishes only what it has stored, so that a restart finds no counter lower
    than Prometheus has seen it. Scrapes read the copy, and hold nothing up."""

    def __init__(self) -> None:
        self._published: dict[Metric, Published] = {}

    def publish(self, series: SeriesSet, gauges: Mapping[Metric, Mapping[Labels, float]]) -> None:
        self._published = {
            metric: {labels: (value.numbers, value.created) for labels, value in values.items()}
            | {labels: ((number,), 0) for labels, number in gauges.get(metric, {}).items()}
            for metric, values in series.values.items()
        }

    def collect(self) -> Iterator[Family]:
        for metric, values in self._published.items():
            yield _family(metric, values)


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
    histograms = HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
    for labels, (numbers, _) in values.items():
        buckets = list(zip(_BOUNDS, accumulate(numbers[:-1]), strict=True))
        histograms.add_metric(labels, buckets, numbers[-1])
    return histograms
