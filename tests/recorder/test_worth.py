"""A recording's header says how grave its failures were, and a real fault outlasts lesser ones."""

import pytest

from cltrace.recording import layout
from tests.recorder.observing import header
from tests.support.cases import gpu
from tests.support.programs import until_paused
from tests.support.waiting import wait_for

REFUSED = "fails(kernels['blur'], queue, (10,), (3,), data)\n"
TOO_LARGE = "fails(cl.enqueue_copy, queue, allocate(64 * MIB), host)\n"
FAULT = "launch('warp'); fails(cl.enqueue_copy, queue, host, data)\n"
SLOW = {"slow_kernel": "warp"}
KILL = "os.kill(os.getpid(), signal.SIGKILL)"
DELETE = "import shutil; shutil.rmtree(os.environ['CLTRACE_DIR'])\n"


@pytest.mark.parametrize(
    ("program", "options", "gravest"),
    [
        (REFUSED + TOO_LARGE, {"global_memory": 2**20}, "refusal"),
        (FAULT + REFUSED, {"stray_kernel": "warp"}, "device"),
        (FAULT, {"stray_kernel": "warp", "vendor": "intel"}, "device"),
        (FAULT, SLOW | {"watchdog_ms": 20, "watchdog_code": -4}, "device"),
    ],
    ids=["refusals", "fault", "Intel's hang", "watchdog with a memory code"],
)
def test_the_gravest_failure_is_in_the_header(lab, program, options, gravest):
    lab.run(program, env=gpu(lab, **options))

    assert layout.GRAVITIES[header(lab)[layout.GRAVEST]] == gravest


def test_a_stall_is_in_the_header(lab):
    env = gpu(lab, **SLOW) | {"CLTRACE_STALL_SECONDS": 0.3}
    with lab.running("launch('warp'); pause()", env=env) as process:
        until_paused(process)
        stall = layout.GRAVITIES.index("stall")
        wait_for(lambda: header(lab)[layout.GRAVEST] == stall, "the stall to be noted")
