"""Did this release get slower? The times are drawn from a model of the sampler, with seeds."""

import json
import random
import re
from pathlib import Path

import pytest

from cltrace.recording import apis
from cltrace.recording.reader import Recording
from tests.support.programs import MIB, cltrace
from tests.support.synthetic import SAMPLE_SECONDS, Synthetic

STAGES = {"load": 0.0004, "blur": 0.002, "store": 0.001}


@pytest.fixture
def run(tmp_path):
    choose = random.Random(14)

    def sampled(seconds):
        seconds *= choose.gauss(1, 0.05)
        return int(seconds / SAMPLE_SECONDS + choose.random()) * SAMPLE_SECONDS

    def record(*work, timed_by="sampled"):
        """Each of `work` is a kernel, a size, a number of launches and the seconds of each."""
        process = Synthetic(tmp_path)
        for kernel, size, launches, seconds in work:
            api = apis.NUMBERS.get(kernel, apis.NUMBERS["clEnqueueNDRangeKernel"])
            for _ in range(launches):
                took = {timed_by: sampled(seconds) if timed_by == "sampled" else seconds}
                process.enqueue(api, None if kernel in apis.NUMBERS else kernel, size, **took)
            process.finish()
        return process.end()

    return record


def pipeline(launches=200, **slower):
    return [(name, MIB, launches, each * slower.get(name, 1)) for name, each in STAGES.items()]


def compared(new, old):
    rows = json.loads(cltrace("profile", new, "--against", old, "--json").stdout)
    return {row["kernel"]: row for row in rows}


def gate(new, old, exit_code, ratio=1.1):
    return cltrace("profile", new, "--against", old, "--fail-above", ratio, exit_code=exit_code)


def test_a_kernel_that_is_a_fifth_slower_is_named_and_trips_the_gate(run):
    old, new = run(*pipeline()), run(*pipeline(blur=1.2))

    rows = compared(new, old)

    assert {name: row["change"] for name, row in rows.items()} == {
        "blur": "slower",
        "load": "within_noise",
        "store": "within_noise",
    }
    assert rows["blur"]["ratio"] == pytest.approx(1.2, abs=rows["blur"]["noise"])
    assert rows["blur"]["noise"] < 0.1
    assert compared(old, new)["blur"]["change"] == "faster"
    assert "blur is above 1.1x: 1." in gate(new, old, 3).stderr
    assert "± is the noise" in gate(new, old, 0, ratio=1.5).stdout


@pytest.mark.parametrize(("ratio", "change"), [(1.003, "within_noise"), (1.02, "slower")])
def test_a_change_that_reads_as_none_is_none(run, ratio, change):
    old, new = (run(*pipeline(blur=each), timed_by="on_device") for each in (1, ratio))

    assert compared(new, old)["blur"]["change"] == change


@pytest.mark.parametrize("launches", [5, 30, 200])
def test_unchanged_runs_pass_however_short_they_are(run, launches):
    old = run(*pipeline(launches))

    for _ in range(10):
        said = gate(run(*pipeline(launches)), old, 0).stderr
        assert re.fullmatch(r"(cltrace: too noisy to rule out 1.1x: .*; launch them more\n)?", said)


@pytest.mark.parametrize(("small_launches", "is_named"), [(8, True), (20_000, False)])
def test_a_kernel_is_named_if_one_of_its_sizes_is_too_noisy(run, small_launches, is_named):
    work = ("blur", 1024, small_launches, 0.0003), ("blur", 16 * MIB, 300, 0.016)

    said = gate(run(*work), run(*work), 0).stderr

    assert said == "cltrace: too noisy to rule out 1.1x: blur; launch them more\n" * is_named


def test_a_larger_share_of_large_inputs_is_no_slowdown(run):
    old = run(("blur", MIB, 300, 0.001), ("blur", 16 * MIB, 30, 0.016))
    new = run(("blur", MIB, 30, 0.001), ("blur", 16 * MIB, 300, 0.016), ("blur", 64 * MIB, 9, 0.1))

    blur = compared(new, old)["blur"]

    assert (blur["change"], blur["ratio"]) == ("within_noise", pytest.approx(1, abs=0.05))
    assert [(size["size"], size["launches"]) for size in blur["sizes"]] == [
        (MIB, 30),
        (16 * MIB, 300),
    ]


def test_an_input_that_is_a_sixth_larger_is_no_slowdown(run):
    old = run(("blur", 880 * 1024, 100, 0.0088), timed_by="on_device")
    new = run(("blur", 1024 * 1024, 100, 0.01024), timed_by="on_device")

    assert "within noise" in gate(new, old, 0).stdout


