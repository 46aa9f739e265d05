"""Silence means something only if a bug would break it. Each is planted in a copy of one file."""

import pytest

from tests.harness.rig import only_under


@only_under("address")
@pytest.mark.parametrize(
    ("file", "right", "wrong", "complaint"),
    [
        (
            "opencl/contexts.c",
            "if (queue) queue->pins++;",
            "",
            "AddressSanitizer: heap-use-after-free",
        ),
        ("opencl/contexts.c", "free(queue);", "", "LeakSanitizer: detected memory leaks"),
        ("base/hash.c", "key >> 32", "key >> (64 + key % 2)", "runtime error: shift exponent"),
        (
            "hooks/hooks.c",
            "pass_event(call, SLOT_clRetainEvent, *call->event)",
            "{}",
            "released handle",
        ),
        ("opencl/spent.c", "SLOT_clReleaseEvent", "SLOT_clRetainEvent", "were never released"),
    ],
    ids=["no pin", "no free", "wide shift", "event not retained", "event not released"],
)
def test_a_planted_bug_is_found(rig, file, right, wrong, complaint):
    rig.recorder = rig.build.recorder_with_bug(file, right, wrong, rig.place)

    impatient = "never released" in complaint
    rig.run("workload", seed=1, threads=1, steps=500, impatient=impatient, exit_code=None)

    assert complaint in rig.stderr


@only_under("thread")
def test_counting_without_the_lock_is_found(rig):
    right = "int32_t code = forward(call, hook);"
    wrong = "header->unnamed++;" + right
    rig.recorder = rig.build.recorder_with_bug("hooks/hooks.c", right, wrong, rig.place)

    rig.run("many_open_calls", count=4, exit_code=None)

    assert "ThreadSanitizer: data race" in rig.stderr
