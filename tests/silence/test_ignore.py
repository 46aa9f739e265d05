"""`--ignore`: counted in the last line, not shown, and trips no gate or alert."""

import json

import pytest

from cltrace.diagnosis.ignoring import Ignored
from tests.debug.running import debug
from tests.support.cases import FREEZE, gpu
from tests.support.exporter import running_exporter
from tests.support.hazard_facts import add_race
from tests.support.programs import cltrace, until_paused
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for

BOTH = "missing_dependency:blur,launch_limits"


def race_and_refusal(lab):
    process = Synthetic(lab.folder)
    add_race(process, "blur")
    process.refuse("tile", code=-54)
    process.end()


@pytest.mark.parametrize(
    "typed",
    [["data_race:Blur"], [" Data-Race : blur "], ["'data_race:blur',"], ['"data_race:blur"\r\n']],
)
def test_it_is_read_as_people_type_it(typed):
    assert Ignored.parse(typed).rules == ["data_race:blur"]


@pytest.mark.parametrize(
    ("typed", "words"), [("race", "names no cause"), ("data_race:", "no kernel")]
)
def test_a_mistake_in_it_is_named(lab, typed, words):
    assert words in cltrace("explain", lab.folder, "--ignore", typed, exit_code=2).stderr


def test_what_is_ignored_is_only_counted(lab, monkeypatch):
    race_and_refusal(lab)
    assert "Hazard" in cltrace("explain", lab.folder, "--fail", exit_code=3).stdout
    monkeypatch.setenv("CLTRACE_IGNORE", BOTH)

    shown = cltrace("explain", lab.folder, "--fail").stdout

    assert shown == "No incidents, apart from 2 ignored findings.\n"
    assert cltrace("hazards", lab.folder, "--fail").stdout == (
        "No hazards, apart from 1 ignored finding.\n"
    )
    as_json = cltrace("explain", lab.folder, "--json")
    assert (json.loads(as_json.stdout), "2 ignored" in as_json.stderr) == ([], True)


def test_another_kernel_s_finding_still_trips_the_gate(lab):
    race_and_refusal(lab)
    ignored = ("--ignore", "missing_dependency:warp", "--ignore", "launch_limits:blur")

    shown = cltrace("explain", lab.folder, "--fail", *ignored, exit_code=3).stdout

    assert shown.endswith("1 incident and 1 hazard.\n")


@pytest.mark.parametrize(("kernels", "shown"), [(["blur"], 1), (["blur", "warp"], 0)])
def test_a_fault_is_ignored_only_for_all_of_its_suspects(lab, kernels, shown):
    process = Synthetic(lab.folder)
    process.launch("blur")
    process.launch("warp")
    process.fault()
    process.end()

    ignored = ",".join(f"kernel_fault:{kernel}" for kernel in kernels)

    assert len(lab.explain("--ignore", ignored)) == shown


def test_the_exporter_stores_it_and_feeds_no_alert(lab):
    race_and_refusal(lab)
    other = Synthetic(lab.folder, app="other")
    add_race(other, "warp")
    other.refuse("warp", code=-52)
    other.end()
    with running_exporter(lab, "--ignore", BOTH) as exporter:
        exporter.wait_until_read(lab)
        for name in ("incidents_total", "hazards_total", "last_incident_timestamp_seconds"):
            assert [each.labels["app"] for each in exporter.samples(f"cltrace_{name}")] == ["other"]
        for route in ("/incidents", "/hazards"):
            served = json.loads(exporter.get(f"{route}?format=json&limit=1"))
            assert [each["app"] for each in served] == ["other"]
            assert "Not shown: 1 finding" in exporter.get(route)

    assert len(lab.explain(path=lab.state)) == 2


def test_an_ignored_stall_is_not_in_progress(lab):
    flags = ("--stall-seconds", 0.3, "--ignore", "long_running:warp")
    with (
        running_exporter(lab, *flags) as exporter,
        lab.running(FREEZE, env=gpu(lab, slow_kernel="warp")) as process,
    ):
        until_paused(process)
        wait_for(lambda: "Not shown" in exporter.get("/incidents"), "the stall")
        assert exporter.value("cltrace_stalls_in_progress") == 0


def test_debug_passes_over_a_deliberate_race(lab):
    racy = "kernel void racy(global float *sum) { sum[0] += get_local_id(0); }"
    body = "racy(queue, (64,), (64,), ones(64)); queue.finish()"

    done = debug(lab, racy, body, "--ignore", "data_race:racy", exit_code=0)

    assert done.stderr.endswith("cltrace: found nothing, apart from 1 ignored finding\n")
