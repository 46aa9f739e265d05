"""Recordings leave others half of a file system, and killed processes keep only what they used."""

import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.faults.test_environment import problems, small_disk, wait_for_source
from tests.recorder.observing import DEFINITIONS, kernels_launched
from tests.support.exporter import running_exporter
from tests.support.programs import MIB, resume, until_paused

WORKER = """
import sys, pyopencl as cl
devices = cl.get_platforms()[0].get_devices()
for step in ("ready", "working"):
    print(step, flush=True)
    sys.stdin.readline()
    context = cl.Context(devices)
"""


def taken(lab):
    return sum(path.stat().st_blocks * 512 for path in lab.recordings())


@pytest.mark.parametrize(("others_mb", "traced"), [(0, 4), (60, 2)])
def test_processes_that_start_at_once_take_half_of_the_room_at_most(lab, others_mb, traced):
    started = lab.command(WORKER, prelude=False)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with small_disk(lab.folder, "106m"), ExitStack() as stack:
        (lab.folder / "theirs").write_bytes(bytes(others_mb * MIB))
        workers = [stack.enter_context(subprocess.Popen(**started, **pipes)) for _ in range(6)]
        for worker in workers:
            until_paused(worker)
        for worker in workers:
            resume(worker)
        for worker in workers:
            until_paused(worker, "working")

        assert len(lab.recordings()) == traced
        assert taken(lab) <= shutil.disk_usage(lab.folder).free
        notices = [worker.communicate("\n")[1] for worker in workers]
        assert sum("over half of the disk's room" in each for each in notices) == 6 - traced


def test_the_exporter_says_while_new_processes_find_no_room(lab):
    with small_disk(lab.folder, "36m"), running_exporter(lab) as exporter:
        with lab.running("pause()") as process:
            until_paused(process)
            wait_for_source(exporter, "recordings", 0)
        wait_for_source(exporter, "recordings", 1)

        assert "have taken their share" in problems(exporter)


def test_finished_recordings_make_way_for_a_new_one(lab):
    with small_disk(lab.folder, "32m"):
        for _ in range(2):
            done = lab.run("for _ in range(30_000): launch('load')\nqueue.finish()")

        assert (done.stderr, len(lab.recordings())) == ("", 1)


@pytest.mark.parametrize("parent_imports", [True, False], ids=["pyopencl", "no pyopencl"])
def test_workers_that_a_pool_ends_keep_only_what_they_used(lab, parent_imports):
    program = f"""
        import multiprocessing
        {"import pyopencl" * parent_imports}
        def work(_):
            exec({DEFINITIONS + "set_up(); launch('blur').wait()"!r}, {{}})
            both.wait()
        both = multiprocessing.get_context("fork").Barrier(2)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(work, range(2), 1)
    """

    lab.run(program, prelude=False)

    assert kernels_launched(lab) == ["blur"] * 2
    assert taken(lab) < MIB


def test_the_next_process_takes_back_what_a_killed_one_left_unused(lab):
    lab.run("launch('blur').wait(); os.kill(os.getpid(), 9)", exit_code=-9)
    [killed] = lab.recordings()
    before, calls = killed.stat(), lab.calls()

    lab.run("os.kill(os.getpid(), 9)", exit_code=-9)

    assert killed.stat().st_blocks * 512 < MIB < before.st_blocks * 512
    assert (killed.stat().st_mtime_ns, lab.calls(path=killed)) == (before.st_mtime_ns, calls)
