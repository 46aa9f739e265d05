"""Driver events reach incidents on GPUs without a PCI address; unknown drivers get no all-clear."""

import os

import pytest

from cltrace.driverlog.boot import current_boot_id
from tests.diagnosis.test_device_cases import log
from tests.health.host import Host
from tests.support.cases import said
from tests.support.synthetic import Synthetic

MALI = {"vendor": "ARM", "name": "Mali-G610 r0p0"}
ADRENO = {"vendor": "Qualcomm", "name": "FD650", "platform": "rusticl"}
VIDEOCORE = {"vendor": "FIXME", "name": "V3D 7.1.7"}
PAGE_FAULT = "fb000000.gpu: Unhandled Page fault in AS1 at VA 0x1000"
ALL_CLEAR = "shows nothing on this device"


def fail(lab, device, *lines):
    device = {"pci": None, "is_gpu": True} | device
    process = Synthetic(lab.folder, device=device, boot_id=current_boot_id())
    process.launch("warp")
    log(lab, *lines)
    process.fault()
    process.end()


@pytest.mark.parametrize(
    ("device", "line", "joined"),
    [
        (MALI, f"panfrost {PAGE_FAULT}", ["panfrost"]),
        (MALI, f"panthor {PAGE_FAULT}", ["panthor"]),
        (MALI, f"mali {PAGE_FAULT}", ["mali"]),
        (ADRENO, "*** gpu fault: iova=0000000000001000 flags=0 (0,0,0,0)", ["msm"]),
        (VIDEOCORE, "v3d fec00000.v3d: MMU error from client L2T (3) at 0x0", ["v3d"]),
        (MALI, f"mali {PAGE_FAULT}\\x0apid: 4194305", []),
        (ADRENO, f"panfrost {PAGE_FAULT}", []),
        ({"vendor": "NVIDIA", "pci": "0000:01:00.0"}, f"panfrost {PAGE_FAULT}", []),
        ({"vendor": "ARM", "name": "cpu-cortex-a76", "is_gpu": False}, f"mali {PAGE_FAULT}", []),
    ],
)
def test_an_event_is_joined_by_the_gpus_maker(lab, device, line, joined):
    fail(lab, device, line)
    (incident,) = lab.explain(with_log=True)
    assert [event["driver"] for event in incident["driver_events"]] == joined
    assert (incident["cause"], incident["confidence"]) == ("kernel_fault", "likely")


def test_a_pid_in_the_records_last_line_confirms_the_fault(lab):
    reason = "exception type 0xC3: TRANSLATION_FAULT at level 3"
    fail(lab, MALI, f"mali {PAGE_FAULT}\\x0a{reason}\\x0apid: {os.getpid()}")
    (incident,) = lab.explain(with_log=True)
    assert incident["confidence"] == "confirmed"
    assert incident["summary"] == "Kernel warp made an access to unmapped memory."


@pytest.fixture
def host(lab):
    host = Host(lab)
    host.start()
    yield host
    host.stop()


@pytest.mark.parametrize(
    ("device", "lines", "doubt"),
    [
        (MALI, [], None),
        (MALI, ["panfrost fb000000.gpu: the flux is low"], "an error that cltrace does not know"),
        ({"vendor": "Moore Threads", "pci": "0000:01:00.0"}, [], "does not know the kernel"),
        ({"vendor": "Vivante Corporation"}, [], "does not know the kernel"),
        (ADRENO | {"platform": "QUALCOMM Snapdragon(TM)"}, [], "does not know the kernel"),
    ],
)
def test_a_quiet_log_counts_only_if_it_was_understood(lab, host, device, lines, doubt):
    fail(lab, device, *lines)
    (incident,) = host.until(lambda: lab.explain(path=lab.state))
    assert (ALL_CLEAR in said(incident, "evidence")) == (doubt is None)
    assert doubt in said(incident, "unseen") if doubt else not incident["unseen"]


def test_health_cannot_tell_over_an_unknown_driver_even_after_a_restart(lab, host):
    host.log("[drm] Initialized panfrost 1.2.0 for ff9a0000.gpu on minor 1")
    assert host.health().stdout.startswith("ok")
    host.log("[drm] Initialized etnaviv 1.4.0 for etnaviv on minor 0")
    host.start()
    assert "the GPU driver etnaviv" in host.health(exit_code=2).stdout
