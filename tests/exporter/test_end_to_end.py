import os
import re
import subprocess
import sys

import click
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from cltrace_exporter.daemon import Daemon
from cltrace_exporter.main import main
from cltrace_exporter.settings import Settings
from tests.support.cases import GIB, gpu
from tests.support.exporter import running_exporter
from tests.support.programs import MIB, resume, until_paused
from tests.support.prometheus import running_prometheus
from tests.support.synthetic import Synthetic, last_active
from tests.support.waiting import wait_for

DEVICE = "0000:00:06.0"
WORK = """
    with cltrace.job("frame", size=100):
        for _ in range(3):
            launch("blur", 48)
    cl.enqueue_copy(queue, host, data)
    fails(kernels["blur"], queue, (10,), (3,), data)
    with cltrace.expected_errors():
        fails(allocate, 0)
"""


def test_a_program_s_calls_reach_prometheus(lab):
    with running_exporter(lab) as exporter, running_prometheus([exporter.address]) as prometheus:
        lab.run(WORK, env=gpu(lab, global_memory=GIB))
        exporter.wait_until_read(lab)
        query = (
            f'cltrace_calls_total{{app="app",device="{DEVICE}",api="clEnqueueNDRangeKernel"}} == 4'
        )
        wait_for(lambda: prometheus.query(query), "the launches to be scraped")

        expected = [
            ("errors_total", {"code": "CL_INVALID_WORK_GROUP_SIZE"}, 1),
            ("errors_total", {}, 1),
            ("expected_errors_total", {"code": "CL_INVALID_BUFFER_SIZE"}, 1),
            ("commands_total", {"status": "complete"}, 4),
            ("call_duration_seconds_count", {"kind": "launch"}, 4),
            ("command_duration_seconds_count", {"kernel": "blur", "clock": "polled"}, 3),
            ("build_duration_seconds_count", {}, 1),
            ("transfer_bytes_total", {"api": "clEnqueueReadBuffer"}, 4096),
            ("launches_total", {"dimension": "bytes", "size_class": "4096"}, 4),
            ("launches_total", {"dimension": "work_items", "size_class": "64"}, 3),
            ("launches_total", {"dimension": "job_size", "size_class": "128"}, 3),
            ("launch_failures_total", {"dimension": "work_items", "size_class": "16"}, 1),
            ("launch_failures_total", {"dimension": "bytes", "cause": "launch_limits"}, 1),
            ("memory_peak_bytes", {}, 4096),
            ("device_memory_bytes", {}, GIB),
            ("device_info", {"name": "Test GPU"}, 1),
            ("incidents_total", {"cause": "launch_limits"}, 1),
        ]
        assert [
            (name, labels, exporter.value(f"cltrace_{name}", **labels))
            for name, labels, _ in expected
        ] == expected
        devices = re.findall(r'[{,]device="(.*?)"', exporter.get("/metrics"))
        assert set(devices) == {DEVICE}
        assert exporter.get("/healthz") == "ok\n"


def test_gauges_follow_a_living_process(lab):
    program = "big = allocate(8 * MIB); launch('warp'); launch('blur'); pause(); queue.finish()"
    env = gpu(lab, slow_kernel="warp", slow_until=lab.place / "go")
    with running_exporter(lab) as exporter, lab.running(program, env=env) as process:
        until_paused(process)
        exporter.wait_for("cltrace_commands_in_flight", 2)
        assert exporter.value("cltrace_memory_live_bytes") == 8 * MIB + 4096
        assert exporter.value("cltrace_oldest_command_age_seconds") > 0
        assert exporter.value("cltrace_processes", app="app") == 1
        (lab.place / "go").touch()
        resume(process)
        exporter.wait_until_read(lab)
        for gauge in ("commands_in_flight", "memory_live_bytes", "processes"):
            assert [sample.value for sample in exporter.samples(f"cltrace_{gauge}")] == [0]


