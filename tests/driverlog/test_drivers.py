import pytest

from cltrace.driverlog.drivers import DRIVERS
from cltrace.driverlog.event import KINDS
from cltrace.driverlog.saved import read_log_text
from cltrace.driverlog.xids import XIDS, describe_xid
from tests.driverlog.samples import dmesg, xid

MESSAGES = [
    ("nvidia", "RC watchdog: GPU is probably locked!", "hang"),
    ("nvidia", "GPU has fallen off the bus.", "lost"),
    ("amdgpu", "[gfxhub] retry page fault (src_id:0 ring:0 vmid:3)", "fault"),
    ("amdgpu", "GPU fault detected: 147 0x0c304801", "fault"),
    ("amdgpu", "ring gfx timeout, but soft recovered", "hang"),
    ("amdgpu", "qcm fence wait loop timeout expired", "hang"),
    ("amdgpu", "due to an unsuccessful queues preemption", "hang"),
    ("amdgpu", "MES(0) failed to respond to msg=REMOVE_QUEUE", "hang"),
    ("amdgpu", "Starting sdma0 ring reset", "reset"),
    ("amdgpu", "Ring sdma0 reset succeeded", "reset"),
    ("amdgpu", "Ring sdma0 reset failure", "reset"),
    ("amdgpu", "GPU reset begin!. Source:  1", "reset"),
    ("amdgpu", "GPU reset(12) succeeded!", "reset"),
    ("amdgpu", "VRAM is lost due to GPU reset!", "reset"),
    ("amdgpu", "GPU reset(2) failed", "lost"),
    ("amdgpu", "ASIC reset failed with error, -62", "lost"),
    ("amdgpu", "GPU reset end with ret = -62", "lost"),
    ("amdgpu", "GPU Recovery Failed: -62", "lost"),
    ("amdgpu", "device lost from bus!", "lost"),
    ("amdgpu", "10 uncorrectable hardware errors detected in umc block", "hardware"),
    ("amdgpu", "ERROR: GPU over temperature range(SW CTF) detected!", "hardware"),
    ("amdgpu", "0 uncorrectable hardware errors detected in umc block", ""),
    ("amdgpu", "1 correctable hardware errors detected in umc block", ""),
    ("amdgpu", "GPU reset end with ret = 0", ""),
    ("amdgpu", "MODE2 reset", ""),
    ("radeon", "GPU fault detected: 146 0x0b02480c", "fault"),
    ("radeon", "ring 0 stalled for more than 10212msec", "hang"),
    ("radeon", "GPU lockup (waiting for 0x4d7)", "hang"),
    ("radeon", "GPU softreset: 0x00000009", "reset"),
    ("radeon", "GPU reset succeeded, trying to resume", "reset"),
    ("radeon", "GPU reset failed", "lost"),
    ("i915", "GPU HANG: ecode 12:0:00000000", "hang"),
    ("i915", "stuck on blitter ring", "hang"),
    ("i915", "Hangcheck timer elapsed... render ring idle", "hang"),
    ("i915", "Fence expiration time out", "hang"),
    ("i915", "app[7] context reset due to GPU hang", "hang reset"),
    ("i915", "Resetting rcs0 after gpu hang", "hang reset"),
    ("i915", "Resetting rcs0 for hang on rcs0", "hang reset"),
    ("i915", "Resetting ccs0 for preemption time out", "hang reset"),
    ("i915", "Resetting chip for stopped heartbeat on rcs0", "hang reset"),
    ("i915", "Resetting rcs0 for CS error", "reset"),
    ("i915", "GUC: Engine reset failed on 0:0", "reset"),
    ("i915", "Failed to reset chip", "lost"),
    ("i915", "GPU hanging too fast, declaring wedged!", "lost"),
    ("xe", "Fault response: Unsuccessful -22", "fault"),
    ("xe", "Engine memory cat error: guc_id=2", "fault"),
    ("xe", "Timedout job: seqno=1, flags=0x73 in no process [-1]", "hang"),
    ("xe", "Schedule disable failed to respond, guc_id=2", "hang"),
    ("xe", "Engine reset: guc_id=2", "reset"),
    ("xe", "GuC engine reset request failed on 4:0", "reset"),
    ("xe", "trying reset from guc_exec_queue_timedout_job", "reset"),
    ("xe", "GT0: reset done", "reset"),
    ("xe", "GT0: reset failed (-ETIMEDOUT)", "lost"),
    ("xe", "Xe has declared device 0000:03:00.0 as wedged.", "lost"),
    ("xe", "device wedged, but recovered through reset", "reset"),
    ("radeon", "device wedged, needs recovery", "lost"),
    ("nvme", "GPU reset begin", ""),
]


@pytest.mark.parametrize(("driver", "text", "kinds"), MESSAGES)
def test_each_message_has_its_kinds(driver, text, kinds):
    events = read_log_text(dmesg((1, f"{driver} 0000:03:00.0: {text}")))
    found = [(event.driver, event.pci, " ".join(event.kinds)) for event in events]
    assert found == ([(driver, "0000:03:00.0", kinds)] if kinds else [])


def test_every_table_entry_is_tried_and_has_known_kinds():
    for driver in DRIVERS:
        for message in driver.messages:
            assert any(message.pattern.search(text) for _, text, _ in MESSAGES), message
            assert message.kinds <= set(KINDS)
    assert {entry.kind for entry in XIDS.values()} <= {*KINDS, None}


@pytest.mark.parametrize(
    ("written", "pci"),
    [
        ("PCI:0000:CB:00", "0000:cb:00.0"),
        ("0000:cb:00", "0000:cb:00.0"),
        ("PCI:0000:cb:00 GPU-I:05", "0000:cb:00.0"),
        ("PCI:00010000:01:00", "10000:01:00.0"),
    ],
)
def test_nvidia_addresses_are_spelt_as_in_sysfs(written, pci):
    assert read_log_text(f"NVRM: Xid ({written}): 31, pid=0, name=x, Ch 8")[0].pci == pci


def test_an_unknown_xid_is_kept():
    (event,) = read_log_text(dmesg((1, xid(777, 7))))
    assert (event.kinds, event.xids) == (("unknown",), (777,))
    assert "not known" in describe_xid(777)


def test_a_process_name_cannot_pose_as_a_message():
    line = "NVRM: Xid (PCI:0000:01:00): 31, pid=7, name=fallen off the bus, Ch 8"
    assert read_log_text(line)[0].kinds == ("fault",)
