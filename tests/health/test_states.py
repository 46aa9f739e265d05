"""How long a device's state holds."""

import shutil

import pytest

from cltrace.store.store import FILE_NAME, Store
from tests.driverlog.samples import xid
from tests.health.host import GPU, OTHER_GPU, recovery


@pytest.fixture
def host(host):
    for address in (GPU, OTHER_GPU):
        host.plug_in(address)
    return host


def ask_nvml_again(host, nvml):
    """Returns once a new session has made its survey, and the exporter has taken that."""
    pause = host.daemon.nvml_pause
    pause.begin_for_operator()
    host.until(lambda: not nvml.sessions)
    before = nvml.calls.count("nvmlEventSetCreate")
    pause.end()
    host.until(lambda: nvml.calls.count("nvmlEventSetCreate") > before)
    host.work()


def test_a_lost_card_stays_unusable_across_restarts_until_the_reboot(host):
    host.start()
    assert host.states() == {GPU: "ok", OTHER_GPU: "ok"}
    host.log(xid(79), xid(74, bus="02"))
    host.start()

    assert host.states() == {GPU: "unusable", OTHER_GPU: "suspect"}
    reason = "Xid 79: the GPU no longer answers on the PCI bus"
    lost = {"device": GPU, "state": "unusable", "action": "reboot", "reason": reason}
    assert lost in host.series("cltrace_device_health_info")
    assert lost.items() <= host.devices(exit_code=1)[GPU].items()

    host.reboot()
    assert "since the host was booted" in host.health(exit_code=2).stdout
    host.start()
    assert host.states() == {GPU: "ok", OTHER_GPU: "suspect"}, "a reboot investigates nothing"


def test_a_card_that_does_not_come_back_stays_unusable(host):
    host.start()
    host.log(xid(79))
    host.reboot()
    shutil.rmtree(host.sysfs)
    host.plug_in(OTHER_GPU)
    host.start()
    assert "not on the PCI bus after a reboot" in host.devices(exit_code=1)[GPU]["reason"]

    host.reboot()
    host.plug_in(GPU)
    host.start()
    assert host.states()[GPU] == "ok"


def test_a_card_that_is_lost_while_the_exporter_is_down_is_marked_at_its_start(host):
    host.start()
    host.stop()
    host.log(xid(79))
    host.start()
    assert host.states()[GPU] == "unusable"


def test_a_store_from_before_there_were_states_gives_them_from_its_events(host):
    host.start()
    host.log(xid(79))
    host.stop()
    with Store(host.lab.state / FILE_NAME, writable=True) as store:
        store.put_progress("health", {"status": None})
    host.start()
    assert host.states()[GPU] == "unusable"


def test_a_deleted_state_folder_loses_no_mark(host):
    host.start()
    host.log(xid(79))
    shutil.rmtree(host.lab.state)
    for _ in range(2):
        for part in host.daemon._parts:
            part.clean_up()
    assert host.devices(exit_code=1)[GPU]["state"] == "unusable"
    host.start()
    assert host.states()[GPU] == "unusable"


def test_the_first_reason_stays_and_the_gravest_action_shows(host):
    host.start()
    host.log(xid(74))
    assert host.devices()[GPU]["action"] == "investigate"
    host.log(recovery(1))
    assert host.devices(exit_code=1)[GPU]["action"] == "reset_gpu"
    host.log(xid(79), "NVRM: GPU 0000:01:00.0: RmInitAdapter failed! (0x62:0x40:1860)")
    assert host.devices(exit_code=1)[GPU]["reason"].startswith("Xid 79")


def test_an_address_that_comes_late_leaves_no_unknown_device_behind(host):
    host.start()
    host.log("[drm:amdgpu_job_timedout [amdgpu]] *ERROR* GPU Recovery Failed: -62")
    assert host.states()["unknown"] == "unusable"
    host.log("amdgpu 0000:02:00.0: amdgpu: GPU reset end with ret = -62")
    assert host.states() == {GPU: "ok", OTHER_GPU: "unusable"}


def test_a_reset_is_seen_done_when_the_driver_stops_asking_for_it(host, nvml):
    nvml.recovery_code = 0
    host.start(nvml=True)
    host.until(lambda: host.series("cltrace_device_identity_info"))
    host.log(xid(119), recovery(1), xid(48, bus="02"))
    host.work()
    assert host.states() == {GPU: "unusable", OTHER_GPU: "unusable"}, "by an older survey"

    ask_nvml_again(host, nvml)
    assert host.states()[GPU] == "ok"
    assert host.states()[OTHER_GPU] == "unusable", "the driver never asked, so this shows no reset"

    nvml.uuids[1] = "GPU-another"
    ask_nvml_again(host, nvml)
    assert host.states()[OTHER_GPU] == "ok"


def test_the_drivers_own_word_marks_a_card_with_no_line_in_the_log(host, nvml):
    nvml.recovery_code = 1
    host.start(nvml=True)
    host.until(lambda: host.states()[GPU] == "unusable")
    assert host.devices(exit_code=1)[GPU]["reason"] == "the driver asks for a reset"

    nvml.recovery_code = None
    ask_nvml_again(host, nvml)
    assert host.states()[GPU] == "unusable", "no answer is no clean bill"


def test_a_lost_card_keeps_its_uuid_and_index_and_is_cleared_by_either(host, nvml):
    host.start(nvml=True)
    host.until(lambda: host.series("cltrace_device_identity_info"))
    host.log(xid(79), xid(79, bus="02"))
    assert host.daemon.nvml_pause.problem
    host.health("--clear", "0", exit_code=1)
    host.work()
    assert host.daemon.nvml_pause.problem, "the other one still needs its reset"
    host.health("--clear", nvml.uuids[1].upper())
    host.work()
    assert host.daemon.nvml_pause.problem is None

    host.start(nvml=False)
    identity = {"device": OTHER_GPU, "UUID": nvml.uuids[1], "gpu": "1"}
    assert identity in host.series("cltrace_device_identity_info")
