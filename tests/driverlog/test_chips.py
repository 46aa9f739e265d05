"""GPUs that are part of a chip, and GPU drivers that have no table."""

import json
import re

import pytest

from cltrace.driverlog.reasons import explain_reason
from cltrace.driverlog.saved import read_log, read_log_text
from tests.driverlog.samples import EXPECTED, LOGS, dmesg, labels, xid
from tests.driverlog.test_command import driver_log


def stream(exception):
    return f"CSG slot 0 CS slot: 1\nCS_FATAL.EXCEPTION_TYPE: 0x48 ({exception})"


CHIP_MESSAGES = [
    ("panfrost", "Unhandled Page fault in AS0 at VA 0x0000000000001000", "fault"),
    ("panfrost", "GPU Fault 0x00000088 (GPU_SHAREABILITY_FAULT) at 0x0000000000001000", "fault"),
    ("panfrost", "js fault, js=1, status=DATA_INVALID_FAULT, head=0x100, tail=0x100", "fault"),
    ("panfrost", "js fault, js=1, status=STOPPED, head=0x100, tail=0x100", ""),
    ("panfrost", "gpu sched timeout, js=0, config=0x3300", "hang"),
    ("panfrost", "AS_ACTIVE bit stuck", "hang"),
    ("panfrost", "gpu soft reset timed out, attempting hard reset", "reset"),
    ("panfrost", "gpu hard reset timed out", "lost"),
    ("panthor", stream("CS_BUS_FAULT"), "fault"),
    ("panthor", stream("INSTR_INVALID_PC"), "fault"),
    ("panthor", stream("CSF_RES_EVICTION_TIMEOUT"), "hang"),
    ("panthor", stream("CSF_FW_INTERNAL_ERROR"), "hardware"),
    ("panthor", stream("CS_RES_TERM"), ""),
    ("panthor", "[drm] CS_FATAL: pid=7, comm=app", "fault"),
    ("panthor", "[drm] job timeout", "hang"),
    ("panthor", "[drm] job timeout: pid=7, comm=FW ping timeout, seqno=1", "hang"),
    ("panthor", "[drm] *ERROR* CSG 1 update request timedout", "hang"),
    ("panthor", "[drm] *ERROR* FW ping timeout, scheduling a reset", "hang reset"),
    ("panthor", "[drm] *ERROR* FW fast reset failed, trying a slow reset", "reset"),
    ("panthor", "[drm] *ERROR* Failed to boot MCU after reset, making device unusable.", "lost"),
    ("panthor", "[drm] *ERROR* Failed to load firmware image 'mali_csffw.bin'", "setup"),
    ("mali", "GPU bus fault in AS1 at PA 0000000000000000", "fault"),
    ("mali", "error detected from slot 1, job status 0x00000058 (DATA_INVALID_FAULT)", "fault"),
    ("mali", "error detected from slot 1, job status 0x00000004 (TERMINATED)", ""),
    ("mali", "t6xx: GPU fault 0x58 from job slot 1", "fault"),
    ("mali", "t6xx: GPU fault 0x4002 from job slot 1", ""),
    ("mali", "JS: Job Hard-Stopped (took more than 50 ticks at 100 ms/tick)", "hang"),
    ("mali", "Possible GPU hang in Protected mode", "hang"),
    ("mali", "Resetting GPU (allowing up to 500 ms)", "reset"),
    ("mali", "Failed to soft-reset GPU (timed out after 500 ms), now attempting", "reset"),
    ("mali", "Reset failed to complete", "lost"),
    ("mali", "MCU encountered unrecoverable error", "hardware"),
    ("mali", "Unexpected Page fault in firmware address space at VA 0x0", "hardware"),
    ("msm", "UCHE | Out of bounds access", "fault"),
    ("msm", "CP | opcode error | possible opcode=0x00000000", "fault"),
    ("msm", "[drm:a6xx_irq] *ERROR* gpu fault ring 0 fence 29 status 800001C1", "hang"),
    ("msm", "*ERROR* A530: hangcheck detected gpu lockup rb 0!", "hang"),
    ("msm", "*ERROR* A530: timeout waiting to drain ringbuffer 0", "hang"),
    ("msm", "GMU watchdog expired", "hang"),
    ("msm", "*ERROR* A530: hangcheck recover!", "reset"),
    ("msm", "*ERROR* A530: offending task: sh (sh GMU firmware fault)", "reset"),
    ("msm", "GMU firmware fault", "hardware"),
    ("v3d", "MMU error from client L2T (3) at 0x0, pte invalid", "fault"),
    ("v3d", "[drm] *ERROR* Resetting GPU for hang.", "hang reset"),
]
FIXTURES = [
    name for name in EXPECTED if name.startswith(("panfrost", "panthor", "mali", "msm", "v3d"))
]


@pytest.mark.parametrize(("driver", "text", "kinds"), CHIP_MESSAGES)
def test_each_message_has_its_kinds(driver, text, kinds):
    events = read_log_text(dmesg((1, f"{driver} fb000000.gpu: {text}")))
    found = [(event.driver, event.pci, " ".join(event.kinds)) for event in events]
    assert found == ([(driver, None, kinds)] if kinds else [])


