import shutil

from tests.support import cases
from tests.support.cases import gpu, said, suspects
from tests.support.exporter import running_exporter
from tests.support.programs import MIB, until_paused
from tests.support.waiting import wait_for


def test_a_random_failure_is_a_kernel_fault_and_one_kernel_stands_out(lab):
    cases.random_fault(lab)

    incidents = lab.explain(with_log=True)

    assert [(i["cause"], i["confidence"]) for i in incidents] == [("kernel_fault", "confirmed")] * 4
    assert [i["code"] for i in incidents] == [-5, -36, -5, -36]
    for incident in incidents:
        first, *others = incident["suspects"]
        assert (first["kernel"], first["tied"], first["incidents"]) == ("warp", False, 4)
        assert others
        assert [event["pid"] for event in incident["driver_events"]] == [incident["pid"]]
    assert {(i["cause"], i["confidence"]) for i in lab.explain()} == {("kernel_fault", "likely")}


def test_buffers_that_do_not_fit_together_are_memory_exhausted(lab):
    cases.too_big_for_memory(lab)

    (incident,) = lab.explain()
    sizes = lab.sizes()["three"]

    assert (incident["cause"], incident["code"], incident["repeats"]) == ("memory_exhausted", -5, 6)
    assert "768 MiB live of the device's 1 GiB" in said(incident)
    assert "worked with 192 MiB, and failed with 768 MiB" in said(incident)
    assert (sizes["launches"], sizes["failures"], sizes["verdict"]) == (18, 6, "size_dependent")
    assert (sizes["largest_ok_bytes"], sizes["smallest_failed_bytes"]) == (192 * MIB, 768 * MIB)
    assert sizes["dimensions"]["job_size"]["threshold"] == 4096


def test_one_buffer_above_the_limit_is_buffer_too_large(lab):
    cases.too_big_for_one_buffer(lab)

    (incident,) = lab.explain()
    sizes = lab.sizes()["clCreateBuffer"]

    assert (incident["cause"], incident["confidence"]) == ("buffer_too_large", "confirmed")
    assert "512 MiB is above the device's limit of 256 MiB" in incident["summary"]
    assert (sizes["largest_ok_bytes"], sizes["smallest_failed_bytes"]) == (128 * MIB, 512 * MIB)


def test_a_kernel_past_the_watchdog_is_blamed_although_its_wait_succeeded(lab):
    cases.past_the_watchdog(lab)

    (with_log,) = lab.explain(with_log=True)
    (with_limit,) = lab.explain("--watchdog-seconds", 2)
    (with_neither,) = lab.explain()

    for incident in (with_log, with_limit, with_neither):
        assert (incident["cause"], incident["code"]) == ("watchdog_timeout", -14)
        assert suspects(incident) == ["blur"]
    confidences = [i["confidence"] for i in (with_log, with_limit, with_neither)]
    assert confidences == ["confirmed", "likely", "possible"]
    assert "reported complete" in said(with_log)
    assert [i["kind"] for i in lab.explain("--stall-seconds", 1.5)] == ["error"]
    by_items = lab.sizes("--kernel-log", lab.kernel_log)["blur"]["dimensions"]["work_items"]
    assert (by_items["largest_ok"], by_items["smallest_failed"]) == (800, 3200)
    assert by_items["forecasts"], "the limit is learned from the confirmed hang"


def test_run_times_near_the_limit_warn_beforehand_but_only_if_a_limit_is_known(lab):
    with running_exporter(lab, "--watchdog-seconds", 4) as exporter:
        cases.past_the_watchdog(lab, sizes=(400, 800, 1600), exit_code=0)
        exporter.wait_until_read(lab)
        assert exporter.value("cltrace_kernel_watchdog_ratio", kernel="blur") >= 0.39

    def forecasts(*options):
        return lab.sizes(*options)["blur"]["dimensions"]["work_items"]["forecasts"]

    assert forecasts() == []
    (forecast,) = forecasts("--watchdog-seconds", 4)
    assert forecast["size"] > 1600


def test_a_freeze_is_reported_while_it_lasts_and_survives_a_power_cycle(lab):
    with (
        running_exporter(lab, "--stall-seconds", 1) as exporter,
        lab.running(cases.FREEZE, env=gpu(lab, slow_kernel="warp")) as process,
    ):
        until_paused(process)
        exporter.wait_for("cltrace_stalls_in_progress", 1, app="app")
        exporter.wait_for("cltrace_incidents_total", 1, cause="long_running")
        wait_for(lambda: list(lab.state.glob("*/*.cltrace")), "the recording's copy")
        exporter.process.kill()
    shutil.rmtree(lab.folder)

    (incident,) = lab.explain(path=lab.state)

    assert (incident["kind"], incident["cause"]) == ("stall", "long_running")
    assert suspects(incident) == ["warp"]
    assert "2 work-items for 20 compute units leave the device mostly idle" in said(incident)
    assert [c["status"] for c in lab.calls("--kernel", "warp", path=lab.state)] == ["pending"]


def test_the_same_input_failing_sometimes_is_size_independent_and_shown_by_device(lab):
    cases.fails_only_sometimes(lab)

    sizes = lab.sizes()["blend"]

    assert (sizes["verdict"], sizes["failures"], sizes["launches"]) == ("size_independent", 6, 147)
    by_device = sizes["dimensions"]["work_items"]["by_device"]
    assert [(row["device"], row["passed"], row["failures"]) for row in by_device] == [
        ("0000:01:00.0", 120, 6),
        ("0000:02:00.0", 21, 0),
    ]
    assert {incident["cause"] for incident in lab.explain()} == {"kernel_fault"}