def test_a_slowdown_at_one_size_is_not_hidden_by_the_others(run):
    old = run(("blur", MIB, 200, 0.002), ("blur", 64 * MIB, 100, 0.1))
    new = run(("blur", MIB, 200, 0.003), ("blur", 64 * MIB, 100, 0.1))

    assert gate(new, old, 3).stderr.endswith("at 1 MiB\n")


def test_a_kernel_that_was_too_short_to_sample_can_still_trip_the_gate(run):
    old, new = run(("blur", MIB, 100, 1e-9)), run(("blur", MIB, 100, 0.005))

    assert compared(new, old)["blur"]["ratio"] is None
    assert "far slower at 1 MiB" in gate(new, old, 3).stderr


def test_a_slower_transfer_is_shown_but_trips_no_gate(run):
    old = run(*pipeline(), ("clEnqueueReadBuffer", MIB, 100, 0.002))
    new = run(*pipeline(), ("clEnqueueReadBuffer", MIB, 100, 0.004))

    assert compared(new, old)["clEnqueueReadBuffer"]["change"] == "slower"
    gate(new, old, 0)


@pytest.mark.parametrize(
    ("added", "change"),
    [((MIB, 1), "faster"), ((MIB, 200), "unknown"), ((64 * MIB, 10), "unknown")],
)
def test_a_transfer_that_takes_more_time_in_all_is_not_faster(run, added, change):
    write, (size, count) = "clEnqueueWriteBuffer", added
    old = run((write, MIB, 20, 0.004), timed_by="on_device")
    new = run(
        (write, MIB, 20, 0.001), (write, size, count, size / MIB / 1000), timed_by="on_device"
    )

    row = cltrace("profile", new, "--against", old).stdout.splitlines()[1]

    assert compared(new, old)[write]["change"] == change
    assert row.rstrip().endswith("faster" if change == "faster" else "more time in all")


def test_what_cannot_be_compared_says_why_and_alone_passes_no_gate(run):
    old = run(("rare", MIB, 2, 0.1), ("moved", MIB, 50, 0.002), ("gone", MIB, 50, 0.002))
    new = run(("rare", MIB, 2, 0.5), ("moved", 4 * MIB, 50, 0.002), ("fresh", MIB, 50, 0.002))
    timed = run(("moved", MIB, 50, 0.002), timed_by="on_device")

    assert {name: (row["change"], row["remark"]) for name, row in compared(new, old).items()} == {
        "rare": ("unknown", "too few launches"),
        "moved": ("unknown", "no size in common"),
        "fresh": ("unknown", "new"),
    }
    assert compared(timed, old)["moved"]["remark"] == "device time against sampled"
    refused = gate(new, old, 1)
    assert "No longer run: gone." in refused.stdout
    assert "no kernel could be compared" in refused.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fail-above", 1.1], "needs --against"),
        (["--against", ".", "--fail-above", 0.2], "a ratio of 1.1 allows 10% more"),
        (["--against", ".", "--fail-above", "nan"], "not a positive number"),
    ],
)
def test_a_gate_that_makes_no_sense_is_refused(options, cause):
    assert cause in cltrace("profile", ".", *options, exit_code=2).stderr


def test_a_recording_of_version_1_can_be_the_old_run():
    old = Path(__file__).parents[1] / "fixtures" / "version-1" / "state"

    assert {row["change"] for row in compared(old, old).values()} == {"unknown"}


@pytest.mark.parametrize("device_timing", [0, 1])
def test_the_recorder_keeps_each_launch_s_squared_time(lab, device_timing):
    program = """
        flags = np.zeros(1024, np.int32)
        shared = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=flags)
        spinning = launch("spin", buffer=shared)
        while spinning.command_execution_status != cl.command_execution_status.RUNNING:
            time.sleep(0.01)
        time.sleep(0.2)
        flags[1] = 1
        queue.finish()
    """
    lab.run(program, env={"CLTRACE_DEVICE_TIMING": device_timing})

    with Recording(lab.recordings()[0]) as recording:
        (spin,) = recording.totals()[recording.totals()["kernel"] != 0]

    took_us = (spin["sampled_ns"] + spin["device_ns"]) / 1000
    assert 0 < spin["squared_us"] == pytest.approx(took_us**2, rel=1e-6)


def test_a_gate_says_which_kernels_were_too_noisy_to_show_such_a_slowdown(run):
    work = [("brief", MIB, 12, 0.0005), ("steady", MIB, 400, 0.004)]

    passed = gate(run(*work), run(*work), exit_code=0)

    assert passed.stderr == "cltrace: too noisy to rule out 1.1x: brief; launch them more\n"
