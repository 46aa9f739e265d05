import json

import pytest

from cltrace.recording import layout
from tests.harness.rig import AMD_GPU, INTEL_GPU, NVIDIA_GPU, SOME_CPU, only_under
from tests.support.programs import cltrace

DEVICE_TIMING = {"CLTRACE_DEVICE_TIMING": "1"}
# As in program/sampling.c.
PAGEABLE, MAPPED, UNMAPPED, RELEASED, AMID_OTHER_MAPS, AFTER_OTHER_MAPS = range(6)


@pytest.mark.parametrize(
    ("device", "is_asked"),
    [(AMD_GPU, False), (INTEL_GPU, False), (NVIDIA_GPU, True), (SOME_CPU, True)],
)
def test_where_a_query_flushes_only_flushed_commands_are_asked_about(rig, device, is_asked):
    rig.run("unflushed", device=device)

    assert bool(int(rig.stdout)) == is_asked
    assert rig.statuses()[:2] == [("flushed", "complete"), ("unflushed", "complete")]


@pytest.mark.parametrize("out_of_order", [False, True])
@pytest.mark.parametrize(
    ("scenario", "held"),
    [
        ("held_by_user_event", "held"),
        ("held_by_other_queue", "held"),
        ("blocking_read_held_by_other_queue", "clEnqueueReadBuffer"),
    ],
)
def test_a_held_command_gets_no_time(rig, scenario, held, out_of_order):
    rig.run(scenario, out_of_order=out_of_order)

    profile = rig.profile()
    assert (profile[held]["launches"], profile[held]["seconds"]) == (1, 0)
    assert profile["slow"]["share"] == 1


def test_true_device_times_are_taken(rig):
    rig.run("device_times", env=DEVICE_TIMING)

    entry = rig.profile()["slow"]
    assert (entry["timing"], entry["seconds"]) == ("device", pytest.approx(10 * 5e-6))
    assert rig.cells()[layout.FALSE_TIMES] == 0


def test_made_up_device_times_give_way_to_samples(rig):
    rig.run("device_times", made_up=True, env=DEVICE_TIMING)

    assert rig.profile()["slow"]["timing"] == "sampled"
    assert {call.device_start_ns for call in rig.launches()} == {None}
    assert rig.cells()[layout.FALSE_TIMES] == 10


@pytest.mark.parametrize("device", [NVIDIA_GPU, AMD_GPU])
def test_events_are_let_go_with_their_queue_and_context(rig, device):
    rig.run("release_with_work_in_flight", device=device)

    assert rig.statuses() == [("slow", "unknown")] * 200


def test_a_running_kernel_is_not_taken_for_complete_when_threads_share_a_queue(rig):
    rig.run("overtaken_launch")

    assert dict(rig.statuses())["slow"] == "pending"


def test_a_kernel_that_is_launched_during_a_sample_is_not_passed_over(rig):
    rig.run("launch_during_a_query")

    assert json.loads(cltrace("profile", rig.folder, "--idle", "--json").stdout) == []


@only_under("address")
@pytest.mark.parametrize(
    ("device", "memory", "size", "part"),
    [
        (NVIDIA_GPU, PAGEABLE, 2**18, 0.22),
        (NVIDIA_GPU, PAGEABLE, 2**26, 0.88),
        (NVIDIA_GPU, MAPPED, 2**18, 0.53),
        (NVIDIA_GPU, AMID_OTHER_MAPS, 2**18, 0.53),
        (NVIDIA_GPU, AFTER_OTHER_MAPS, 2**18, 0.53),
        (NVIDIA_GPU, UNMAPPED, 2**18, 0.22),
        (NVIDIA_GPU, RELEASED, 2**18, 0.22),
        (AMD_GPU, PAGEABLE, 2**18, 1),
        (SOME_CPU, PAGEABLE, 2**18, 1),
    ],
)
def test_a_transfers_first_sample_leaves_out_the_hosts_staging(rig, device, memory, size, part):
    rig.run("one_sample_each", device=device, memory=memory, bytes=size)

    sample = {name: row["seconds"] / max(row["samples"], 1) for name, row in rig.profile().items()}
    assert sample["clEnqueueWriteBuffer"] / sample["slow"] == pytest.approx(part, rel=0.3)


@pytest.mark.parametrize("reads_between_launches", [3, 20, 5000])
def test_the_events_of_blocking_transfers_do_not_pile_up(rig, reads_between_launches):
    rig.run("many_blocking_reads", reads_between_launches=reads_between_launches)

    assert int(rig.stdout) == 1, "they went while another thread was blocked"
