"""A starting process prunes in C and the exporter in Python, by the same rules."""

import os
import random
import shutil
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from cltrace.recording import folder, layout, unused_space
from cltrace.recording.reader import Recording
from tests.faults.test_environment import small_disk
from tests.support.exporter import running_exporter
from tests.support.programs import until_paused
from tests.support.synthetic import RING_AT, Synthetic, last_active

DAY = 86400
KINDS = ("healthy", "died", "failed", "running", "foreign", "half made")


def fill(place, seed, writers):
    """The same files for the same seed: of every kind, of many sizes, and of distinct ages."""
    chance, now = random.Random(seed), time.time()
    (drafts := place.with_name(place.name + "-drafts")).mkdir()
    for number in range(30):
        kind = KINDS[number % len(KINDS)]
        writer = Synthetic(drafts)
        writer.cells[layout.NOTES_WRITTEN] = kind == "failed"
        suffix = layout.SUFFIX + (folder.UNFINISHED_SUFFIX if kind == "half made" else "")
        path = place / f"{number}-{kind}{suffix}"
        shutil.move(writer.path, path)
        if kind == "running":
            writers.callback(writer.end)
        else:
            writer.end(clean=kind != "died")
        with open(path, "r+b") as file:
            file.write(b"my notes" if kind == "foreign" else b"")
            os.posix_fallocate(file.fileno(), 0, chance.randrange(1, 8) * 2**17)
        age = chance.choice([60, DAY / 2, 2.5 * DAY, 5 * DAY, 9 * DAY]) + number * 10
        last_active(path, now - age)
        if number % 4 == 0 and kind != "half made":  # its later writes left the file's time alone
            os.utime(path, (now, now - 30 * DAY))


@pytest.mark.parametrize(("seed", "days", "megabytes"), [(1, 7, 1024), (2, 7, 5), (3, 2, 1.5)])
def test_both_keep_the_same_files(lab, seed, days, megabytes):
    (by_python := lab.place / "pruned-by-python").mkdir()
    with ExitStack() as writers:
        for place in (lab.folder, by_python):
            fill(place, seed, writers)
        before = set(os.listdir(lab.folder))

        removed = folder.prune(str(by_python), days, megabytes)
        lab.run("", env={"CLTRACE_KEEP_DAYS": days, "CLTRACE_KEEP_MB": megabytes})

    assert removed
    assert set(os.listdir(lab.folder)) & before == set(os.listdir(by_python))


def failed(gravity):
    return {layout.NOTES_WRITTEN: 1, layout.GRAVEST: layout.GRAVITIES.index(gravity)}


def killed_by(number):
    return {layout.ENDING: layout.ENDINGS.index("signal"), layout.ENDING_CODE: number}


EXITED = {layout.STATE: layout.EXITED}
VERSION_1 = {1: 160 << 32 | 1}
# The header's words of recordings that are healthy, of those with minor failures, and of the rest.
RANKS = [
    [EXITED, killed_by(signal.SIGTERM), killed_by(signal.SIGINT), killed_by(signal.SIGHUP)],
    [
        EXITED | failed("refusal"),
        killed_by(signal.SIGTERM) | failed("refusal"),
        {layout.STATE: layout.SNAPSHOT} | failed("refusal"),
        {layout.HEAD: 8},  # an unknown ending
    ],
    [
        EXITED | failed("device"),
        killed_by(signal.SIGTERM) | {layout.GRAVEST: layout.GRAVITIES.index("stall")},
        killed_by(signal.SIGSEGV) | failed("refusal"),
        failed("device"),
        VERSION_1 | EXITED | failed("refusal"),  # its other words mean something else
        VERSION_1 | killed_by(signal.SIGTERM),
    ],
]


def leave(place, name, words, age=0):
    """A finished recording of 1 MiB."""
    cells = memoryview(bytearray(2**20)).cast("Q")
    layout.PREAMBLE.pack_into(cells, 0, layout.MAGIC, layout.VERSION, layout.RECORD_SIZE, b"")
    for index, value in words.items():
        cells[index] = value
    (path := place / f"{name}{layout.SUFFIX}").write_bytes(cells)
    os.utime(path, (0, time.time() - age))
    return path


@pytest.fixture(params=["Python", "C"])
def prune(request, lab):
    def in_c(megabytes):
        program = "import pyopencl as cl; cl.Context(cl.get_platforms()[0].get_devices())"
        lab.run(program, prelude=False, env={"CLTRACE_KEEP_MB": megabytes, "CLTRACE_RING_MB": 0.1})

    def in_python(megabytes):
        folder.prune(str(lab.folder), keep_mb=megabytes)

    return in_c if request.param == "C" else in_python


