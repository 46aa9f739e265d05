"""A state folder from two days ago, with a series in every metric."""

import time

from cltrace.store.store import FILE_NAME, Store
from cltrace_exporter.metrics import catalogue
from cltrace_exporter.metrics.series import SeriesSet

# Each of these would page, were it new.
_LABELS = {
    "code": "CL_OUT_OF_RESOURCES",
    "cause": "kernel_fault",
    "kind": "reset",
    "dimension": "bytes",
    "size_class": "4096",
}


def fill_with_old_counts(state_folder):
    then = time.time() - 2 * 86400
    gauges = {
        catalogue.LAST_INCIDENT: then,
        catalogue.LAST_DRIVER_EVENT: then,
        catalogue.DEVICE_MEMORY: 2**30,
        catalogue.SOURCE_UP: 1,
    }
    series = SeriesSet(lambda: then)
    for metric in catalogue.ALL.values():
        labels = tuple(_LABELS.get(label, "old") for label in metric.labels)
        if metric.kind == catalogue.COUNTER:
            series.add(metric, labels, 7)
        elif metric.kind == catalogue.HISTOGRAM:
            series.observe(metric, labels, [1] * (len(metric.buckets) + 2))
        elif labels and metric is not catalogue.LINK_INFO:
            series.set(metric, labels, gauges.get(metric, 0))
    series.add(catalogue.LAUNCHES, ("old", "old", "bytes", "other"))
    state_folder.mkdir()
    with Store(state_folder / FILE_NAME, writable=True) as store, store.transaction(durable=False):
        store.put_progress("series", series.changes(everything=True))
