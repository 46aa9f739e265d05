"""Which job is slow, and which line transfers? One real program serves most of these."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from cltrace.detect.figures import JobRuns, SlowRun
from cltrace.diagnosis.jobs import quantile
from cltrace.recording import layout
from cltrace.recording.jobs import DURATION_BOUNDS_NS
from cltrace.recording.reader import Recording
from tests.hazards.found import source_at
from tests.support.made_up_jobs import WithJobs
from tests.support.programs import MIB, PRELUDE, Lab, cltrace
from tests.support.scale import scaled

TICKS = scaled(6000, 1_000_000)
HOSTILE = "<b>x</b>\x1b[2J"
EARLY = """
import cltrace
with cltrace.job("before OpenCL"):
    pass
"""
PROGRAM = f"""
one = np.zeros(1, np.int32)
def work(*names):
    for name in names:
        launch(name)
    cl.enqueue_copy(queue, host, data)
def scratch(size):
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, size)

cl.enqueue_copy(queue, data, host)
time.sleep(0.05)
work("load")
kept = [scratch(MIB)]
for number in range(10):
    try:
        with cltrace.job("frame", size=100, item=f"scan-{{number}}.tif"):
            work("blur", "blur", "sharpen")
            for _ in range(3):
                cl.enqueue_copy(queue, one, data)
            kept.append(scratch(MIB))
            with cltrace.expected_errors(), cltrace.job("thumbnail"):
                work("store")
            if number == 7:
                time.sleep(0.3)
                raise ValueError
    except ValueError:
        pass
for number in range({TICKS}):
    with cltrace.job("tick", item=number):
        launch("warp")
    if number % 500 == 0:
        queue.finish()
queue.finish()
with cltrace.job({HOSTILE!r}, item={HOSTILE!r}):
    pass
if not os.fork():
    with cltrace.job("in a child"):
        cltrace.job("never ends").__enter__()
        allocate(8)
    os._exit(0)
os.wait()
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("jobs"))
    lab.run(EARLY + PRELUDE + PROGRAM, prelude=False, env={"CLTRACE_RING_MB": 0.5})
    return lab


def rows(lab, *options, command="profile", by, path=None):
    found = json.loads(cltrace(command, path or lab.folder, *options, "--json").stdout)
    return {row[by]: row for row in found}


def jobs(lab, path=None):
    return rows(lab, "--by", "job", by="job", path=path)


def test_every_run_is_counted_once_however_often_the_ring_has_wrapped(lab):
    found = jobs(lab)

    assert {name: (job["count"], job["failures"]) for name, job in found.items()} == {
        "before OpenCL": (1, 0),
        "frame": (10, 1),
        "thumbnail": (10, 0),
        "tick": (TICKS, 0),
        HOSTILE: (1, 0),
        "in a child": (1, 0),
        "never ends": (0, 0),
    }
    assert found["tick"]["launches"] == TICKS
    assert found["never ends"]["unfinished"] == 1
    assert len(lab.calls("--job", "tick")) < TICKS


def test_a_job_has_its_own_calls_and_not_those_of_a_job_within_it(lab):
    frame, thumbnail = jobs(lab)["frame"], jobs(lab)["thumbnail"]

    assert (frame["launches"], frame["transferred_bytes"]) == (30, 10 * (4096 + 3 * 4))
    assert (frame["waits"], thumbnail["launches"]) == (40, 10)
    assert frame["inner_seconds"] == pytest.approx(thumbnail["seconds"])
    own = rows(lab, "--job", " FRAME ", by="kernel")
    assert {name: row["launches"] for name, row in own.items()} == {
        "blur": 20,
        "sharpen": 10,
        "clEnqueueReadBuffer": 40,
    }


def test_a_slow_run_is_kept_with_its_item(lab):
    frame = jobs(lab)["frame"]

    (slept,) = [run for run in frame["slowest"] if run["item"] == "scan-7.tif"]
    assert (slept["failed"], slept["is_first"], slept["size"]) == (True, False, 100)
    assert frame["p99_seconds"] == frame["slowest"][0]["seconds"] >= slept["seconds"] >= 0.3
    assert "scan-7.tif (failed)" in cltrace("profile", lab.folder, "--job", "frame").stdout


def test_the_recorder_and_the_readers_agree_on_the_classes_of_duration(lab):
    for path in lab.recordings():
        with Recording(path) as recording:
            for job in recording.jobs():
                for ns in filter(None, [job["shortest_ns"], *job["slowest"]["ns"]]):
                    assert job["durations"][sum(bound < ns for bound in DURATION_BOUNDS_NS)]


def test_the_jobs_time_is_the_kernels_time(lab):
    whole, own = rows(lab, by="kernel"), rows(lab, "--job", "tick", by="kernel")

    assert own["warp"]["seconds"] == pytest.approx(whole["warp"]["seconds"])
    assert jobs(lab)["tick"]["device_seconds"] == pytest.approx(whole["warp"]["seconds"])


def test_transfers_are_told_by_line_with_their_true_sizes(lab):
    found = rows(lab, "--by", "line", by="user_site")

    assert {
        source_at(site).strip(): (row["calls"], row["smallest_bytes"], row["largest_bytes"])
        for site, row in found.items()
    } == {
        "cl.enqueue_copy(queue, data, host)": (1, 4096, 4096),
        "cl.enqueue_copy(queue, host, data)": (21, 4096, 4096),
        "cl.enqueue_copy(queue, one, data)": (30, 4, 4),
    }


