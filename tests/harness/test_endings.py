"""Exits, signals, forks and kills."""

import json
import random
import signal
import struct
import time

import pytest

from cltrace.recording import clock, layout
from cltrace.recording.reader import Recording
from tests.harness.rig import SMALL_RING, Rig, only_under
from tests.support.programs import cltrace, until_paused
from tests.support.waiting import wait_for


@pytest.mark.parametrize(
    "scenario",
    [
        "exit_of_main_thread",
        "exit_of_idle_main_thread",
        "exit_of_other_thread",
        "deinit",
        "deinit_during_call",
    ],
)
def test_the_driver_is_left_alone_once_it_tears_down(rig, scenario):
    with rig.running(scenario) as process:
        until_paused(process)
        rig.wait_for_a_round_of_the_sampler(process)

    assert rig.cells().ending.how == "exit"
    assert {status for _, status in rig.statuses()} <= {"pending", "unknown"}


def test_a_hung_status_query_reads_as_a_stall_and_lets_the_program_exit(rig):
    def causes():
        found = cltrace("explain", rig.folder, "--json", "--stall-seconds", 0.1).stdout
        return [incident["cause"] for incident in json.loads(found)]

    with rig.running("hung_query") as process:
        until_paused(process)
        assert rig.cells()[layout.POLLING_SINCE]
        assert wait_for(causes, "a stall") == ["long_running"]

    assert rig.cells().ending.how == "exit"
    assert rig.statuses() == [("slow", "pending"), ("later", "pending")]


def test_a_stop_inside_a_status_query_is_told_from_its_hang(rig):
    def silence_ns():
        now = time.monotonic_ns()
        return now - clock.last_awake(rig.cells(), now)

    with rig.running("hung_query") as process:
        until_paused(process)
        hung_ns = rig.cells()[layout.POLLING_SINCE] + 1.2e9
        wait_for(lambda: rig.cells()[layout.AWAKE_AT] > hung_ns, "signs of life during the hang")
        before = rig.cells().stops
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: silence_ns() > 1.2e9, "them to cease")
        process.send_signal(signal.SIGCONT)
        wait_for(lambda: rig.cells().stops.times > before.times, "the stop to be noted")
        assert rig.cells()[layout.POLLING_SINCE] < rig.cells().stops.resumed_at


def test_a_status_query_that_first_hangs_at_exit_lets_the_program_exit(rig):
    rig.run("query_hangs_at_exit")

    assert rig.cells().ending.how == "exit"


def test_a_signal_handler_may_call_exit_while_its_thread_is_in_the_recorder(rig):
    rig.run("exit_in_signal_handler", exit_code=3)


def test_sigwait_gets_its_sigterm(rig):
    rig.run("sigwait")

    assert rig.cells().ending.how == "exit"


def test_the_programs_own_handlers_stay(rig):
    rig.run("own_handlers")

    assert rig.cells().ending.how == "exit"


def test_a_fault_that_is_sent_is_noted_and_still_fatal(rig):
    rig.run("fatal_signal", exit_code=-signal.SIGILL)

    assert rig.cells().ending == ("signal", signal.SIGILL)


def test_children_forked_during_calls_leave_the_parents_handles_and_recording_alone(rig):
    # To a child, what the parent's other threads were holding has leaked.
    env = SMALL_RING | {"LSAN_OPTIONS": "detect_leaks=0"}
    with rig.running("forks", seed=1, count=12, env=env) as process:
        pass

    [parent] = rig.folder.glob(f"{process.pid}-*")
    assert rig.launch_counts(parent) == {"slow": 1, "busy": int(rig.stdout)}
    children = set(rig.paths()) - {parent}
    assert len(children) == 6
    for child in children:
        with Recording(child) as recording:
            assert recording.identity.forked_from == process.pid
        assert [(call.kernel, call.inherited, call.status) for call in rig.launches(child)] == [
            ("inherited", True, None),
            ("own", False, "complete"),
        ]
        assert rig.launch_counts(child) == {"inherited": 1, "own": 1}


@only_under("address")  # ThreadSanitizer has an atexit of its own
def test_a_child_never_inherits_the_lock_on_exit_handlers_from_the_recorder(rig):
    rig.run("fork_while_registering")

    assert rig.totals()["clFinish"] == 1


@only_under("address")
@pytest.mark.parametrize("seed", range(4))
def test_a_kill_at_any_moment_loses_no_call_and_tears_no_record(build, tmp_path_factory, seed):
    chance = random.Random(seed)
    for _ in range(6):
        rig = Rig(build, tmp_path_factory.mktemp("killed"))
        microseconds = 10 ** chance.uniform(3, 5)  # from the file's opening to many laps later
        rig.run("killed", microseconds=microseconds, env=SMALL_RING, exit_code=-signal.SIGKILL)

        entered = struct.unpack("3Q", (rig.place / "entered").read_bytes())
        if not rig.paths():
            assert not any(entered)
            continue
        counts, launches = rig.launch_counts(), rig.launches()
        for thread, count in enumerate(entered):
            assert counts.get(f"k{thread}", 0) in (count, count + 1)
        for call in launches:
            n = call.global_size[0]
            assert call.global_size == call.local_size == [n, n + 1, n + 2]
            assert (call.arg_bytes, n <= counts[call.kernel]) == ([4096], True)
        assert len({(call.kernel, call.work_items) for call in launches}) == len(launches)
        owners = {(call.kernel, call.thread, call.buffers[0].buffer) for call in launches}
        assert len(owners) == len({call.kernel for call in launches})
        assert rig.cells().ending.how == "unknown"
