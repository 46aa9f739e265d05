"""The recorder's own trouble is one line on stderr, and the program goes on."""

import pytest

from tests.recorder.observing import kernels_launched
from tests.support.programs import PRELUDE

TROUBLES = {
    "No such file or directory": ("", {"CLTRACE_DIR": "/proc/no/such/folder"}),
    "No space left": ("", {"CLTRACE_RING_MB": 10**9}),
    "File too large": (
        "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (2**21, r.RLIM_INFINITY))",
        {},
    ),
    "not a positive number": ("", {"CLTRACE_RING_MB": "lots"}),
    "needs Linux": ("import sys, pyopencl; sys.platform = 'darwin'", {}),
    "cannot load the recorder": (
        "from cltrace.attach import environment; environment.RECORDER += '.missing'",
        {},
    ),
    "cannot patch this pyopencl": ("import pyopencl; del pyopencl._cl.MemoryObjectHolder", {}),
}


@pytest.mark.parametrize("line", TROUBLES)
def test_its_own_trouble_is_one_line_and_the_program_goes_on(lab, line):
    before, env = TROUBLES[line]
    program = f"{before}\nimport cltrace; cltrace.install(); import sys; sys.platform = 'linux'\n"
    program += PRELUDE + "[launch('blur') for _ in range(5)]; cl.enqueue_copy(queue, host, data)\n"

    done = lab.run(program + "print(host[0])", prelude=False, traced=False, env=env)

    assert done.stdout == "5\n"
    assert done.stderr.startswith("cltrace: ")
    assert done.stderr.count("\n") == 1
    assert line in done.stderr


@pytest.mark.parametrize(
    "broken", ["errors._is_probing", "recorder._native.pool_allocated", "scopes._PACKED"]
)
def test_a_bug_in_its_python_never_reaches_the_application(lab, broken):
    done = lab.run(
        f"""
        from pyopencl.tools import ImmediateAllocator, MemoryPool
        from cltrace.attach import errors, recorder, scopes
        pool = MemoryPool(ImmediateAllocator(queue))
        {broken} = None
        for _ in range(3):
            with cltrace.job("work"):
                launch("blur", 1, block := pool(64)); launch("blur"); queue.finish()
                assert fails(kernels["blur"], queue, (10,), (3,), data) == -54
        cl.enqueue_copy(queue, host, data)
        print(host[0])
        """
    )

    assert done.stdout == "3\n"
    assert done.stderr.startswith("cltrace: ")
    assert done.stderr.count("\n") == 1
    assert kernels_launched(lab) == ["blur"] * 9


def test_a_bad_job_size_does_not_stop_the_work(lab):
    done = lab.run("with cltrace.job('odd', size='big'): launch('blur')")

    assert "size is not a number" in done.stderr
    assert [(c["job"], c["job_size"]) for c in lab.calls("--kernel", "blur")] == [("odd", None)]
