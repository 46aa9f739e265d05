"""`expected_errors()` covers refusals and hazards, and no failure of the device."""

import pytest

from tests.support.cases import GIB, gpu, suspects

EXPECTING = """
with cltrace.expected_errors():
    {}
os._exit(0)
"""
READ = "launch('warp'); fails(cl.enqueue_copy, queue, host, data)"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stray_kernel": "warp"}, "kernel_fault"),
        ({"stray_kernel": "warp", "vendor": "intel"}, "kernel_fault"),
        ({"slow_kernel": "warp", "watchdog_ms": 1100, "watchdog_code": -5}, "watchdog_timeout"),
    ],
    ids=["fault", "Intel's hang", "timeout"],
)
def test_a_failure_on_the_device_is_an_incident_all_the_same(lab, options, cause):
    lab.run(EXPECTING.format(READ), env=gpu(lab, **options))

    (incident,) = lab.explain(with_log=True)

    assert (incident["cause"], suspects(incident)) == (cause, ["warp"])


def test_refusals_and_a_cancelled_command_stay_quiet(lab):
    deliberate = (
        "fails(kernels['blur'], queue, (3,), (2,), data)",
        "fails(cl.enqueue_copy, queue, allocate(2 * 2**30), host)",
        "gate = cl.UserEvent(context); held = launch('warp', wait_for=[gate])",
        "gate.set_status(-1); fails(held.wait)",
    )
    env = gpu(lab, global_memory=GIB, memory_code=-5)
    lab.run(EXPECTING.format("\n    ".join(deliberate)), env=env)

    assert lab.explain() == []
