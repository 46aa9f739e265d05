"""A stall or a timeout outlives the ring, and any number of lesser failures."""

import pytest

from cltrace.recording import layout
from tests.recorder.observing import header
from tests.silence.test_lost_evidence import ALL_CLEAR, SMALL_RING, WRAP, last_line
from tests.support.cases import gpu

SHORT_LIMIT = {"CLTRACE_STALL_SECONDS": 0.3}
STALL = "launch('warp').wait()\n"
HELD = """
gate = cl.UserEvent(context)
threading.Timer(1, gate.set_status, [0]).start()
launch("warp", wait_for=[gate]).wait()
"""
# Each from a line of its own, so that each is a first failure.
REFUSALS = "fails(kernels['blur'], queue, (3,), (2,), data)\n" * 60


def slow(lab, **options):
    return gpu(lab, slow_kernel="warp", **(options or {"slow_ms": 1000})) | SMALL_RING


@pytest.mark.parametrize(
    ("program", "cause"), [(STALL, "long_running"), (HELD, "unset_user_event")], ids=["run", "held"]
)
def test_a_stall_is_told_after_a_wrap_as_it_is_without(lab, program, cause):
    whole = type(lab)(lab.place / "whole")
    for each, then in ((lab, WRAP), (whole, "")):
        each.run(program + then, env=slow(each, slow_ms=1000 * (program == STALL)) | SHORT_LIMIT)

    (stall,), (unwrapped,) = lab.explain(), whole.explain()

    assert stall["cause"] == cause
    assert words(stall) == words(unwrapped)
    assert last_line("explain", lab.folder) == "1 incident."


def words(incident):
    return [word for word in incident["summary"].split() if word.isalpha() and len(word) > 2]


def test_a_stall_outlives_refusals_before_and_after_it(lab):
    lab.run(REFUSALS + WRAP + STALL + WRAP + REFUSALS + WRAP, env=slow(lab) | SHORT_LIMIT)

    assert [each["cause"] for each in lab.explain()].count("long_running") == 1


def test_a_timeout_outlives_refusals_before_and_after_it(lab):
    timeout = "launch('warp'); fails(cl.enqueue_copy, queue, host, data); set_up()\n"
    env = slow(lab, watchdog_ms=1200, watchdog_code=-5)
    lab.run(REFUSALS + WRAP + timeout + WRAP + REFUSALS + WRAP, env=env)

    causes = [each["cause"] for each in lab.explain()]

    assert (set(causes), causes.count("watchdog_timeout")) == (
        {"launch_limits", "watchdog_timeout"},
        1,
    )


@pytest.mark.parametrize(
    ("of_job", "of_process", "gravest"), [(0.3, 60, "stall"), (60, 0.3, "none")]
)
def test_a_job_s_own_limit_decides(lab, of_job, of_process, gravest):
    program = f"with cltrace.job('render', stall_seconds={of_job}): {STALL}"
    lab.run(program + WRAP, env=slow(lab) | {"CLTRACE_STALL_SECONDS": of_process})

    assert layout.GRAVITIES[header(lab)[layout.GRAVEST]] == gravest
    assert last_line("explain", lab.folder) == (ALL_CLEAR if gravest == "none" else "1 incident.")
