"""Does this release cost more? The recordings are made up; benchmarks/gate.py runs real ones."""

import json
import math
from pathlib import Path
from zipfile import ZipFile

import pytest

from cltrace.recording import layout
from cltrace.recording.reader import Recording
from tests.support.made_up_jobs import WithJobs
from tests.support.programs import MIB, cltrace
from tests.support.synthetic import Synthetic

KIB = 1024
READ, WRITE = "clEnqueueReadBuffer", "clEnqueueWriteBuffer"
PREP, DENOISE = ("prep", 1, 64 * KIB, 0.002), ("denoise", 1, 64 * KIB, 0.004)
RESULT = (READ, 1, 64 * KIB, 0, 29)
BASE = [PREP, DENOISE, RESULT]
SLOWER = {
    "kernel": ([PREP, ("denoise", 1, 64 * KIB, 0.016), RESULT], "denoise is above 1.2x"),
    "launches": ([PREP, ("denoise", 3, 64 * KIB, 0.004), RESULT], "denoise (from"),
    "renamed": ([PREP, ("denoise2", 1, 64 * KIB, 0.016), RESULT], "denoise2, which is new"),
    "upload": ([*BASE, (WRITE, 5, 16 * MIB, 0.002, 25)], f"{WRITE} at app.py:25, which is new"),
    "sync": ([*BASE, (READ, 30, 4, 0.0004, 28)], f"{READ} at app.py:28 (from"),
}
with_and_without_jobs = pytest.mark.parametrize("job", ["frame", None])


@pytest.fixture
def release(tmp_path):
    def record(work=BASE, job="frame", runs=40, waited=0, is_gpu=False, set_up=(), held=0, **each):
        process = WithJobs(tmp_path, waited, is_gpu)
        process.cells[layout.MEMORY + 3 + 1] = held  # the peak of device 1
        for run in range(runs):
            process.run(job, [*work, *(() if run else set_up)], **each)
        return process.end()

    return record


def gate(new, old, exit_code, *options):
    options = ("--against", old, "--fail-above", 1.2, *options)
    return cltrace("profile", new, *options, exit_code=exit_code).stderr


@with_and_without_jobs
@pytest.mark.parametrize("mode", SLOWER)
def test_each_kind_of_slower_release_trips_the_gate_with_its_reason(release, mode, job):
    work, reason = SLOWER[mode]

    assert reason in gate(release(work, job), release(BASE, job), 3)


@with_and_without_jobs
@pytest.mark.parametrize("runs", [10, 40, 160])
def test_more_or_fewer_inputs_at_the_same_cost_each_are_no_slowdown(release, job, runs):
    set_up = [("clBuildProgram", 2, 0, 0), (WRITE, 1, 64 * MIB, 0.02)]

    gate(release(job=job, runs=runs, set_up=set_up), release(job=job, set_up=set_up), 0)


@pytest.mark.parametrize("runs", [10, 160])
def test_another_number_of_inputs_hides_no_dearer_job(release, runs):
    said = gate(release(SLOWER["launches"][0], runs=runs), release(), 3)

    assert "job frame: launches for each run rose from 2 to 4, 2.00x" in said


@pytest.mark.parametrize(("size", "exit_code"), [(4, 0), (math.nan, 0), (1, 3)])
def test_larger_inputs_are_no_slowdown_unless_the_job_says_that_they_were_not(
    release, size, exit_code
):
    larger = [(name, count, 4 * each, 4 * seconds) for name, count, each, seconds, *_ in BASE]

    gate(release(larger, size=size), release(size=1), exit_code)


@with_and_without_jobs
@pytest.mark.parametrize(("waited", "old_waited"), [(2, 0), (0, 2), (3, 1)])
def test_a_busier_machine_is_no_slowdown_and_hides_none(release, job, waited, old_waited):
    old = release(job=job, waited=old_waited)

    gate(release(job=job, waited=waited), old, 0)
    assert "denoise2" in gate(release(SLOWER["renamed"][0], job, waited=waited), old, 3)


def test_more_threads_in_less_time_are_no_slowdown(release):
    gate(release(threads=4), release(), 0)


@pytest.mark.parametrize(("asleep", "exit_code"), [(0.0013, 0), (0.0015, 3)])
@pytest.mark.parametrize("is_gpu", [False, True])
def test_time_on_the_host_counts_from_the_ratio_on(release, is_gpu, asleep, exit_code):
    said = gate(release(asleep=asleep, is_gpu=is_gpu), release(is_gpu=is_gpu), exit_code)

    assert ("rose from 7 ms to 8.5 ms, 1.21x; mostly work on the host" in said) == bool(exit_code)


