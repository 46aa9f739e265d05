"""What happens to launches and their failures when there are too many series."""

import json
from contextlib import closing
from itertools import product

import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from cltrace.detect.workload import DIMENSIONS
from cltrace.store.store import FILE_NAME, Store
from cltrace_exporter.daemon import Daemon
from cltrace_exporter.main import main
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.series import SeriesSet
from cltrace_exporter.settings import Settings
from tests.support.exporter import running_exporter
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for


def numbers(series, counter):
    return {labels: value.numbers[0] for labels, value in series.values[counter].items()}


def test_the_default_fits_a_node_of_4_apps_13_kernels_and_10_sizes():
    series = SeriesSet(lambda: 0)
    for app, kernel, dimension, size in product("abcd", range(13), DIMENSIONS, range(10)):
        series.add(metric.LAUNCHES, (app, f"k{kernel}", dimension, str(2**size)))

    assert numbers(series, metric.SERIES_OVERFLOWS) == {}
    assert series.used_ratio() == pytest.approx(0.156)


def test_failures_past_their_cap_give_up_their_device_and_keep_their_size():
    series = SeriesSet(lambda: 0, max_series=2)
    for device in "abc":
        series.add(metric.LAUNCH_FAILURES, ("app", device, "k", "bytes", "64", "kernel_fault"))

    assert [labels[:2] for labels in numbers(series, metric.LAUNCH_FAILURES)] == [
        ("app", device) for device in ("a", "b", "other")
    ]
    assert numbers(series, metric.SERIES_OVERFLOWS) == {(metric.LAUNCH_FAILURES.name,): 1}


def test_counts_that_were_stored_by_device_are_summed_once():
    stored = {
        json.dumps([metric.LAUNCHES.name, "app", device, "k", "bytes", "64"]): [0, 0, count]
        for device, count in (("a", 3), ("b", 4))
    }
    for _ in range(2):
        series = SeriesSet(lambda: 0)
        series.restore(stored)
        assert numbers(series, metric.LAUNCHES) == {("app", "k", "bytes", "64"): 7}
        stored = {key: value for key, value in (stored | series.changes()).items() if value}


def test_a_failure_overflows_with_its_attempts_and_keeps_its_size(lab):
    filler = Synthetic(lab.folder, app="filler")
    for kernel in range(10):
        filler.launch(f"k{kernel}")
    filler.finish()
    filler.end()
    with running_exporter(lab, "--max-series", 20) as exporter:
        exporter.wait_until_read(lab)
        assert exporter.samples("cltrace_series_overflows_total", metric=metric.LAUNCHES.name) == []
        late = Synthetic(lab.folder, app="late", ring_mb=1)
        for _ in range(999):
            late.launch("warp", 65536)
        late.finish()
        late.launch("warp", 65536)
        late.fault()
        late.end()
        exporter.wait_for("cltrace_launch_failures_total", 1, dimension="bytes")

        (failure,) = exporter.samples("cltrace_launch_failures_total", dimension="bytes")
        assert (failure.labels["app"], failure.labels["size_class"]) == ("other", "65536")
        work = {label: failure.labels[label] for label in metric.LAUNCHES.labels}
        assert exporter.value("cltrace_launches_total", **work) == 1000
        assert exporter.value("cltrace_incidents_total", app="late") == 1
        assert exporter.value("cltrace_series_used_ratio") == 1
        assert exporter.value("cltrace_series_overflows_total", metric=metric.LAUNCHES.name) > 0
        (warning,) = [each for each in exporter.log() if each.get("metric") == metric.LAUNCHES.name]
        assert "--max-series" in warning["remedy"]


@pytest.mark.parametrize(("max_series", "name"), [(10_000, "other"), (20_000, "late")])
def test_an_app_past_the_cap_on_names_fails_where_it_launched(max_series, name):
    series, rest = SeriesSet(lambda: 0, max_series), ("k", "bytes", "64")
    for app in range(metric.LABEL_CAPS["app"]):
        series.add(metric.LAUNCHES, (f"app-{app}", *rest))
    series.add(metric.LAUNCHES, ("late", *rest), 999)
    series.add(metric.INCIDENTS, ("late", "d", "kernel_fault"))
    series.add(metric.LAUNCHES, ("late", *rest))
    series.add(metric.LAUNCH_FAILURES, ("late", "d", *rest, "kernel_fault"))

    assert numbers(series, metric.LAUNCH_FAILURES) == {(name, "d", *rest, "kernel_fault"): 1}
    assert numbers(series, metric.LAUNCHES)[(name, *rest)] == 1000
    assert numbers(series, metric.INCIDENTS) == {("late", "d", "kernel_fault"): 1}


@pytest.mark.parametrize("url", ["gpu1:10473", "ftp://a", "http://", "http://u:p@a", "http://a/?b"])
def test_an_address_that_makes_no_link_is_refused(url):
    result = CliRunner().invoke(main, env={"CLTRACE_WEB_EXTERNAL_URL": url})

    assert result.exit_code == 2
    assert "--web.external-url" in result.stderr


def test_a_scrape_of_many_changed_series_shows_only_what_is_stored(lab):
    def launch_each():
        for kernel, size in product(range(60), range(10)):
            process.launch(f"k{kernel}", 4096 << size)
        process.finish()

    def launches_shown():
        daemon.freshen(patience=0)
        daemon.round()
        families = text_string_to_metric_families(daemon.metrics.page().decode())
        (launches,) = [family for family in families if family.name == "cltrace_launches"]
        return sum(each.value for each in launches.samples)

    def launches_stored():
        with Store(lab.state / FILE_NAME) as store:
            stored = store.progress("series").items()
        return sum(numbers[2] for key, numbers in stored if metric.LAUNCHES.name in key)

    process = Synthetic(lab.folder, ring_mb=1)
    with closing(Daemon(Settings(lab.folder, lab.state, lab.kernel_log, nvml=False))) as daemon:
        launch_each()
        wait_for(lambda: launches_shown() == 1200, "each launch, in two dimensions")
        launch_each()
        for _ in range(5):
            assert launches_shown() == launches_stored()
        process.refuse("k0", code=-30)
        wait_for(lambda: launches_shown() == 2402, "the failure's counts")
        assert launches_stored() == 2402
