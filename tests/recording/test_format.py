"""Seeded properties of the format: round trip, any truncation, any corruption."""

import json
import shutil
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cltrace.evidence.evidence import Evidence
from cltrace.recording import apis, layout
from cltrace.recording.reader import Recording, RecordingError
from cltrace.recording.snapshot import write_snapshot
from cltrace.recording.stream import Stream, calls_in_order
from tests.support.programs import cltrace
from tests.support.scale import scaled
from tests.support.synthetic import MIN_SLOTS, RING_AT, Synthetic, use

SAMPLE = (Path(__file__).parents[1] / "fixtures" / "nvidia" / "stray-write.cltrace").read_bytes()
READERS = ("calls", "explain", "sizes", "profile")
quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
names = st.text(st.characters(codec="utf-8"), min_size=1, max_size=20)
steps = st.tuples(st.sampled_from(["launch", "finish", "refuse"]), names, st.integers(0, 2**62))


def read_calls(path):
    with Recording(Path(path)) as recording:
        return list(calls_in_order(Stream(recording)))


@settings(quick, max_examples=60)
@given(st.lists(steps, max_size=60))
def test_what_is_written_is_read_back_also_from_a_snapshot(tmp_path, script):
    process, expected = Synthetic(tmp_path), []
    for action, kernel, size in script:
        if action == "finish":
            process.finish()
            expected = [(*call[:3], "complete" if call[3] else None) for call in expected]
            expected.append((None, None, 0, None))
        else:
            getattr(process, action)(kernel, size)
            expected.append(
                (kernel, size, 0, "pending") if action == "launch" else (kernel, size, -5, None)
            )
    path = Path(process.end())
    with Recording(path) as recording, (tmp_path / "copy").open("wb") as copy:
        write_snapshot(recording, copy)

    calls = read_calls(path)

    assert [(call.kernel, call.bytes, call.code, call.status) for call in calls] == expected
    assert read_calls(tmp_path / "copy") == calls
    path.unlink()


@pytest.fixture(scope="module", params=[1, 2], ids="version {}".format)
def sample(request, tmp_path_factory):
    """A compact recording with a little of everything."""
    if request.param == 1:
        return SAMPLE
    process = Synthetic(place := tmp_path_factory.mktemp("sample"))
    process.define("library", name="libOpenCL.so.1", reason="loader")
    process.hold(2, 8192)
    for size in (4096, 2**20):
        process.launch("blur", size, sampled=0.02, uses=[use(n, n, site=1) for n in range(1, 7)])
        process.enqueue(apis.NUMBERS["clEnqueueReadBuffer"], uses=[use(1)], ranges=(8, 64))
        process.finish()
    held = {"site": 1, "user_site": 1, "count": 2, "bytes": 8192}
    process.refuse("warp", code=-4, note={"stack_sites": [1], "allocations": [held]})
    process.launch("warp", on_device=0.5)
    process.fault()
    process.launch("blur")
    with Recording(Path(process.end(signal=11))) as recording, (place / "copy").open("wb") as copy:
        write_snapshot(recording, copy)
    return (place / "copy").read_bytes()


def test_a_snapshot_says_all_that_its_recording_does(tmp_path, sample):
    (tmp_path / "first").write_bytes(sample)
    with Recording(tmp_path / "first") as recording, (tmp_path / "second").open("wb") as copy:
        write_snapshot(recording, copy)

    for command in READERS:
        first, second = (cltrace(command, tmp_path / n, "--json") for n in ("first", "second"))
        assert first.stdout == second.stdout != "[]\n"


@settings(quick, max_examples=150)
@given(st.data())
def test_any_truncation_is_refused_by_name(tmp_path, sample, data):
    length = data.draw(st.integers(0, len(sample) - 1) | st.integers(0, 200))
    (tmp_path / "cut").write_bytes(sample[:length])

    with pytest.raises(RecordingError, match=r"cut: (truncated|empty)"):
        Recording(tmp_path / "cut")


@cache
def places(sample):
    in_use = [at for at, byte in enumerate(sample) if byte]
    return st.sampled_from(in_use) | st.integers(0, 300) | st.integers(4096, 4096 + 40 * 160)


damage = st.sampled_from([b"\xff" * 8, bytes(8), b'"', b"9e999"]) | st.binary(
    min_size=1, max_size=9
)