def test_a_build_for_each_input_and_a_higher_peak_trip_the_gate(release):
    old = release(peak=MIB, held=8 * MIB)

    said = gate(release([*BASE, ("clBuildProgram", 1, 0, 0, 7)], peak=MIB), old, 3)
    assert "builds for each run rose from 0 to 1; mostly clBuildProgram at app.py:7" in said
    said = gate(release(peak=2 * MIB, held=9 * MIB), old, 3)
    assert "job frame: peak memory rose from 1 MiB to 2 MiB" in said
    said = gate(release(peak=MIB, held=16 * MIB), old, 3)
    assert "the whole run's peak memory rose from 8 MiB to 16 MiB" in said
    gate(release(peak=2 * MIB, held=101 * MIB), release(peak=MIB, held=100 * MIB), 0)


def test_a_few_more_bytes_are_no_change_whatever_their_ratio(release):
    gate(release([PREP, (READ, 1, 8, 0)]), release([PREP, (READ, 1, 4, 0)]), 0)


def test_a_renamed_job_is_judged_by_the_whole_run(release):
    said = gate(release(SLOWER["renamed"][0], job="image"), release(), 3)

    assert "the earlier run lacks: image" in said
    assert "the whole run's time rose" in said


def test_a_job_that_runs_once_is_judged_by_that_run(release):
    old = release(runs=1, asleep=2)

    gate(release(runs=1, asleep=2.5), old, 0)
    gate(release(runs=1, asleep=4), old, 3)


def test_one_job_can_be_gated_and_read_as_json(release):
    new, old = release(SLOWER["sync"][0]), release()

    found = cltrace("profile", new, "--against", old, "--job", " Frame", "--json").stdout

    rows = {row["measure"]: row for row in json.loads(found)}
    assert {row["job"] for row in rows.values()} == {"frame"}
    assert [rows["waits"][key] for key in ("before", "now", "change", "mostly")] == [
        *(1, pytest.approx(31), "more", READ)
    ]
    assert rows["launches"]["change"] == "same"
    gate(new, old, 3, "--job", "frame")
    assert "must have ended in both runs" in gate(new, release(job="image"), 1, "--job", "frame")


def test_small_reads_are_listed_under_their_own_size(release):
    told = cltrace("profile", release(SLOWER["sync"][0]), "--against", release()).stdout

    rows = [" ".join(line.split()) for line in told.splitlines()]
    assert any(row.startswith("4 B 1,200 ") for row in rows)
    assert any(row.startswith("64 KiB 40 ") for row in rows)
    assert f"{READ}, 64 KiB" not in told


def test_a_recording_without_the_later_tables_is_compared_by_what_it_has(release, tmp_path):
    process = Synthetic(tmp_path, lacks=layout.LATER_SECTIONS)
    for _ in range(40):
        process.launch("denoise", 64 * KIB, sampled=0.004)
        process.enqueue(2, size=64 * KIB)
    process.finish()
    old = process.end()

    assert "not compared: the whole time" in gate(release([DENOISE, RESULT]), old, 0)
    assert "launches rose from 40 to 80" in gate(release(), old, 3)


def test_the_gate_can_be_kept_to_the_kernels(release):
    gate(release(SLOWER["upload"][0]), release(), 0, "--by", "kernel")
    gate(release(SLOWER["kernel"][0]), release(), 3, "--by", "kernel")


def test_a_bundle_that_lacks_some_of_its_recordings_makes_no_release_look_slower(release, tmp_path):
    """As one of a state folder does."""
    release(runs=10)
    dropped = Path(release(runs=30))
    with Recording(dropped) as recording:
        lacks = recording.id
    (tmp_path / "out").mkdir()
    whole, old = tmp_path / "out" / "whole.zip", tmp_path / "out" / "old.zip"
    cltrace("export", tmp_path, "--format", "bundle", "-o", whole)
    with ZipFile(whole) as source, ZipFile(old, "w") as target:
        for name in source.namelist():
            if lacks not in name:
                target.writestr(name, source.read(name))

    gate(release(runs=10), old, 0)
    assert "launches rose" in gate(release([*BASE, DENOISE], job=None), old, 3)
    gate(release(job=None), old, 0)


def test_an_empty_run_is_nothing_to_go_on(release, tmp_path_factory):
    empty = tmp_path_factory.mktemp("empty")

    assert "could be compared" in gate(release(), empty, 1)
    assert "could be compared" in gate(empty, release(), 1)