def test_a_restart_counts_nothing_twice_and_misses_nothing(lab):
    failing = "launch('load').wait(); fails(allocate, 0); pause()\n"
    program = (
        failing * 3 + "launch('warp'); pause(); fails(queue.finish); pause(); fails(queue.finish)"
    )
    env = gpu(lab, slow_kernel="warp", stray_kernel="warp", slow_until=lab.place / "go")
    with lab.running(program, env=env) as process:
        for step in range(1, 6):
            until_paused(process)
            with running_exporter(lab) as exporter:
                exporter.wait_for("cltrace_calls_total", min(step, 4), api="clEnqueueNDRangeKernel")
                exporter.wait_for("cltrace_errors_total", min(step, 3) + (step == 5))
            if step == 4:
                (lab.place / "go").touch()
            resume(process)
        process.wait(60)
    lab.run(WORK)  # begins and ends while the exporter is down

    for _ in range(2):
        with running_exporter(lab) as exporter:
            exporter.wait_until_read(lab)
            exporter.wait_for("cltrace_incidents_total", 3)
            assert exporter.value("cltrace_calls_total", api="clEnqueueNDRangeKernel") == 8
            assert exporter.value("cltrace_errors_total") == 6
            assert exporter.value("cltrace_driver_events_total") == 1

    (fault,) = (i for i in lab.explain(path=lab.state) if i["cause"] == "kernel_fault")
    assert ([s["kernel"] for s in fault["suspects"]], fault["echoes"]) == (["warp"], 1)
    assert lab.sizes(path=lab.state) == lab.sizes()


def test_finished_recordings_are_pruned_only_after_they_are_counted(lab):
    for _ in range(3):
        process = Synthetic(lab.folder)
        process.refuse("warp")
        last_active(process.end(), 0)
    live = Synthetic(lab.folder)

    with running_exporter(lab) as exporter:
        wait_for(lambda: len(lab.recordings()) == 1, "pruning")
        exporter.wait_for("cltrace_errors_total", 3)

    assert [str(path) for path in lab.recordings()] == [live.end()]
    assert len(lab.calls("--failed", path=lab.state)) == 3


def test_names_stay_text_in_the_metrics(lab):
    process = Synthetic(lab.folder, app='a"}\n\x1b[2J\\')
    process.refuse('<k>"\n\udcff')

    with running_exporter(lab) as exporter:
        exporter.wait_for("cltrace_errors_total", 1, app='a"}\\n\\x1b[2J\\')
        exporter.wait_for(
            "cltrace_launch_failures_total", 1, kernel='<k>"\\n\ufffd', dimension="bytes"
        )
        assert "\x1b" not in exporter.get("/metrics")


def test_every_flag_has_an_environment_variable():
    options = [
        each for each in main.params if isinstance(each, click.Option) and each.name != "version"
    ]

    assert len(options) > 10
    assert [option.name for option in options if not option.envvar] == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "another exporter uses this state folder"),
        (("--state-dir", "/proc/none"), "/proc/none: No such file"),
        (("--state-dir", "{place}/other", "--listen", "{address}"), "Address already in use"),
        (("--state-dir", "{place}/foreign"), "not a database"),
        (("--dir", "{place}/kernel.log"), "is not a folder"),
        (("--listen", "10473"), "is not HOST:PORT"),
        (("--stall-seconds", "nan"), "not a positive number"),
    ],
)
def test_a_start_that_cannot_work_says_why(lab, flags, cause):
    (lab.place / "foreign").mkdir()
    (lab.place / "foreign" / "incidents.sqlite").write_text("not SQLite" * 100)
    with running_exporter(lab) as first:
        given = [flag.format(place=lab.place, address=first.address) for flag in flags]
        env = {"CLTRACE_DIR": lab.folder, "CLTRACE_STATE_DIR": lab.state, "CLTRACE_NVML": "0"}
        env |= {"CLTRACE_KERNEL_LOG": lab.kernel_log, "CLTRACE_LISTEN": "127.0.0.1:0"}
        done = subprocess.run(
            [sys.executable, "-m", "cltrace_exporter", *given],
            env=os.environ | env,
            capture_output=True,
            text=True,
        )

    assert done.returncode != 0
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_the_page_is_what_prometheus_client_makes_of_the_collector(lab):
    def samples(page):
        return [family.samples for family in text_string_to_metric_families(page.decode())]

    process = Synthetic(lab.folder, app="100% {odd} name")
    daemon = Daemon(Settings(lab.folder, lab.state, lab.kernel_log, nvml=False))
    for kernel in ("blur", "warp", "warp"):
        process.launch(kernel)
        process.finish()
        process.refuse(kernel, code=-30)
        daemon.freshen(patience=0)
        daemon.round()

        assert b"cltrace_errors_created{" in daemon.metrics.page()
        assert samples(daemon.metrics.page()) == samples(generate_latest(daemon.metrics))
    daemon.close()
