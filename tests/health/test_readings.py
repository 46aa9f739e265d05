"""A card's sensors at an incident."""

import os
import time
from dataclasses import replace

import pytest

from cltrace.detect.facts import HostView, Readings
from cltrace.store.store import FILE_NAME, Store
from cltrace_exporter.sources.sysfs import Sysfs
from cltrace_exporter.spans import Spans
from cltrace_exporter.web import incidents, pages
from tests.driverlog.samples import xid
from tests.health.host import GPU, OTHER_GPU
from tests.spans.feeding import send_incident
from tests.spans.receiver import http_receiver
from tests.support.layer import layer_env
from tests.support.programs import cltrace, resume, until_paused
from tests.support.waiting import wait_for

FAILS = "pause(); fails(allocate, 0)"


def test_an_incident_has_the_last_readings_of_a_card_that_is_lost(host, lab, nvml, monkeypatch):
    nvml.temperature, nvml.clocks_reasons, nvml.ecc_errors = 93, 0x1 | 0x8 | 0x40, [1200, 2]
    with lab.running(FAILS, env=layer_env(pci=OTHER_GPU, uuid="a MIG instance's")) as process:
        until_paused(process)
        host.start(nvml=True)
        host.until(lambda: host.series("cltrace_device_identity_info"))
        host.log(xid(79, bus="02"))
        host.until(lambda: not nvml.sessions)
        resume(process)
        host.until(lambda: host.series("cltrace_incidents_total"))
    host.start()

    (incident,) = lab.explain(path=lab.state)
    assert (incident["device_uuid"], incident["device_index"]) == (nvml.uuids[1], 1)
    assert -30 < incident["readings"].pop("offset_seconds") < 0
    assert incident["readings"] == {
        "source": "nvml",
        "temperature_celsius": 93,
        "throttling": ["hardware", "thermal"],
        "ecc_corrected": 1200,
        "ecc_uncorrected": 2,
    }
    words = "93 °C, throttled (hardware and thermal), 1,200 corrected and 2 uncorrected ECC errors"
    assert f"GPU 1, {nvml.uuids[1]}, {words}" in cltrace("explain", lab.state, "-v").stdout
    page = incidents.respond(
        pages.StoreView(lab.state), f"/incidents/{incident['id']}", {}, ""
    ).body.decode()
    assert words in page
    assert f"GPU 1, {nvml.uuids[1]}" in page
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Store(lab.state / FILE_NAME) as store, http_receiver() as receiver:
        spans = Spans(0, receiver.env)
        send_incident(spans, *store.incident(incident["id"]), [])
        spans.close()
    assert receiver.spans[0].attributes["cltrace.readings.temperature_celsius"] == 93


def test_amds_sensors_come_from_sysfs_but_not_for_an_old_incident(host, lab):
    sensors = {"hwmon/hwmon3/temp1_input": 61000, "hwmon/hwmon3/temp2_input": 88500}
    sensors |= {"hwmon/hwmon3/temp2_crit": 110000, "ras/umc_err_count": "ue: 1\nce: 7\nde: 0"}
    host.plug_in("0002:01:00.0", "amdgpu", **sensors)
    with lab.running(FAILS, env=layer_env(vendor="amd", pci="0002:01:00.0")) as process:
        until_paused(process)
        host.start()
        resume(process)
        host.until(lambda: host.series("cltrace_incidents_total"))

    assert host.states() == {"0002:01:00.0": "ok"}, "the runtime's address has no domain"
    with Store(lab.state / FILE_NAME) as store:
        (facts,) = store.facts()
    assert replace(facts.host.readings, offset_seconds=0) == Readings("hwmon", 0, 88.5, None, 7, 1)
    cards, a_minute_on = host.daemon._ledger._cards, time.monotonic_ns() + 60 * 10**9
    old = replace(facts, time_ns=facts.time_ns - 60 * 10**9)
    assert cards.describe(old, HostView(), a_minute_on).readings is None


@pytest.mark.parametrize(
    ("files", "throttling"),
    [
        (
            {"drm/card1/gt/gt0/throttle_reason_pl1": 1, "drm/card1/gt/gt0/throttle_reason_ratl": 0},
            ["power"],
        ),
        ({"tile0/gt0/freq0/throttle/reason_vr_thermalert": 1}, ["thermal"]),
        ({"tile0/gt0/freq0/throttle/reason_thermal": 0}, []),
        ({"hwmon/hwmon0/temp1_input": "N/A", "hwmon/hwmon0/temp2_input/is-no-file": 1}, None),
    ],
)
def test_intels_throttling_and_sensors_that_do_not_answer(host, files, throttling):
    host.plug_in(GPU, "xe", **files)
    sysfs = Sysfs(host.sysfs)
    assert wait_for(lambda: sysfs.readings(GPU, 5), "readings") == (
        5,
        Readings("hwmon", throttling=throttling),
    )


def test_a_sensor_that_hangs_holds_nothing_up(host):
    sensor = (
        host.plug_in(GPU, "amdgpu", **{"hwmon/hwmon0/name": "amdgpu"}) / "hwmon/hwmon0/temp1_input"
    )
    os.mkfifo(sensor)
    sysfs = Sysfs(host.sysfs)
    assert sysfs.readings(GPU, 0) is sysfs.readings(GPU, 10**10) is None
    sensor.write_text("40000\n")
    assert wait_for(lambda: sysfs.readings(GPU, 0), "readings")[1].temperature_celsius == 40
