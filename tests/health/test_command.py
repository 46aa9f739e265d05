"""`cltrace health`, as a scheduler and an operator use it."""

import os
import subprocess
import sys

import pytest

from cltrace.health import files
from tests.driverlog.samples import xid
from tests.health.host import GPU, OTHER_GPU
from tests.support.exporter import running_exporter
from tests.support.layer import layer_env
from tests.support.programs import clean_environment, cltrace


@pytest.fixture
def lost(host):
    host.plug_in(OTHER_GPU)
    host.start()
    host.log(xid(79))
    return host


def test_a_real_exporter_through_a_programs_fault_a_lost_card_and_a_kill(host, lab):
    def health(**streams):
        environment = clean_environment() | {"CLTRACE_STATE_DIR": str(lab.state)}
        command = [sys.executable, "-m", "cltrace", "health"]
        return subprocess.run(command, env=environment, text=True, **streams)

    on_gpu = layer_env(pci=GPU, stray_kernel="warp", kernel_log=lab.kernel_log)
    with running_exporter(lab) as exporter:
        lab.run("launch('warp'); fails(queue.finish)", env=on_gpu)
        exporter.wait_for("cltrace_incidents_total", 1, cause="kernel_fault")
        assert exporter.value("cltrace_device_health", device=GPU, state="ok") == 1
        assert host.health().stdout.startswith("ok: 1 device\n")

        host.log(xid(79))
        exporter.wait_for("cltrace_device_health", 1, device=GPU, state="unusable")
        lab.run("launch('blur').wait()", env=on_gpu)
        exporter.wait_until_read(lab)
        done = health(capture_output=True)
        assert done.returncode == 1
        assert done.stdout[:80].startswith(f"unusable: {GPU}, reboot: Xid 79")
        assert exporter.get("/healthz") == "ok\n"
        reader, writer = os.pipe()
        os.close(reader)
        assert health(stdout=writer).returncode == 1, "also if nobody reads the answer"
        os.close(writer)

        exporter.process.kill()
        exporter.process.wait()
    assert "not running" in host.health(exit_code=1).stderr
    assert host.health("--clear", GPU, exit_code=2).stdout.startswith("cannot tell: the exporter")
    host.start()
    assert host.states() == {GPU: "ok"}


def test_a_suspect_card_drains_nothing(host):
    host.start()
    assert host.health().stdout == "ok: no device is known yet\n"
    host.log(xid(74))
    first, _, reason, action = host.health().stdout.splitlines()
    assert first.startswith(f"suspect: {GPU}, investigate: Xid 74")
    assert "an NVLink error" in reason
    assert "diagnostics" in action


@pytest.mark.parametrize("typed", ["00000000:01:00.0", "01:00.0", " PCI:0000:01:00\r\n"])
def test_clearing_holds_at_once_and_across_a_restart(lost, typed):
    assert "cleared 0000:01:00.0: Xid 79" in lost.health("--clear", typed).stderr
    assert lost.devices()[GPU]["state"] == "ok"
    lost.start()
    assert lost.states() == {GPU: "ok", OTHER_GPU: "ok"}
    assert not list(lost.lab.state.glob("cleared-*"))


def test_after_a_clearing_only_new_trouble_marks_the_card_again(lost):
    lost.health("--clear", GPU)
    lost.log(xid(31, 7))
    assert lost.states()[GPU] == "ok"
    lost.log(xid(79))
    assert lost.states()[GPU] == "unusable"


def test_a_wrong_device_clears_nothing(lost):
    said = lost.health("--clear", "0000:09:00.0", exit_code=2).stderr
    assert f"no device '0000:09:00.0'; the exporter knows {GPU} and {OTHER_GPU}" in said
    lost.health("--clear", "", exit_code=2)
    assert "nothing to clear" in lost.health("--clear", OTHER_GPU, exit_code=1).stderr


def test_it_cannot_tell_without_an_exporter_that_works_and_sees(host, lab):
    assert "no exporter has run" in host.health(exit_code=2).stdout
    assert host.health("--json", exit_code=2).stdout == "[]\n"
    host.start()
    os.utime(lab.state / files.FILE_NAME, (0, 0))
    assert "stuck" in host.health(exit_code=2).stdout
    for part in host.daemon._parts:
        part.clean_up()
    host.health()
    lab.kernel_log.unlink()
    host.work()
    assert "cannot read the kernel log" in host.health(exit_code=2).stdout


def test_an_exporter_that_cannot_write_leaves_no_stale_ok(host, lab):
    host.start()
    (lab.state / "health.part").mkdir()
    host.log(xid(79))
    assert "cannot write" in host.health(exit_code=2).stdout
    (lab.state / "health.part").rmdir()
    host.work()
    host.health(exit_code=1)


@pytest.mark.parametrize("text", ["", "[1]", '{"marks": [{}]}', '{"cards": 3}', "null"])
def test_a_damaged_file_drains_nothing(tmp_path, text):
    (tmp_path / files.FILE_NAME).write_text(text)
    assert "is damaged" in cltrace("health", "--state-dir", tmp_path, exit_code=2).stdout


def test_a_bug_in_the_command_drains_nothing(host, monkeypatch):
    monkeypatch.setattr(files, "read_status", lambda _: 1 / 0)
    assert "ZeroDivisionError" in host.health(exit_code=2).stderr
