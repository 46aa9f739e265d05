"""What is the service doing right now? One real process, which hangs in a job, serves all."""

import json
import os
import pty
import select
import signal
import subprocess
import sys

import pytest

from cltrace.detect.figures import Cost, CostKey, JobRuns
from cltrace.diagnosis.activity import Look, job_rates, work_rates
from cltrace.evidence.live import Watch
from cltrace.recording import apis
from cltrace.recording.jobs import DURATION_BOUNDS_NS
from tests.hazards.found import source_at
from tests.support.programs import MIB, Lab, cltrace, until_paused
from tests.support.synthetic import Synthetic

SERVICE = """
from contextvars import Context
held, other_queue = allocate(MIB), cl.CommandQueue(context)
with cltrace.job("long ago"):
    launch("load").wait()
launch("blur").wait()
def serve():
    while True:
        with cltrace.job("frame"):
            launch("blur")
            cl.enqueue_copy(queue, host, data)
        time.sleep(0.02)
with cltrace.job("stuck", item="scan\\x1b[2J.tif"):
    kernels["store"](other_queue, (1,), None, held, wait_for=[gate := cl.UserEvent(context)])
    for _ in range(2000):
        launch("load")
    queue.finish()
    threading.Thread(target=Context().run, args=[serve], daemon=True).start()
    pause()
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("top"))
    Synthetic(lab.folder, "finished").end()
    with lab.running(SERVICE, env={"CLTRACE_RING_MB": 0.5}) as process:
        until_paused(process)
        lab.pid = process.pid
        yield lab


def test_it_shows_what_runs_now_and_not_what_ran_before(service):
    (found,) = json.loads(cltrace("top", service.folder, "--json").stdout)

    assert (found["app"], found["pid"], found["live_bytes"]) == ("app", service.pid, MIB + 4096)
    assert sorted(found["jobs"]) == ["frame", "stuck"]
    assert [each["name"] for each in found["kernels"]] == ["blur"]
    assert found["launches_per_second"] == found["kernels"][0]["per_second"] > 0
    (reads,) = found["transfers"]
    assert reads["bytes_per_second"] > 0
    stuck = next(job for job in found["by_job"] if job["job"] == "stuck")
    assert (stuck["running"], stuck["oldest_item"]) == (1, "scan\x1b[2J.tif")
    oldest = found["oldest_command"]  # the ring has wrapped since
    assert (oldest["name"], oldest["job"], oldest["item"]) == ("store", "stuck", "scan\x1b[2J.tif")
    assert "other_queue" in source_at(oldest["where"])


def test_into_a_pipe_it_prints_once_and_foreign_text_stays_text(service):
    told = cltrace("top", service.folder, *service.recordings()).stdout

    assert "1 traced process running" in told
    assert "store, for " in told
    assert r"item scan\x1b[2J.tif" in told


def test_on_a_terminal_it_goes_on_until_ctrl_c(service):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cltrace", "top", service.folder]
    with subprocess.Popen(command, stdout=theirs, env=os.environ | {"TERM": "xterm"}) as top:
        try:
            shown = b""
            while shown.count(b"launches a second") < 2:
                assert select.select([ours], [], [], 60)[0]
                shown += os.read(ours, 65536)
            top.send_signal(signal.SIGINT)
            assert top.wait(60) == 0
        finally:
            top.kill()
            os.close(ours)
            os.close(theirs)


def test_a_damaged_recording_of_a_running_process_is_named(tmp_path):
    process = Synthetic(tmp_path)
    process.map[:7] = b"damaged"

    present = Watch([tmp_path]).present()

    assert (present.processes, present.unreadable) == (
        [],
        [f"{process.path}: not a cltrace recording"],
    )
    process.end()


def test_where_nothing_can_run_it_says_why(tmp_path):
    assert "No traced process running" in cltrace("top", tmp_path).stdout
    assert json.loads(cltrace("top", tmp_path, "--json").stdout) == []
    assert "No such file" in cltrace("top", tmp_path / "gone", exit_code=1).stderr
    (tmp_path / "incidents.sqlite").write_text("x")
    assert "a state folder" in cltrace("top", tmp_path, exit_code=1).stderr


def test_rates_and_quantiles_are_of_the_last_seconds_alone():
    fast, slow = DURATION_BOUNDS_NS.index(10**6), DURATION_BOUNDS_NS.index(10**9)

    def look(seconds, launches, busy, durations):
        cost = Cost(launches, sampled_seconds=busy)
        runs = JobRuns(failures=launches // 1000)
        runs.durations.update(durations)
        costs = {CostKey("frame", "blur", apis.LAUNCH): cost}
        return Look(seconds * 10**9, {("blur", True): cost}, {"frame": runs}, costs)

    looks = look(100, 9000, 9, {fast: 9000}), look(110, 9010, 17, {fast: 9000, slow: 10})

    (blur,), (frame,) = work_rates(*looks, kernels=True), job_rates(*looks, {})
    assert (blur.per_second, blur.busy, blur.seconds_each) == (1, 0.8, 0.8)
    assert (frame.per_second, frame.failures, frame.device_busy) == (1, 0, 0.8)
    assert 0.9 < frame.p50_seconds <= frame.p99_seconds <= 1
