"""A run on a real NVIDIA GPU against one on PoCL. Every kernel is short, and stays in bounds."""

import json

import pytest

from cltrace.fetch.pocl import POCL
from tests.debug.running import debug
from tests.diff.pipeline import BODY, KERNELS
from tests.support.drivers import pocl_environment
from tests.support.programs import Lab, cltrace

pytestmark = pytest.mark.gpu

ON_THE_GPU = {"PLATFORM": "NVIDIA"}


def run(place, **env):
    debug(lab := Lab(place), KERNELS, BODY, exit_code=0, VALUES=2**22 + 5, **env)
    return lab.folder


def test_a_run_on_the_gpu_is_compared_with_one_on_pocl(tmp_path):
    # The fetched one, or else the machine's own.
    on_pocl = run(tmp_path / "pocl", **(pocl_environment() if POCL.find() else {}))
    on_gpu = run(tmp_path / "gpu", **ON_THE_GPU)
    wrong = run(tmp_path / "wrong", WRONG=1, **ON_THE_GPU)

    print(cltrace("diff", on_pocl, on_gpu).stdout)
    print(cltrace("diff", on_pocl, wrong, exit_code=3).stdout)
    found = json.loads(cltrace("diff", on_pocl, wrong, "--json", exit_code=3).stdout)
    first = found["first_beyond_tolerance"]
    assert (first["kernel"], first["item"], first["cause"]) == ("absorb", "img_2.cbf", "scalars")


def test_a_nan_on_the_gpu_ends_at_its_line(lab):
    body = """
        raw = np.full(2**22, 300, np.uint16)
        raw[40211] = 7
        absorb(queue, raw.shape, None, filled(raw), cl.Buffer(context, 0, 2**24), np.float32(100))
    """
    said = debug(lab, KERNELS, body, **ON_THE_GPU).stdout
    print(said)
    assert "absorb made 1 NaN value in `img`" in said
    assert "line 3, in absorb" in said
    assert "work-item (40211)" in said