@settings(quick, max_examples=scaled(100, 500))
@given(st.data())
@pytest.mark.filterwarnings("error")
def test_any_corruption_is_read_or_refused_but_never_crashes(tmp_path, sample, data):
    changes = data.draw(st.lists(st.tuples(places(sample), damage), min_size=1, max_size=8))
    damaged = bytearray(sample)
    for at, value in changes:
        damaged[at : at + len(value)] = value
    (path := tmp_path / "damaged").write_bytes(damaged)

    try:
        Recording(path).close()
    except RecordingError as error:
        refusal = str(error)
    else:
        refusal = None

    for command in READERS:
        for form in ((), ("--json",)):
            result = cltrace(command, path, *form, exit_code=1 if refusal else 0)
            assert "\x1b" not in result.output
    assert refusal is None or refusal.startswith(str(path))


def test_a_torn_record_is_skipped_and_counted(tmp_path):
    process = Synthetic(tmp_path)
    calls = [process.launch(name) for name in ("first", "torn", "last")]
    process.finish()
    tail = RING_AT + (calls[1] + 1) * layout.RECORD_SIZE - 8
    process.map[tail : tail + 8] = bytes(8)

    with Recording(Path(process.end())) as recording:
        stream = Stream(recording)
        kernels = [(call.kernel, call.status) for call in calls_in_order(stream)]

    assert kernels == [("first", "complete"), ("last", "complete"), (None, None)]
    assert stream.lost == 1


def test_a_wrapped_ring_gives_its_newest_records_and_counts_the_rest(tmp_path):
    process = Synthetic(tmp_path)
    for _ in range(3000):
        process.launch("blur")
        process.finish()
    written = process.head

    with Recording(Path(process.end())) as recording:
        stream = Stream(recording)
        read = sum(batch.records for batch in stream.to_the_present())

    assert (read, stream.lost) == (MIN_SLOTS, written - MIN_SLOTS)


def test_a_reader_beside_a_fast_writer_gets_no_torn_record(lab):
    program = """
        buffers = [allocate(size) for size in range(1, 17)]
        pause()
        for step in range(60_000):
            launch("blur", 1 + step % 16, buffers[step % 16])
        queue.finish()
    """
    with lab.running(program, env={"CLTRACE_RING_MB": 0.1}) as process:
        process.stdout.readline()
        with Recording(lab.recordings()[0]) as recording:
            stream, read, alive = Stream(recording), 0, True
            process.stdin.close()
            while alive:
                alive = recording.is_alive()
                while batch := stream.read():
                    launches = batch.rows[batch.begun & (batch.rows["kernel"] != 0)]
                    assert (launches["bytes"] == launches["global_size"][:, 0]).all()
                    read += batch.records

    assert read + stream.lost == stream.cursor.next_seq - 1 > 120_000


BAD_FILES = {
    "truncated": SAMPLE[:5000],
    "not a cltrace recording": b"\x89PNG\r\n" * 100,
    "version 9 is newer": SAMPLE[:8] + b"\x09" + SAMPLE[9:],
    "impossible sizes": SAMPLE[:40] + b"\xff" * 8 + SAMPLE[48:],
    "empty": b"",
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_line_and_the_others_are_read(tmp_path, cause):
    (tmp_path / "good.cltrace").write_bytes(SAMPLE)
    (bad := tmp_path / "bad.cltrace").write_bytes(BAD_FILES[cause])

    for result in (cltrace("explain", bad, exit_code=1), cltrace("explain", tmp_path, "--json")):
        (line,) = result.stderr.splitlines()
        assert f"{bad}: " in line
        assert cause in line
    assert len(json.loads(result.stdout)) == 1


def test_a_missing_path_gets_one_line(tmp_path):
    result = cltrace("calls", tmp_path / "gone", exit_code=1)

    assert result.stderr == f"Error: {tmp_path / 'gone'}: No such file or directory\n"


def test_the_same_recording_under_two_names_is_one(tmp_path):
    (tmp_path / "one.cltrace").write_bytes(SAMPLE)
    shutil.copy(tmp_path / "one.cltrace", tmp_path / "two.cltrace")

    with Evidence(tmp_path, pytest.fail) as evidence:
        assert [sizes.launches for sizes in evidence.casebook.sizes()][:1] == [2]
