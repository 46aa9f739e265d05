"""Full, read-only and vanishing folders, and a clock that jumps."""

import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from prometheus_client import CollectorRegistry

from cltrace_exporter import daemon as daemon_module
from cltrace_exporter.daemon import Daemon
from cltrace_exporter.settings import Settings
from tests.support.exporter import running_exporter
from tests.support.programs import resume, until_paused
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for

WORK = "[launch('blur') for _ in range(10)]; cl.enqueue_copy(queue, host, data); print(host[0])\n"


@contextmanager
def small_disk(place, size):
    place.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "cltrace-test", place]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("this user cannot mount a small tmpfs")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", place], check=True)


def fill(place):
    with pytest.raises(OSError, match="No space"), (place / "filler.part").open("wb", 0) as file:  # noqa: PT012
        while True:
            file.write(bytes(2**16))


def wait_for_source(exporter, source, value):
    wait_for(
        lambda: exporter.value("cltrace_source_up", source=source) == value, f"{source}={value}"
    )


def problems(exporter):
    return " ".join(entry.get("problem", "") for entry in exporter.log())


def test_a_full_folder_harms_neither_running_nor_new_programs(lab):
    with small_disk(lab.folder, "40m"), running_exporter(lab) as exporter:
        with lab.running("pause()\nfor _ in range(40_000): launch('load')\n" + WORK) as early:
            until_paused(early)
            fill(lab.folder)
            late = lab.run(WORK)
            wait_for_source(exporter, "recordings", 0)
            resume(early)
            assert (early.stdout.read(), early.wait(60)) == ("40010\n", 0)
        assert (late.stdout, late.stderr.count("\n")) == ("10\n", 1)
        assert "is full" in problems(exporter)
        (lab.folder / "filler.part").unlink()
        wait_for_source(exporter, "recordings", 1)
        assert lab.run(WORK).stderr == ""


def test_a_read_only_folder_is_said_and_recovered_from(lab):
    with small_disk(lab.folder, "40m"), running_exporter(lab) as exporter:
        subprocess.run(["mount", "-o", "remount,ro", lab.folder], check=True)
        done = lab.run(WORK)
        wait_for_source(exporter, "recordings", 0)
        subprocess.run(["mount", "-o", "remount,rw", lab.folder], check=True)
        wait_for_source(exporter, "recordings", 1)
        lab.run(WORK)
        exporter.wait_for("cltrace_calls_total", 10, api="clEnqueueNDRangeKernel")
        assert "read-only" in problems(exporter)
    assert (done.stdout, done.stderr.count("Read-only file system")) == ("10\n", 1)


def test_a_folder_deleted_while_in_use_is_made_again_and_nothing_is_lost(lab):
    lab.folder.rmdir()
    with running_exporter(lab) as exporter:
        with lab.running("launch('load').wait(); pause()\n" + WORK + "pause()") as process:
            until_paused(process)
            exporter.wait_for("cltrace_calls_total", 1, api="clEnqueueNDRangeKernel")
            shutil.rmtree(lab.folder)
            wait_for(lambda: lab.folder.exists() and lab.recordings(), "the recording's return")
            resume(process)
            until_paused(process, "11")
            resume(process)
            assert process.wait(60) == 0
        exporter.wait_until_read(lab)
        assert exporter.value("cltrace_calls_total", api="clEnqueueNDRangeKernel") == 11
        assert exporter.value("cltrace_incidents_total") == 0
        assert "is missing" in problems(exporter)
    assert len([call for call in lab.calls() if call["kernel"]]) == 11


def test_a_full_state_disk_keeps_metrics_going_and_stores_the_incident_later(lab):
    with small_disk(lab.state, "8m"):
        with running_exporter(lab) as exporter:
            fill(lab.state)
            process = Synthetic(lab.folder)
            process.refuse("warp")
            exporter.wait_for("cltrace_errors_total", 1)
            wait_for_source(exporter, "store", 0)
            (lab.state / "filler.part").unlink()
            process.end()
            wait_for_source(exporter, "store", 1)
            assert "full" in problems(exporter)
        assert len(lab.explain(path=lab.state)) == 1


def value(daemon, name):
    registry = CollectorRegistry()
    registry.register(daemon.metrics)
    daemon.freshen(patience=0)
    daemon.round()
    return sum(s.value for family in registry.collect() for s in family.samples if s.name == name)


@pytest.fixture
def housekeeping_every_round(monkeypatch):
    monkeypatch.setattr(daemon_module, "_CLEAN_UP_NS", 0)


@pytest.mark.parametrize("years", [-10, 10])
def test_a_stepped_clock_makes_no_stall_and_prunes_nothing(lab, housekeeping_every_round, years):
    step = [0]
    settings = Settings(lab.folder, lab.state, lab.kernel_log, nvml=False)
    failed, waiting = Synthetic(lab.folder), Synthetic(lab.folder)
    failed.refuse("warp", code=-30)
    failed.end()
    waiting.launch("blur")
    daemon = Daemon(settings, wall_clock=lambda: time.time() + step[0])
    daemon.round()

    step[0] = years * 365 * 86400
    daemon.round()
    step[0] = 0
    daemon.round()

    assert value(daemon, "cltrace_clock_steps_total") == 2
    assert value(daemon, "cltrace_incidents_total") == value(daemon, "cltrace_errors_total") == 1
    daemon.close()
    assert (len(lab.recordings()), len(lab.explain(path=lab.state))) == (2, 1)


def test_a_deleted_state_folder_is_made_again(lab, housekeeping_every_round):
    Synthetic(lab.folder).refuse("warp", code=-30)
    daemon = Daemon(Settings(lab.folder, lab.state, lab.kernel_log, nvml=False))
    daemon.round()

    shutil.rmtree(lab.state)
    daemon.round()
    daemon.close()

    assert [incident["cause"] for incident in lab.explain(path=lab.state)] == ["invalid_call"]


def test_the_store_keeps_within_its_size_and_age(lab, housekeeping_every_round):
    process = Synthetic(lab.folder, ring_mb=4)
    for _ in range(300):
        process.launch("warp")
        process.finish()
        process.launch("warp")
        process.fault()
    process.end()

    def stored(**caps):
        daemon = Daemon(Settings(lab.folder, lab.state, lab.kernel_log, nvml=False, **caps))
        while daemon.round() == 0:
            pass
        daemon.close()
        return [incident["id"] for incident in lab.explain(path=lab.state)]

    kept = stored(state_mb=4)

    assert 0 < len(kept) < 300
    assert kept == [incident["id"] for incident in lab.explain()][-len(kept) :]
    assert sum(file.stat().st_size for file in lab.state.rglob("*")) < 4 * 2**20
    assert stored(state_days=1e-9) == []
