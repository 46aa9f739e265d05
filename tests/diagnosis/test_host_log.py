"""The commands read this boot's kernel log themselves. A file or a FIFO stands in for /dev/kmsg."""

import json
import os
import sys
import time

import pytest

from cltrace.driverlog import this_boot
from cltrace.driverlog.boot import current_boot_id
from cltrace.evidence import host_log
from cltrace.evidence.evidence import Evidence
from tests.driverlog.samples import xid
from tests.health.host import Host
from tests.support.cases import said
from tests.support.programs import cltrace
from tests.support.synthetic import Synthetic

PID = os.getpid()
ANOTHER_BOOT = "00000000-0000-0000-0000-000000000000"
QUIET, NOT_READ, NOT_COVERED = "shows nothing on this device", "was not read", "may not cover"


class Kmsg:
    def __init__(self, path):
        self.path, self.sequence = path, 0
        self.add("Linux version 6.8.0", at_ns=0)

    def add(self, text, at_ns=None, priority=3):
        at_ns = time.monotonic_ns() if at_ns is None else at_ns
        with self.path.open("a") as file:
            file.write(f"{priority},{self.sequence},{at_ns // 1000},-;{text}\n")
        self.sequence += 1


@pytest.fixture
def kmsg(lab, monkeypatch):
    monkeypatch.setenv("CLTRACE_KMSG", str(lab.place / "kmsg"))
    return Kmsg(lab.place / "kmsg")


