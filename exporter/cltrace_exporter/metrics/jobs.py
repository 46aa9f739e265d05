"""Jobs' metrics. They come from the recorder's lasting tables, so they are exact however late the
exporter reads them."""

from bisect import bisect_left
from dataclasses import dataclass, field

from cltrace.detect.costs import costs_in
from cltrace.detect.figures import Cost, Costs, JobRuns
from cltrace.detect.jobs import jobs_in
from cltrace.diagnosis.jobs import job_entries
from cltrace.recording.jobs import DURATION_BOUNDS_NS
from cltrace.recording.reader import Recording
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.series import SeriesSet

_BOUNDS_NS = [round(bound * 1e9) for bound in metric.JOB_SECONDS.buckets]
# Each of the recorder's classes lies within one bucket.
_BUCKET_OF_CLASS = [*(bisect_left(_BOUNDS_NS, ns) for ns in DURATION_BOUNDS_NS), len(_BOUNDS_NS)]


@dataclass
class JobCounted:
    """How much of one job of one process is in the metrics."""

    buckets_and_sum: list[float] = field(default_factory=lambda: [0.0] * (len(_BOUNDS_NS) + 2))
    failures: int = 0
    seconds: dict[str, float] = field(default_factory=dict)  # by activity


def count_jobs(series: SeriesSet, recording: Recording, counted: dict[str, JobCounted]) -> None:
    jobs: dict[str, JobRuns] = {}
    for name, runs in jobs_in(recording):
        jobs.setdefault(name, JobRuns()).add(runs)
    costs: Costs = {}
    for key, cost in costs_in(recording):
        costs.setdefault(key, Cost()).add(cost)
    for entry in job_entries(jobs, costs):
        known = counted.setdefault(entry.job, JobCounted())
        now = [0.0] * (len(_BOUNDS_NS) + 1) + [entry.seconds]
        for duration_class, count in jobs[entry.job].durations.items():
            now[_BUCKET_OF_CLASS[duration_class]] += count
        seconds = {
            "device": entry.device_seconds,
            "transfer": entry.transfer_seconds,
            "idle": entry.idle_seconds,
        }
        # Idle time dips while a run's commands are counted before its end. A counter must not.
        seconds = {name: max(each, known.seconds.get(name, 0)) for name, each in seconds.items()}
        now = list(map(max, now, known.buckets_and_sum))
        latest = JobCounted(now, max(entry.failures, known.failures), seconds)
        if latest != known:
            _add(series, series.job_labels(recording.identity.app, entry.job), known, latest)
            counted[entry.job] = latest


def _add(series: SeriesSet, labels: tuple[str, ...], known: JobCounted, now: JobCounted) -> None:
    pairs = zip(now.buckets_and_sum, known.buckets_and_sum, strict=True)
    series.observe(metric.JOB_SECONDS, labels, [new - old for new, old in pairs])
    if now.failures > known.failures:
        series.add(metric.JOB_FAILURES, labels, now.failures - known.failures)
    for activity, seconds in now.seconds.items():
        added = seconds - known.seconds.get(activity, 0)
        series.add(metric.JOB_ACTIVITY_SECONDS, (*labels, activity), added)
