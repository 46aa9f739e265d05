import pytest

from cltrace.driverlog.drivers import DRIVERS
from cltrace.driverlog.event import KINDS
from cltrace.driverlog.reasons import explain_reason
from cltrace.driverlog.saved import read_log, read_log_text
from cltrace.driverlog.xids import XIDS, describe_xid
from tests.driverlog.samples import LOGS, dmesg, xid
from tests.driverlog.test_chips import CHIP_MESSAGES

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
    ("nvidia", "RmInitAdapter failed! (0x62:0x40:1860)", "lost"),
    ("nvidia", "API mismatch: the client has the version 570.144, but", "setup"),
    ("nvidia", "installed in this system is not supported by open", "setup"),
    ("nvidia", "No NVIDIA GPU found.", "setup"),
    ("nvidia", "The NVIDIA probe routine failed for 1 device(s).", "setup"),
    ("nouveau", "fifo: read fault at 0000a00000 engine 00 [GR]", "fault"),
    ("nouveau", "gr: TRAP ch 4 [007f9a2000 app[7]]", "fault"),
    ("nouveau", "gsp: mmu fault queued", "fault"),
    ("nouveau", "fifo: SCHED_ERROR 0a [CTXSW_TIMEOUT]", "hang"),
    ("nouveau", "app[7]: job timeout, channel 24 killed!", "hang reset"),
    ("nouveau", "fifo:000000:0004:0004:[app[7]] errored - disabling channel", "reset"),
    ("nouveau", "gsp: rc engn:00000001 chid:24 type:31 scope:1 part:233", "reset"),
    ("nouveau", "unknown chipset (192000a1)", "setup"),
    ("amdgpu", "*ERROR* Illegal opcode in command stream", "fault"),
    ("amdgpu", "*ERROR* Illegal instruction in SDMA command stream", "fault"),
    ("amdgpu", "sq_intr: error, se 1, data 0x0, sh 0, priv 0, cu_id 3, err_type 2", "fault"),
    ("amdgpu", "sq_intr: error, detail 0x00000000, type 1, sh 0, priv 1, wave_id 0", "fault"),
    ("amdgpu", "sq_intr: error, se 1, data 0x0, sh 0, priv 0, cu_id 3, err_type 3", "hardware"),
    ("amdgpu", "XCC 2: Queue preemption failed for queue with doorbell_id: 80004000", "hang"),
    ("amdgpu", "MES might be in unrecoverable state, issue a GPU reset", "hang"),
    ("amdgpu", "queue id 0x2 at pasid 0x8004 is reset", "reset"),
    ("amdgpu", "Queues reset on process app tid 7 thread worker pid 9", "hang reset"),
    ("amdgpu", "{2}poison is consumed by client 10, kick off gpu reset flow", "hardware"),
    ("amdgpu", "GPU reset for gfx RAS poison consumption is issued!", "hardware"),
    ("amdgpu", "ERROR: GPU HW Critical Temperature Fault(aka CTF) detected!", "hardware"),
    ("amdgpu", "ERROR: GPU under temperature range detected!", "hardware"),
    ("amdgpu", "0 new uncorrectable hardware errors detected in umc block", ""),
    ("amdgpu", "Fatal error during GPU init", "setup"),
    ("i915", "*ERROR* Lost access to MMIO BAR; all registers now read back as 0xFFFFFFFF!", "lost"),
    ("i915", "*ERROR* CPU pipe A FIFO underrun", ""),
]


@pytest.mark.parametrize(("driver", "text", "kinds"), MESSAGES)
def test_each_message_has_its_kinds(driver, text, kinds):
    events = read_log_text(dmesg((1, f"{driver} 0000:03:00.0: {text}")))
    found = [(event.driver, event.pci, " ".join(event.kinds)) for event in events]
    assert found == ([(driver, "0000:03:00.0", kinds)] if kinds else [])


def test_every_table_entry_is_tried_and_has_known_kinds():
    lines = [line for _, text, _ in MESSAGES + CHIP_MESSAGES for line in text.split("\n")]
    for driver in DRIVERS:
        for message in driver.messages:
            assert any(map(message.pattern.search, lines)), message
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


@pytest.mark.parametrize(
    ("line", "thread", "may_be_thread"),
    [
        (xid(31, 7), None, False),
        ("i915 0000:00:02.0: [drm] app7[7] context reset due to GPU hang", None, True),
        ("xe 0000:03:00.0: [drm] GT0: Timedout job: seqno=1, flags=0x0 in app7 [7]", None, False),
        ("amdgpu: GPU fault detected: 146 for process app7 pid 7 thread w 1 pid 9", 9, False),
        ("amdgpu: Queues reset on process app7 tid 7 thread worker pid 9", 9, False),
        ("nouveau 0000:01:00.0: gr: TRAP ch 4 [007f9a2000 app7[7]]", None, True),
        ("nouveau 0000:01:00.0: app7[7]: channel 4 killed!", None, True),
        ("nouveau 0000:01:00.0: fifo:000000:0004:[app7[7]] rc scheduled", None, True),
    ],
)
def test_an_event_tells_a_process_from_a_thread(line, thread, may_be_thread):
    (event,) = read_log_text(line)
    assert (event.process, event.pid) == ("app7", 7)
    assert (event.thread, event.pid_may_be_thread) == (thread, may_be_thread)


@pytest.mark.parametrize(
    ("name", "may_hide_fault"),
    [("xe-engine-reset-timedout", True), ("xe-page-fault", False), ("i915-reset-failed", False)],
)
def test_a_reset_on_xe_rules_out_no_fault(name, may_hide_fault):
    assert read_log(LOGS / f"{name}.log")[0].may_hide_fault == may_hide_fault


@pytest.mark.parametrize(
    ("name", "words", "meaning"),
    [
        ("nvidia-misaligned", "Misaligned Address", "misaligned"),
        ("nvidia-unknown-pid-then-named", "Misaligned Address", "misaligned"),
        ("nvidia-xid13-no-pid", "Out Of Range Address", "out_of_range"),
        ("nvidia-xid31-name", "FAULT_PDE ACCESS_TYPE_VIRT_WRITE", "unmapped"),
        ("nouveau-channel-killed", "PTE", "unmapped"),
    ],
)
def test_the_drivers_own_reason_is_passed_on(name, words, meaning):
    (event,) = read_log(LOGS / f"{name}.log")
    assert (event.reason, explain_reason(event.reason).name) == (words, meaning)


@pytest.mark.parametrize(
    "record",
    [
        "NVRM: API mismatch: the client has the version 570.144, but\n"
        "NVRM: this kernel module has the version 565.57.01.  Please",
        "NVRM: API mismatch: the client 'app' (pid 7)\n"
        "NVRM: has the version 570.144, but this kernel module has\n"
        "NVRM: the version 565.57.01.  Please make sure that this",
        "nvidia-modeset: Version mismatch: nvidia.ko(565.57.01) nvidia-modeset.ko(570.144)",
    ],
)
def test_a_mismatch_has_both_versions(record):
    (event,) = read_log_text(dmesg((1, record)))
    assert (event.client_version, event.module_version) == ("570.144", "565.57.01")
    assert (event.kinds, event.action) == (("setup",), "fix_setup")
