"""`cltrace debug` on a real NVIDIA GPU, where checked kernels stop each stray access."""

import subprocess

import pytest

from tests.debug.running import SCALE, debug, program, serve
from tests.debug.test_guards import OBSERVE
from tests.instrument import accesses
from tests.instrument.random_kernels import job_of
from tests.instrument.running import run

pytestmark = pytest.mark.gpu

ON_THE_GPU = {"PLATFORM": "NVIDIA"}
FAR = """\
kernel void fine(global int *a) { a[get_global_id(0)] += 1; }
kernel void far(global const int *index, global int *a) {
    a[(long)index[get_global_id(0)] << 24] = 1;
}"""


def xids():
    return subprocess.check_output(["dmesg"], text=True).count("NVRM: Xid")


def line_of(lab, done):
    print(done.stdout, done.stderr)
    (incident,) = lab.explain()
    assert (incident["cause"], incident["confidence"]) == ("buffer_overrun", "confirmed")
    return incident["kind"], *(incident["source"][key] for key in ("kernel", "argument", "line"))


def test_a_far_stray_write_ends_at_its_line_with_no_xid(lab):
    before = xids()
    body = """
        index = np.zeros(4096, np.int32)
        index[2000] = 2**18
        data = ones(4096, np.int32)
        fine(queue, (4096,), None, data)
        far(queue, (4096,), (64,), filled(index), data)
        fine(queue, (4096,), None, data)
        read(data)
    """
    assert line_of(lab, debug(lab, FAR, body, **ON_THE_GPU)) == ("violation", "far", "a", 3)
    assert xids() == before


def test_each_kind_of_access_is_checked():
    assert accesses.mismatches(run(accesses.jobs(None), ON_THE_GPU)) == {}


def test_random_kernels_give_the_plain_results_and_their_one_stray_access():
    for healthy, planted in run([job_of(seed) for seed in range(30)], ON_THE_GPU):
        assert (healthy["findings"], healthy["is_same"]) == ([], True)
        assert len(planted["findings"]) == 1


def test_a_small_overrun_ends_at_its_line(lab):
    body = "scale(queue, (1024,), (64,), ones(1000), np.float32(2))"
    done = debug(lab, f"\n{SCALE}", body, **ON_THE_GPU)
    assert line_of(lab, done) == ("violation", "scale", "data", 2)
    assert "96 bytes past the end" in done.stdout


def test_a_program_sees_the_same_with_guard_zones(lab):
    plain = lab.run(program(SCALE, OBSERVE), prelude=False, traced=False, env=ON_THE_GPU)
    checked = serve(lab, SCALE, OBSERVE, **ON_THE_GPU)
    pairs = zip(plain.stdout.splitlines(), checked.stdout.splitlines(), strict=True)
    assert [pair for pair in pairs if pair[0] != pair[1]] == []