@pytest.fixture
def journal(lab, kmsg, monkeypatch):
    """A journalctl that prints what is added, behind the file as /dev/kmsg."""
    entries = lab.place / "journal"
    entries.touch()
    monkeypatch.delenv("CLTRACE_KMSG")
    monkeypatch.setattr(this_boot, "KMSG", kmsg.path)
    script = f"print(open({str(entries)!r}).read())"
    monkeypatch.setattr(this_boot, "JOURNALCTL", [sys.executable, "-c", script])

    def add(text, boot_id=None):
        entry = {"_TRANSPORT": "kernel", "MESSAGE": text}
        entry["_BOOT_ID"] = (boot_id or current_boot_id()).replace("-", "")
        entry["__MONOTONIC_TIMESTAMP"] = str(time.monotonic_ns() // 1000)
        with entries.open("a") as file:
            print(json.dumps(entry), file=file)

    return add


def fail(lab, meanwhile=lambda: None, boot_id=None):
    process = Synthetic(lab.folder, boot_id=boot_id or current_boot_id())
    process.launch("warp")
    meanwhile()
    process.fault()
    process.end()


def outcome(lab, *options, path=None):
    (incident,) = lab.explain(*options, path=path)
    words = said(incident, "evidence") + said(incident, "unseen")
    told = [each for each in (QUIET, NOT_READ, NOT_COVERED) if each in words]
    return incident["confidence"], [event["xids"] for event in incident["driver_events"]], told


def test_a_fault_in_the_log_confirms_the_incident(lab, kmsg):
    fail(lab, lambda: kmsg.add(xid(31, PID)))
    assert outcome(lab) == ("confirmed", [[31]], [])


def test_a_quiet_log_is_said_to_be_quiet(lab, kmsg):
    fail(lab)
    assert outcome(lab) == ("likely", [], [QUIET])


def test_a_line_that_a_program_wrote_does_not_count(lab, kmsg):
    fail(lab, lambda: kmsg.add(xid(31, PID), priority=11))
    assert outcome(lab) == ("likely", [], [QUIET])


def test_a_recording_of_another_boot_gets_none_of_it(lab, kmsg):
    fail(lab, lambda: kmsg.add(xid(31, PID)), ANOTHER_BOOT)
    assert outcome(lab) == ("likely", [], [NOT_READ])


@pytest.mark.parametrize("path", ["/dev/null", "/nonexistent", "/"])
def test_a_log_that_cannot_be_read_is_not_taken_for_a_quiet_one(lab, monkeypatch, path):
    monkeypatch.setenv("CLTRACE_KMSG", path)
    fail(lab)
    assert outcome(lab) == ("likely", [], [NOT_READ])


def test_a_log_that_was_overwritten_since_is_no_all_clear(lab, kmsg):
    fail(lab)
    kmsg.sequence += 500
    kmsg.add("usb 1-4: new device")
    assert outcome(lab) == ("likely", [], [NOT_COVERED])


def test_an_error_in_no_table_is_no_all_clear(lab, kmsg):
    fail(lab, lambda: kmsg.add("NVRM: Assertion failed: the flux is low"))
    assert outcome(lab) == ("likely", [], [])
    assert "an error that cltrace does not know" in said(lab.explain()[0], "unseen")


@pytest.mark.parametrize(("one_part_in", "told"), [(1, NOT_COVERED), (10**9, QUIET)])
def test_an_event_that_drift_may_have_moved_is_no_all_clear(
    lab, kmsg, monkeypatch, one_part_in, told
):
    monkeypatch.setattr(host_log, "_DRIFT", one_part_in)  # as after a long uptime, or a short one
    fail(lab)
    kmsg.add(xid(31), at_ns=time.monotonic_ns() + 20 * 10**9)
    assert outcome(lab) == ("likely", [], [told])


def test_a_saved_log_takes_its_place(lab, kmsg):
    fail(lab, lambda: kmsg.add(xid(31, PID)))
    assert outcome(lab, "--kernel-log", lab.kernel_log) == ("likely", [], [NOT_COVERED])


def test_a_fifo_is_read_without_waiting_for_its_end(lab, kmsg):
    fail(lab, lambda: kmsg.add(xid(31, PID)))
    records = kmsg.path.read_bytes()
    kmsg.path.unlink()
    os.mkfifo(kmsg.path)
    with open(kmsg.path, "r+b", buffering=0) as writer:
        writer.write(records)
        assert outcome(lab) == ("confirmed", [[31]], [])


@pytest.mark.parametrize("ring", ["closed", "overwritten"])
def test_the_journal_stands_in(lab, kmsg, journal, ring):
    journal("Linux version 6.8.0")
    fail(lab, lambda: journal(xid(31, PID)))
    kmsg.path.unlink()
    if ring == "overwritten":
        kmsg.add("usb 1-4: new device")
    assert outcome(lab) == ("confirmed", [[31]], [])


@pytest.mark.parametrize(("boot_id", "told"), [(None, QUIET), (ANOTHER_BOOT, NOT_READ)])
def test_a_journal_counts_only_with_a_message_of_this_boot(lab, kmsg, journal, boot_id, told):
    kmsg.path.unlink()
    journal("Linux version 6.8.0", boot_id)
    fail(lab)
    assert outcome(lab) == ("likely", [], [told])


@pytest.mark.parametrize("victim", [PID, 4194305], ids=["itself", "another"])
def test_an_unknown_ending_is_an_incident_if_the_kernel_killed_it(lab, kmsg, victim):
    process = Synthetic(lab.folder, boot_id=current_boot_id())
    process.launch("warp")
    process.finish()
    process.end(clean=False)
    kmsg.add(f"Out of memory: Killed process {victim} (python) total-vm:1kB")
    causes = [each["cause"] for each in lab.explain()]
    assert causes == (["host_memory_exhausted"] if victim == PID else [])


def test_a_bundle_keeps_what_was_joined_and_nothing_else_of_the_log(lab, kmsg, monkeypatch):
    kmsg.add(xid(13, PID), at_ns=1000)
    kmsg.add("secret[77]: segfault at 0 ip 0 sp 0 error 4 in secret[0+1000]")
    fail(lab, lambda: kmsg.add(xid(31, PID)))
    bundle = lab.place / "ticket.zip"
    cltrace("export", lab.folder, "--format", "bundle", "-o", bundle)
    monkeypatch.setenv("CLTRACE_KMSG", os.devnull)
    assert outcome(lab, path=bundle) == ("confirmed", [[31]], [])
    with Evidence(bundle, pytest.fail) as evidence:
        assert [event.xids for event in evidence.casebook.events.values()] == [(31,)]


def test_an_event_that_brought_no_error_is_shown(lab, kmsg):
    process = Synthetic(lab.folder, boot_id=current_boot_id())
    process.finish()
    assert "nvidia" not in cltrace("explain", lab.folder).stdout
    kmsg.add(xid(31, PID))
    process.end()
    assert "nvidia 0000:01:00.0: fault" in cltrace("explain", lab.folder).stdout


def test_it_makes_up_for_an_exporter_that_could_not_read_the_log(lab, kmsg):
    lab.kernel_log.unlink()
    fail(lab, lambda: kmsg.add(xid(31, PID)))
    host = Host(lab)
    host.start()
    host.until(lambda: lab.explain(path=lab.state))
    host.stop()
    assert outcome(lab, path=lab.state) == ("confirmed", [[31]], [])


def test_a_saved_log_of_an_unknown_driver_is_said_to_be_that(lab):
    Synthetic(lab.folder).end()
    explain = ("explain", lab.folder, "--kernel-log", lab.kernel_log)
    assert "GPU driver" not in cltrace(*explain).stderr
    lab.kernel_log.write_text("[ 5.0] etnaviv-gpu 130000.gpu: recover hung GPU!\n")
    assert "GPU driver etnaviv" in cltrace(*explain).stderr