def test_start_up_and_first_launches_are_set_apart(lab):
    kernels = rows(lab, by="kernel")

    assert kernels["load"]["first_launch_seconds"] > 0
    assert kernels["load"]["later_launch_seconds"] is None
    assert kernels["warp"]["later_launch_seconds"] is not None
    assert kernels["clEnqueueReadBuffer"]["first_launch_seconds"] is None
    told = cltrace("profile", lab.folder).stdout
    assert "to the first launch, with 1 build" in told
    assert "in 5 first launches of kernels" in told
    idle = rows(lab, "--idle", by="after")
    assert not any("queue, data, host" in source_at(after) for after in idle if after)


def test_memory_is_told_by_job_and_a_line_stays_one_row(lab):
    parent = max(lab.recordings(), key=lambda path: len(jobs(lab, path)))

    by_job = rows(lab, "--by", "job", command="memory", by="job", path=parent)

    assert {job: row["bytes_at_peak"] for job, row in by_job.items()} == {
        "frame": 10 * MIB,
        None: MIB + 4096,
    }
    assert by_job["frame"]["job_peak_bytes"] == 10 * MIB
    for options, size in (((), 11 * MIB), (("--job", "frame"), 10 * MIB)):
        largest = json.loads(cltrace("memory", parent, *options, "--json").stdout)[0]
        assert largest["bytes_at_peak"] == size
    assert "That job allocated no memory" in cltrace("memory", parent, "--job", "tick").stdout


def test_a_bundle_keeps_the_figures(lab, tmp_path):
    cltrace("export", lab.folder, "--format", "bundle", "-o", tmp_path / "bundle.zip")

    assert jobs(lab, tmp_path / "bundle.zip") == jobs(lab)


def test_the_report_and_the_terminal_show_them_and_names_stay_text(lab, tmp_path):
    cltrace("report", lab.folder, "-o", tmp_path / "report.html")

    page = (tmp_path / "report.html").read_text()
    section = re.search(r'id="jobs".*?</section>', page, re.DOTALL)[0]
    assert all(text in section for text in ("scan-7.tif", f"{TICKS:,}", "&lt;b&gt;x"))
    assert "<b>x" not in section
    assert "\x1b" not in cltrace("profile", lab.folder, "--by", "job").stdout


@pytest.mark.parametrize("command", ["profile", "memory"])
def test_an_unknown_job_is_refused_with_the_known_ones(lab, command):
    said = cltrace(command, lab.folder, "--job", "fram", exit_code=1).stderr

    assert re.search("no job 'fram' was recorded .there is .*frame", said)


def test_names_and_lines_beyond_the_tables_are_still_counted(tmp_path):
    lab = Lab(tmp_path)
    lab.run(
        """
        lines = [compile("cl.enqueue_copy(queue, host, data)", f"line_{n}.py", "exec")
                 for n in range(30)]
        for number in range(200):
            with cltrace.job(f"frame {number}"):
                for line in lines:
                    exec(line)
        """
    )

    found = jobs(lab)

    assert len(found) == layout.OTHER_JOBS
    assert found["other"]["count"] == 200 - (layout.OTHER_JOBS - 1)
    assert sum(job["waits"] for job in found.values()) == 200 * 30
    assert found["frame 120"]["waits"] == 30
    assert "counts the rest as other" in cltrace("profile", lab.folder, "--by", "job").stdout


@pytest.mark.parametrize("count", [1, 4, 100, 5000])
@pytest.mark.parametrize("share", [0.5, 0.99])
def test_a_quantile_is_within_its_class_and_exact_among_the_slowest(count, share):
    seconds = [0.001 * 1.7 ** (10 * n / count) for n in range(count)]
    runs = JobRuns(
        shortest_seconds=seconds[0],
        durations=Counter(sum(b < each * 1e9 for b in DURATION_BOUNDS_NS) for each in seconds),
        slowest=[SlowRun(None, each, None, False, False, 1, 0) for each in seconds[:-6:-1]],
    )

    rank = -int(-share * count // 1)
    tolerance = 0 if count - rank < 5 else 0.03
    assert quantile(runs, share) == pytest.approx(seconds[rank - 1], rel=tolerance)


@pytest.mark.parametrize("seed", range(scaled(6, 200)))
def test_damaged_tables_give_wrong_figures_but_no_traceback(tmp_path, seed):
    process = WithJobs(tmp_path)
    for job in ("frame", "frame", "frame", "once"):
        process.run(job, [("blur", 1, 4096, 0.001), ("clEnqueueReadBuffer", 1, 4, 0)], size=1)
    whole = Path(process.end())
    damaged, choose = tmp_path / "damaged.cltrace", random.Random(seed)
    with Recording(whole) as recording:
        used = recording.bytes_in_use()
        places = [(recording.sections[name][0], used[name]) for name in layout.LATER_SECTIONS]
    content = bytearray(whole.read_bytes())
    for at, size in (*places, (8 * layout.FIRST_LAUNCH_AT, 24)):
        for word in range(at, at + size, 8):
            if choose.random() < 0.3:
                content[word : word + 8] = choose.choice(
                    [bytes(8), b"\xff" * 8, choose.randbytes(8)]
                )
    damaged.write_bytes(content)

    cltrace("profile", damaged)
    cltrace("profile", damaged, "--job", "frame", exit_code=None)
    cltrace("report", damaged, "-o", tmp_path / "report.html")
    for new, old in ((damaged, whole), (whole, damaged)):
        cltrace("profile", new, "--against", old, "--fail-above", 1.2, exit_code=None)