def test_recordings_go_by_their_worth_however_old_the_grave_ones_are(lab, prune):
    healthy, minor, grave = (
        {leave(lab.folder, f"{rank}-{n}", words, age=rank * 60) for n, words in enumerate(headers)}
        for rank, headers in enumerate(RANKS)
    )

    for kept in (minor | grave, grave):
        prune(len(kept) + 0.5)
        assert set(lab.recordings()) & (healthy | minor | grave) == kept


def test_no_failure_goes_when_other_files_fill_the_disk_s_share(lab, prune):
    with small_disk(lab.folder, "32m"):
        (lab.folder / f"foreign{layout.SUFFIX}").write_bytes(bytes(17 * 2**20))
        paths = [leave(lab.folder, rank, headers[0]) for rank, headers in enumerate(RANKS)]

        prune(1024)

        assert [path.exists() for path in paths] == [False, True, True]


def test_no_failure_goes_for_files_that_only_another_user_may_remove(lab, monkeypatch):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    lab.folder.chmod(0o1777)
    os.chown(leave(lab.folder, "own", RANKS[2][0], age=60), 1000, 1000)
    leave(lab.folder, "theirs", RANKS[2][0])
    monkeypatch.setattr(os, "geteuid", lambda: 1000)

    assert folder.prune(str(lab.folder), keep_mb=1.5) == []


def test_a_copy_that_looks_healthy_had_an_incident_and_outlasts_refusals(lab):
    leave(lab.folder, "stalled", {layout.STATE: layout.SNAPSHOT}, age=60)
    refused = leave(lab.folder, "refused", RANKS[1][2])

    assert folder.prune(str(lab.folder), keep_mb=1.5, all_had_incidents=True) == [refused.name]


def test_age_counts_from_the_last_heartbeat_or_the_file_s_time_if_that_is_later(lab, prune):
    crashed, now = killed_by(signal.SIGSEGV), time.time_ns()
    long_ago = {layout.WALL_AT_HEARTBEAT: now - 8 * DAY * 10**9}
    paths = [
        leave(lab.folder, "old service", crashed | {layout.WALL_AT_HEARTBEAT: now}, age=8 * DAY),
        leave(lab.folder, "fresh copy", crashed | long_ago),
        leave(lab.folder, "old crash", crashed | long_ago, age=8 * DAY),
    ]

    prune(1024)

    assert [path.exists() for path in paths] == [True, True, False]


def test_the_exporter_gives_back_a_killed_process_s_unused_space_and_nothing_else(lab):
    program = """
        for _ in range(300):
            launch("blur")
        fails(allocate, 0); queue.finish(); pause()
    """
    with lab.running(program) as process:
        until_paused(process)
        (path,) = lab.recordings()
        with running_exporter(lab) as exporter:
            exporter.wait_for("cltrace_incidents_total", 1)
        assert path.stat().st_blocks * 512 > 10 * 2**20, "a running process keeps its space"
    os.utime(path, (1, time.time() - 3600))
    content, age = path.read_bytes(), path.stat().st_mtime_ns

    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)

    assert path.stat().st_blocks * 512 < 2**20
    assert (path.read_bytes() == content, path.stat().st_mtime_ns) == (True, age)


def allocated_pages(path):
    with open(path, "rb") as file:
        starts = range(0, os.fstat(file.fileno()).st_size, layout.PAGE)
        return [at for at in starts if os.lseek(file.fileno(), at, os.SEEK_HOLE) > at]


def test_the_recorder_and_the_exporter_give_back_the_same_pages(lab, tmp_path_factory):
    """A page of the ring ends after 64 records. Three of the files are mostly holes already."""
    theirs = tmp_path_factory.mktemp("for-python")
    cases = [(62, 1 << 21), (63, 1 << 21), (62, None), (63, None), (63, 1 << 18)]
    for records, allocated in cases:
        process = Synthetic(lab.folder, ring_mb=8)
        for _ in range(records):
            process.append(1, b"")
        path = Path(process.end(clean=False))
        content = path.read_bytes()[:allocated]
        for copy in (path, theirs / path.name):
            with copy.open("r+b" if copy.exists() else "wb") as file:
                file.write(content)
                file.truncate(path.stat().st_size)
        with path.open("rb") as file, (theirs / path.name).open("r+b") as twin:
            twin.seek(file.seek(RING_AT))
            twin.write(file.read((records + 1) * layout.RECORD_SIZE))
    before = {path.name: allocated_pages(path) for path in theirs.iterdir()}

    lab.run("")
    for path in theirs.iterdir():
        with Recording(path) as recording:
            unused_space.give_back(recording)

    after = {name: allocated_pages(theirs / name) for name in before}
    assert after == {name: allocated_pages(lab.folder / name) for name in before}
    assert sum(after[name] != before[name] for name in before) == len(cases) - 1
