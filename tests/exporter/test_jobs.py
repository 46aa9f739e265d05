"""Jobs in the metrics, and on their dashboard."""

import time
from pathlib import Path

import pytest

from cltrace.recording.jobs import DURATION_BOUNDS_NS
from cltrace.recording.reader import Recording
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.jobs import count_jobs
from cltrace_exporter.metrics.series import SeriesSet
from tests.dashboards.grafana import shown
from tests.support.exporter import running_exporter
from tests.support.made_up_jobs import WithJobs
from tests.support.programs import resume, until_paused
from tests.support.prometheus import running_prometheus
from tests.support.waiting import wait_for

RUNS = "cltrace_job_duration_seconds_count"
SERVICE = """
    def frames(count):
        for number in range(count):
            try:
                with cltrace.job("frame", item=number):
                    launch("blur").wait()
                    assert number % 100
            except AssertionError:
                pass
        pause()
    for count in (2000, 1, 300):
        frames(count)
"""


def test_runs_count_once_though_the_exporter_starts_late_and_restarts(lab):
    with lab.running(SERVICE, env={"CLTRACE_RING_MB": 0.5}) as process:
        until_paused(process)
        with running_exporter(lab) as exporter:
            exporter.wait_for(RUNS, 2000, app="app", job_name="frame")
            resume(process)
            exporter.wait_for(RUNS, 2001, app="app", job_name="frame")
        until_paused(process)
        resume(process)
        until_paused(process)
    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)

        assert exporter.value(RUNS, job_name="frame") == 2301
        assert exporter.value("cltrace_job_failures_total", job_name="frame") == 24


def counted_from(folder, series, jobs, work=(), **each):
    process = WithJobs(folder)
    for job in jobs:
        process.run(job, work, **each)
    with Recording(Path(process.end())) as recording:
        counted = {}
        for _ in range(2):
            count_jobs(series, recording, counted)


def test_a_bucket_has_the_runs_up_to_its_bound_and_no_others(tmp_path):
    series = SeriesSet(lambda: 0)
    for seconds in (0.025, 0.0251, 1e6):
        counted_from(tmp_path, series, ["frame"], host=seconds)

    *buckets, _ = series.values[metric.JOB_SECONDS]["app", "frame"].numbers
    bounds = (*metric.JOB_SECONDS.buckets, "+Inf")
    assert [bound for bound, count in zip(bounds, buckets, strict=True) if count] == [
        *(0.025, 0.05, "+Inf")
    ]
    assert {round(each * 1e9) for each in bounds[:-1]} <= set(DURATION_BOUNDS_NS)


def test_names_beyond_the_cap_count_as_other(tmp_path):
    series = SeriesSet(lambda: 0)
    for first in range(0, 35, 7):
        counted_from(tmp_path, series, [f"job {number}" for number in range(first, first + 7)])

    runs = {job: sum(x.numbers[:-1]) for (_, job), x in series.values[metric.JOB_SECONDS].items()}
    assert (len(runs), runs["other"]) == (metric.MAX_JOBS + 1, 35 - metric.MAX_JOBS)
    assert {job for _, job, _ in series.values[metric.JOB_ACTIVITY_SECONDS]} == runs.keys()
    assert series.values[metric.SERIES_OVERFLOWS]


class Watched:
    def __init__(self, prometheus):
        self.began, self.prometheus = time.time(), prometheus


@pytest.mark.slow
def test_the_dashboard_tells_which_job_is_slow_and_why(lab):
    def work():
        process = WithJobs(lab.folder)
        for _ in range(20):
            process.run("upload", [("clEnqueueWriteBuffer", 1, 4096, 0.3)], host=0.1)
            process.run("blur", [("blur", 1, 4096, 0.003)], host=0.001)
        process.end()

    with running_exporter(lab) as exporter, running_prometheus([exporter.address]) as prometheus:
        watched = Watched(prometheus)
        for runs in (20, 40):
            work()
            wait_for(lambda runs=runs: prometheus.query(f"sum({RUNS}) == {2 * runs}"), "a scrape")

        def column(name):
            return shown(watched, "Jobs", "job_name", name)

        assert 0.0025 < column("p50")["blur"] <= 0.005
        assert 0.25 < column("p99")["upload"] <= 0.5
        assert column("In transfers") == pytest.approx({"upload": 0.75, "blur": 0})
        assert column("In kernels") == pytest.approx({"upload": 0, "blur": 0.75})
        assert column("Failed") == {"upload": 0, "blur": 0}
        assert shown(watched, "Jobs by host", "job_name", "Mean", job_name="blur") == {
            "blur": pytest.approx(0.004)
        }
