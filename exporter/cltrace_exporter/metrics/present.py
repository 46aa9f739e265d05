"""The gauges that describe this moment. They are worked out afresh for each scrape."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from operator import add

import numpy as np

from cltrace.evidence.casebook import Casebook
from cltrace.recording import records
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.catalogue import Metric
from cltrace_exporter.metrics.owners import OwnerLabel
from cltrace_exporter.metrics.series import Labels, SeriesSet
from cltrace_exporter.process import FollowedProcess
from cltrace_exporter.sources.watch import CardMemory

UNTRACED = "(untraced)"
_NOTABLE_SHARE = 0.5  # of the watchdog's limit


class Gauges:
    def __init__(self, series: SeriesSet) -> None:
        self._series = series
        self._labels: dict[tuple[Labels, Labels], Labels] = {}
        self.values: dict[Metric, dict[Labels, float]] = defaultdict(dict)

    def put(
        self,
        gauge: Metric,
        labels: Labels,
        number: float,
        merge: Callable[[float, float], float] = add,
    ) -> None:
        key = (gauge.labels, labels)
        if key not in self._labels:
            self._labels[key] = self._series.labels(gauge, labels)
        known, labels = self.values[gauge], self._labels[key]
        known[labels] = merge(known[labels], number) if labels in known else number

    def put_info(self, gauge: Metric, series: Iterable[Labels]) -> None:
        """For labels that are fit to serve, and bounded by the caller."""
        self.values[gauge].update(dict.fromkeys(series, 1))

    def describe_processes(
        self, processes: Iterable[FollowedProcess], owners: OwnerLabel, now_ns: int
    ) -> None:
        # An app whose processes have all ended reads 0, not nothing.
        for labels in self._series.values[metric.MEMORY_PEAK]:
            self.put(metric.PROCESSES, labels[:1], 0)
            for gauge in (metric.IN_FLIGHT, metric.OLDEST_IN_FLIGHT, metric.STALLS):
                self.put(gauge, labels, 0)
        for process in processes:
            if process.alive:
                self._describe(process, owners.of(process.recording.identity.owner), now_ns)
        running = {labels[:2] for labels in self.values[metric.MEMORY_LIVE]}
        for labels in self._series.values[metric.MEMORY_PEAK]:
            if labels not in running:
                self.put(metric.MEMORY_LIVE, (*labels, ""), 0)

    def _describe(self, process: FollowedProcess, owner: str, now_ns: int) -> None:
        recording, app = process.recording, process.recording.identity.app
        self.put(metric.PROCESSES, (app,), 1)
        rows = process.detector.unsettled
        if len(rows):
            rows = rows.compress(records.ENQUEUES[rows["api"]] & (rows["doubtful"] == 0))
        for number, device in recording.names.devices.items():
            labels, memory = (app, device.label), recording.cells.memory(number)
            self.put(metric.MEMORY_LIVE, (*labels, owner), memory.live)
            self.put(metric.MEMORY_POOL_HELD, labels, memory.pool_held)
            self.put(metric.MEMORY_PEAK, labels, memory.peak, max)
            if len(rows) and len(begun := rows["time"][rows["device"] == number]):
                self.put(metric.IN_FLIGHT, labels, len(begun))
                self.put(metric.OLDEST_IN_FLIGHT, labels, (now_ns - int(np.min(begun))) / 1e9, max)

    def describe_driver_memory(
        self, memory: Mapping[str, CardMemory], processes: Iterable[FollowedProcess]
    ) -> None:
        apps = (
            {p.host_pid: p.recording.identity.app for p in processes if p.alive} if memory else {}
        )
        for device, use in memory.items():
            self.put(metric.DEVICE_MEMORY_USED, (device,), use.used_bytes)
            if (device,) not in self._series.values[metric.DEVICE_MEMORY]:
                self.put(metric.DEVICE_MEMORY, (device,), use.total_bytes)
            for pid, _, size in use.processes:
                self.put(metric.DRIVER_MEMORY, (apps.get(pid, UNTRACED), device), size)

    def describe_run_times(self, longest: Mapping[Labels, float], casebook: Casebook) -> None:
        for labels in self._series.values[metric.DEVICE_MEMORY]:
            if watchdog := casebook.watchdog(labels[0]):
                self.put(metric.WATCHDOG, labels, watchdog.seconds, max)
        slowest: dict[Labels, Labels] = {}
        for labels in sorted(longest, key=lambda labels: -longest[labels]):
            seconds = longest[labels]
            is_slowest = slowest.setdefault(labels[:2], labels) == labels
            if is_slowest:
                self.put(metric.LONGEST_RUN, labels[:3], seconds)
            limit = casebook.watchdog_limit(labels[1])
            if limit and (is_slowest or seconds > _NOTABLE_SHARE * limit):
                self.put(metric.WATCHDOG_RATIO, labels, seconds / limit, max)