@pytest.mark.parametrize("device", ["13000000.mali", "soc:gpu", "CIXH5000:00", "mali.0"])
def test_a_device_may_have_any_kind_of_name(device):
    (event,) = read_log_text(dmesg((1, f"mali {device}: Reset complete")))
    assert (event.driver, event.pci) == ("mali", None)


def test_a_host_may_be_called_as_a_driver_is():
    log = f"Jun  4 16:22:51 mali kernel: {xid(31, 7)}\nJun  4 16:22:52 mali sudo: Reset complete"
    assert [(event.driver, event.host) for event in read_log_text(log)] == [("nvidia", "mali")]


def records(name):
    text = (LOGS / name).read_text()
    for seconds, record in re.findall(r"^\[ *([\d.]+)\] (.*(?:\n .*)*)", text, re.MULTILINE):
        yield int(seconds.replace(".", "")), [line.strip() for line in record.split("\n")]


def as_kmsg(time, lines):
    return f"3,1,{time},-;" + "\\x0a".join(lines) + "\n SUBSYSTEM=platform"


def as_journal(time, lines):
    stamps = {"__MONOTONIC_TIMESTAMP": str(time), "_TRANSPORT": "kernel"}
    return json.dumps({**stamps, "MESSAGE": "\n".join(lines)})


def as_syslog(time, lines):
    start = f"Jun  4 16:22:51 box kernel: [{time / 1e6:.6f}] "
    return "\n".join(start + line for line in lines)


FORMS = {
    "kmsg": as_kmsg,
    "journal": as_journal,
    "syslog, a line at a time": as_syslog,
    "syslog, in one line": lambda time, lines: as_syslog(time, ["#012".join(lines)]),
    "dmesg -t": lambda _, lines: "\n".join(lines),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", FIXTURES)
def test_a_record_of_several_lines_reads_alike_in_every_form(name, form):
    events = read_log_text("\n".join(FORMS[form](*record) for record in records(name)))
    assert labels(events) == EXPECTED[name]
    assert [each.reason for each in events] == [each.reason for each in read_log(LOGS / name)]


@pytest.mark.parametrize(
    ("name", "process", "meaning"),
    [
        ("panfrost-fault-then-timeout", None, "an access to unmapped memory"),
        ("panthor-two-processes", "stitch", "an illegal instruction"),
        ("mali-page-faults-of-two-threads", None, "an access to unmapped memory"),
        ("msm-fault-hangcheck", "stitch", "a write to unmapped memory"),
        ("v3d-mmu-error-reset", None, "an access to unmapped memory"),
    ],
)
def test_the_process_and_the_reason_are_passed_on(name, process, meaning):
    event = read_log(LOGS / f"{name}.log")[0]
    assert (event.process, explain_reason(event.reason).meaning) == (process, meaning)


def test_another_records_pid_is_not_the_faults():
    fault = "mali fb000000.gpu: Unhandled Page fault in AS1 at VA 0x0"
    assert read_log_text(dmesg((1, fault), (1, "pid: 7")))[0].pid == 7
    assert read_log_text(dmesg((1, fault), (9, "pid: 7")))[0].pid is None


@pytest.mark.parametrize(
    ("line", "driver"),
    [
        ("etnaviv-gpu 130000.gpu: recover hung GPU!", "etnaviv"),
        ("[drm] Initialized etnaviv 1.4.0 for etnaviv on minor 0", "etnaviv"),
        ("lima 1c40000.gpu: gp job timeout", "lima"),
        ("kgsl kgsl-3d0: GPU PAGE FAULT: addr = 500000000 pid= 7", "kgsl"),
        ("PVR_K:(Error): 7: RGXKickCDM failed", "PVR_K"),
        ("misc dxg: dxgk: dxgkio_query_adapter_info: Ioctl failed: -22", "dxgk"),
        ("newgpu 2000000.gpu: all is well", "newgpu"),
        ("newgpu 0000:01:00.0: [drm] ring 0 is stuck", "newgpu"),
        ("[drm] Initialized newgpu 1.0.0 20300101 for 0000:01:00.0 on minor 1", "newgpu"),
    ],
)
@pytest.mark.parametrize("start", ["[ 5.0] ", "6,9,5000000,-;", "Jun  4 16:22:51 box kernel: "])
def test_a_driver_without_a_table_is_named_and_never_called_healthy(line, driver, start):
    healthy = (LOGS / "benign-chips-and-displays.log").read_text()
    assert driver_log("-", input=healthy).output.startswith("No GPU fault")
    output = driver_log("-", input=f"{healthy}{start}{line}\n").output
    assert f"the GPU driver {driver}, whose messages cltrace does not know" in output
    assert "No GPU fault" not in output


def test_a_reset_by_a_driver_that_mostly_serves_displays_is_no_all_clear():
    assert "cannot be ruled out" in driver_log("-", input="[ 5.0] [drm] Resetting GPU.").output
