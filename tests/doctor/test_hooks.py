from collections import Counter

from cltrace.doctor.child import plain_environment, run_module
from cltrace.doctor.devices import find_devices
from cltrace.doctor.hooks import HOOKED, Exercise, judge, run_exercise
from cltrace.recording.model import POCL
from tests.recorder.observing import PYOPENCL

BEYOND_POCL = {
    "clCreatePipe",
    "clEnqueueAcquireGLObjects",
    "clEnqueueCopyBufferP2PAMD",
    # pyopencl does not offer these; tests/harm has them.
    "clEnqueueCommandBufferKHR",
    *(name for name in HOOKED if name.endswith("INTEL")),
    "clEnqueueNativeKernel",
    "clEnqueueReleaseGLObjects",
    "clEnqueueWaitForEvents",
}
READ = "clEnqueueReadBuffer"


def failures(done):
    return [each.finding for each in judge(done, "a device") if each.status == "failed"]


def test_every_api_is_recorded_as_often_as_called_with_its_bytes():
    place = next(device.place for device in find_devices()[0] if device.platform == POCL)
    done = run_exercise(place)
    assert (done.trouble, done.refusals, done.complaints) == (None, [], [])
    left_out = BEYOND_POCL | {api for api in HOOKED if "SVM" in api and PYOPENCL < (2022, 2)}
    assert {api for api, _ in done.called} == set(HOOKED) - left_out
    assert done.recorded == done.called
    unchecked = [each.finding for each in judge(done, "a device") if each.status == "not_checked"]
    assert unchecked[-1].startswith(f"{len(left_out)} kinds of call in all; ")
    assert "Intel's USM and command buffers" in unchecked[-1]
    assert max(map(len, unchecked)) <= 120


def test_a_silent_a_doubled_and_a_miscounting_hook_each_fail():
    called = Counter({(READ, 8): 1, ("clFinish", 0): 1})
    for reads, said in (
        ({}, "recorded 0 calls"),
        ({(READ, 8): 2}, "recorded 2 calls (8, 8 bytes)"),
        ({(READ, 4): 1}, "recorded 1 call (4 bytes)"),
    ):
        (found,) = failures(Exercise("2025.1", called, Counter({("clFinish", 0): 1, **reads})))
        assert found == f"{READ} on pyopencl 2025.1: made 1 call (8 bytes), but {said}"


def test_no_recording_at_all_is_one_failure():
    called = Counter({(READ, 8): 1, ("clFinish", 0): 1})
    assert failures(Exercise("2025.1", called)) == ["no call on a device was recorded"]


def test_a_trial_that_dies_fails_with_its_last_words():
    (found,) = failures(run_exercise("99:0"))
    assert "ended with status 1 (IndexError" in found


def test_a_child_that_hangs_is_ended(tmp_path):
    (tmp_path / "stuck.py").write_text("import signal; signal.pause()")
    environment = plain_environment() | {"PYTHONPATH": str(tmp_path)}
    outcome = run_module("stuck", environment=environment, patience=0.1)
    assert outcome.trouble == "did not end within 0.1 s"
