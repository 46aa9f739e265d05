"""The gauges that the alerts read: when they begin and end, and what their labels say."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from cltrace.diagnosis.ignoring import Ignored
from cltrace.diagnosis.incident import Incident
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.latest import Judged
from cltrace_exporter.metrics.series import SeriesSet
from cltrace_exporter.recent.births import MOST_NEW, Births
from cltrace_exporter.recent.devices import Devices
from cltrace_exporter.recent.episodes import Case, Episodes
from cltrace_exporter.recent.window import Window
from tests.support.hazard_facts import add_race
from tests.support.nodes import DEVICE, Node
from tests.support.waiting import wait_for

KEY = ("app",)
ERRORS = "cltrace_recent_out_of_resources"


class Clock:
    seconds = 6000.0

    def __call__(self):
        return self.seconds


@pytest.fixture
def node(tmp_path):
    with closing(Node(tmp_path / "node", owner_label="namespace")) as node:
        yield node


def test_a_window_forgets_a_step_after_its_length():
    window = Window(clock := Clock(), 60, 10)
    window.add(KEY, 2)
    clock.seconds += 69
    window.add(KEY, 3)
    assert (window.total(KEY), window.totals(10)) == (5, {KEY: 3})
    clock.seconds += 1
    assert window.total(KEY) == 3


def test_a_clock_that_is_set_back_neither_loses_a_failure_nor_keeps_it_for_ever():
    window, episodes = Window(clock := Clock(), 60, 10), Episodes(clock, 60)
    window.add(KEY, 1)
    episodes.note(KEY, Case("a", clock(), ()))
    for seconds, count in ((-3000, 1), (71, 0)):
        clock.seconds += seconds
        window.expire()
        episodes.expire()
        assert window.total(KEY) == episodes.is_active(KEY) == count


def test_the_first_case_speaks_for_an_episode_until_a_graver_one_comes():
    episodes = Episodes(clock := Clock(), 60)

    def after(name, seconds=1, **how):
        clock.seconds += seconds
        episodes.note(KEY, Case(name, clock(), (name,), **how))
        return [labels[1] for labels in episodes.active()]

    assert after("recovered", alerts=False) == []
    assert after("first") == ["first"]
    assert [after(f"later {number}", 59) for number in range(30)] == [["first"]] * 30
    assert after("graver", gravity=1) == ["graver"]
    assert after("much later", 61) == ["much later"]
    assert after("next") == ["much later"]
    assert after("much later", alerts=False) == ["next"]
    episodes.withdraw(KEY, "next")
    assert list(episodes.active()) == []


def test_a_failure_keeps_its_labels_through_a_restart_and_ends_with_a_0(node):
    def failing():
        return node.shown("cltrace_failing", "owner cause incident")

    node.fault("render", code=-5, namespace="maps")
    first = wait_for(failing, "the fault")
    node.pass_minutes(29)
    node.restart()
    assert failing() == first
    assert node.shown(ERRORS, "owner cause fatal window") == {"maps kernel_fault true 30m": 1}
    node.pass_minutes(2)
    node.restart()
    assert failing() == node.shown(ERRORS, "window") == {}
    (ended,) = [line for line in node.page().splitlines() if line.startswith(b"cltrace_failing")]
    assert ended.endswith(b" 0.0")
    assert node.shown("cltrace_app_failed", "owner app") == {"maps render": 1}
    node.pass_minutes(30)
    assert node.shown("cltrace_app_failed", "app") == {}


def test_errors_are_never_shown_without_their_cause_and_have_their_launches(node):
    node.work("tiler", launches=10, refused=3)

    assert wait_for(lambda: node.shown(ERRORS, "cause", window="1m"), "them") == {"undetermined": 3}
    node.restart()
    assert node.shown("cltrace_recent_launches", "window") == {"1m": 13, "10m": 13}
    assert node.shown("cltrace_recent_failures_at_size", "size_class") == {"1024": 3}
    assert node.shown("cltrace_recent_launches_at_size", "size_class") == {"1024": 13}
    node.pass_minutes(2)
    assert node.shown(ERRORS, "window") == {"10m": 3, "30m": 3}


def test_the_errors_of_an_ignored_failure_are_no_spike(tmp_path):
    with closing(Node(tmp_path / "node", ignored=Ignored(["kernel_fault"]))) as node:
        node.fault("judged", code=-5)
        node.work("other", launches=1, refused=1)
        node.wait_for_incidents(1)

        assert node.shown(ERRORS, "app") == {"other": 1}
        assert node.shown("cltrace_failing", "app") == {"other": 1}


@pytest.mark.parametrize(("probes", "failing"), [(19, {}), (20, {"launch_limits": 1})])
def test_recovered_failures_alert_only_in_a_spike(node, probes, failing):
    for _ in range(probes):
        process = node.process("prober")
        process.refuse("tile", code=-54)
        process.launch("tile")
        process.finish()
        process.end()
    node.wait_for_incidents(probes)

    assert node.shown("cltrace_failing", "cause") == failing


def test_a_hazard_has_its_owner_for_an_hour(node):
    process = node.process("racer", namespace="maps")
    add_race(process, count=3)
    process.end()

    assert wait_for(lambda: node.shown("cltrace_recent_hazards", "owner"), "it") == {"maps": 3}
    node.pass_minutes(62)
    assert node.shown("cltrace_recent_hazards", "owner") == {}


def test_a_hang_is_one_reset_and_explains_the_errors_on_its_device(node):
    node.work("tiler", launches=1, refused=1, pci="0000:02:00.0")
    node.work("tiler", launches=1, refused=1)
    node.log_xid(8, "pid=77, name=Xorg, Channel 00000018")
    node.wait_for_incidents(2)

    assert node.shown("cltrace_device_reset", "device app xid process") == {f"{DEVICE}  8 Xorg": 1}
    assert node.shown("cltrace_resets_total", "device") == {DEVICE: 1}
    assert node.shown(ERRORS, "device") == {"0000:02:00.0": 1}
    node.pass_minutes(36)
    assert node.shown("cltrace_device_reset", "device") == {}


def test_a_lost_card_s_trouble_lasts_while_it_is_unusable_and_a_fault_s_is_short(node):
    def troubles():
        return node.shown("cltrace_device_trouble", "kind xid")

    node.log_xid(79, "GPU has fallen off the bus.")
    node.log_xid(31, pci="0000:02:00.0")
    node.log_xid(63, pci="0000:03:00.0")
    wait_for(lambda: len(troubles()) == 3, "the events")
    node.pass_minutes(6)
    assert troubles() == {"lost 79": 1, "hardware 63": 1}
    node.pass_minutes(600)
    node.restart()
    assert troubles() == troubles() == {"lost 79": 1}


@pytest.mark.parametrize(("kernels", "copies"), [(MOST_NEW, MOST_NEW), (MOST_NEW + 1, 0)])
def test_new_launches_are_copied_from_their_birth_or_never(kernels, copies):
    series = SeriesSet(clock := Clock(), max_series=100_000)
    births = Births(series)
    for kernel in range(kernels):
        clock.seconds += 0.25
        series.add(metric.LAUNCHES, ("app", f"k{kernel}", "bytes", "64"))

    assert len(births.counts()) == copies
    assert Births(series).counts() == {}, "after a restart"
    clock.seconds += 200
    assert len(births.counts()) == copies // 2


def test_a_new_verdict_on_an_old_incident_pages_for_nothing(node):
    process = node.process("render")
    process.launch("warp")
    process.fault()
    process.end()
    node.wait_for_incidents(1)
    assert node.shown("cltrace_failing", "cause") == {"kernel_fault": 1}
    node.pass_minutes(31)
    node.log_xid(48, "An uncorrectable double bit error")
    revised = "cltrace_last_incident_timestamp_seconds"
    wait_for(lambda: node.shown(revised, "cause", cause="hardware_error"), "the new verdict")

    assert node.shown("cltrace_failing", "cause") == {}


def test_resets_that_only_incidents_show_count_once_and_keep_their_culprit():
    series = SeriesSet(clock := Clock())
    devices = Devices(series)

    def after(seconds, app, cause):
        clock.seconds += seconds
        incident = Incident(
            f"{app} {clock()}", "", app, "", 1, DEVICE, "", "", 0, "", cause, "likely", ""
        )
        facts = SimpleNamespace(on_device=True)
        devices.note_incident(Judged(facts, incident), (app, DEVICE, ""), clock())
        (count,) = series.values[metric.RESETS][DEVICE,].numbers
        return count, [labels[1] for labels in devices.resets.active()]

    assert after(0, "viewer", "device_reset") == (1, [""])
    assert after(1, "render", "watchdog_timeout") == (1, ["render"])
    assert after(1800, "late", "device_reset") == (1, ["render"])
    assert after(1800, "render", "watchdog_timeout") == (2, ["render"])
