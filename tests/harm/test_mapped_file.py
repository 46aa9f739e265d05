"""A recording that cannot be written any more only ends."""

import os
import subprocess

import pytest

from tests.debug import running
from tests.faults.test_environment import fill, small_disk
from tests.recorder.observing import header
from tests.support.programs import PRELUDE, cltrace, resume, until_paused

WORK = "[launch('blur') for _ in range(3000)]; cl.enqueue_copy(queue, host, data); print(host[0])\n"
CUT = """
import glob
[os.truncate(path, {size}) for path in glob.glob(os.environ["CLTRACE_DIR"] + "/*.cltrace")]
"""
FAULTHANDLER = "import faulthandler; faulthandler.enable()\n"
BLOCK_ALL = "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"


@pytest.mark.parametrize(
    ("before", "after", "size"),
    [
        ("", "", 0),
        ("", "", 4096),
        (FAULTHANDLER, "", 0),
        ("", FAULTHANDLER, 0),
        ("", "signal.signal(signal.SIGBUS, print)\n", 0),
        (BLOCK_ALL, "", 0),
        ("", BLOCK_ALL, 0),
    ],
    ids=[
        "empty",
        "header left",
        "handler before",
        "handler after",
        "Python's handler",
        "blocked before",
        "blocked after",
    ],
)
def test_a_recording_may_be_cut_short(lab, before, after, size):
    program = before + PRELUDE + after + CUT.format(size=size) + WORK

    done = lab.run(program, prelude=False)

    assert done.stdout == "3000\n"
    [notice] = done.stderr.splitlines()
    assert "has ended, since it was cut short" in notice


def test_it_may_be_after_uninstall_too(lab):
    program = PRELUDE + "cltrace.uninstall()\n" + CUT.format(size=0) + WORK

    assert lab.run(program, prelude=False).stdout == "3000\n"


def test_a_child_has_a_recording_of_its_own_again(lab):
    child = "if not os.fork(): cl.UserEvent(context); os._exit(0)\nos.wait()"

    lab.run(CUT.format(size=0) + WORK + child)

    assert sorted(path.stat().st_size > 0 for path in lab.recordings()) == [False, True]


def test_a_full_disk_that_has_no_place_for_a_write_ends_the_recording_and_says_so(lab):
    """A hole stands in for a block that a file system must copy before it is written."""
    with small_disk(lab.folder, "40m"), lab.running("pause()\n" + WORK) as process:
        until_paused(process)
        hole = ("--punch-hole", "--offset", "5MiB", "--length", "8MiB")
        subprocess.run(["fallocate", *hole, *lab.recordings()], check=True)
        fill(lab.folder)
        resume(process)
        process.stdin.close()
        assert (process.stdout.read(), process.wait(60)) == ("3000\n", 0)
        os.unlink(lab.folder / "filler.part")

        assert header(lab).ending.how == "cut"
        assert lab.explain() == []
        assert "ended early" in cltrace("explain", lab.folder).output


@pytest.mark.slow
def test_a_full_btrfs_neither_kills_nor_slows_the_program(lab):
    with open(image := lab.place / "btrfs.img", "wb") as file:
        file.truncate(120 * 2**20)
    make = f"mkfs.btrfs --quiet {image} && mount -o loop {image} {lab.folder}"
    if subprocess.run(make, shell=True, capture_output=True).returncode:
        pytest.skip("this user cannot make and mount a btrfs")
    program = "for _ in range(40_000): queue.flush()\npause()\n" * 2 + WORK
    try:
        with lab.running(program) as process:
            until_paused(process)
            os.sync()
            fill(lab.folder)
            os.sync()
            assert process.communicate("\n\n", timeout=120)[0] == "ready\n3000\n"
        assert (process.returncode, lab.explain()) == (0, [])
    finally:
        subprocess.run(["umount", "--lazy", lab.folder], check=True)


def test_a_capsule_s_draft_may_be_cut_short(lab):
    body = """
        import glob
        data = ones(1 << 16)
        for _ in range(3):
            scale(queue, (1 << 16,), None, data, np.float32(2))
            [os.truncate(path, 0) for path in glob.glob(os.environ["CLTRACE_DIR"] + "/*.part")]
        print(read(data)[-1])
    """

    assert running.serve(lab, running.SCALE, body).stdout == "8.0\n"
