"""Mistakes between the work-items of a group, which Oclgrind finds."""

from dataclasses import replace

import numpy as np
import pytest

from cltrace.capsule.file import Capsule, write_capsule
from cltrace.replay.examine import examine
from tests.debug.running import debug
from tests.hazards.found import hazards
from tests.support.capsules import Part, make_capsule

pytestmark = pytest.mark.usefixtures("simulator")

TOGETHER = """\
kernel void gather(global const int *in, global int *out, int count, int limit) {
    local int tile[64];
    int me = get_local_id(0), sum = 0;
    for (int at = me; at < limit; at += 64) {
        tile[me] = at < count ? in[at] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sum += tile[63 - me];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[me] = sum;
}
kernel void smooth(global const int *in, global int *out, int reach) {
    int i = get_global_id(0), left = in[max(i - reach, 0)];
    out[i] = left + in[i];
}
kernel void total(global const int *in, global int *sums, int lockstep) {
    local volatile int part[128];
    int me = get_local_id(0);
    part[me] = in[me];
    for (int step = 64; step; step /= 2) {
        if (step >= lockstep) barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step) part[me] += part[me + step];
    }
    if (me == 0) *sums = part[0];
}
"""


def replayed(tmp_path, kernel, size, **arguments):
    """As `cltrace debug` has each first launch replayed."""
    fields = {"kernel": kernel}
    path = make_capsule(
        tmp_path / "k.capsule", TOGETHER, (size,), local_size=(size,), launch=fields, **arguments
    )
    return examine(path, all_groups=False, seconds=60).findings


def test_uneven_barriers_aliases_and_lockstep_have_quiet_twins(tmp_path):
    data, integer = np.ones(128, np.int32), np.int32
    one = {"in_": data, "out": data.copy()}
    same = {"in_": Part(data, 0, 512), "out": Part(data, 0, 512)}

    assert replayed(tmp_path, "gather", 64, **one, count=integer(100), limit=integer(128)) == []
    assert replayed(tmp_path, "smooth", 64, **one, reach=integer(1)) == []
    assert replayed(tmp_path, "smooth", 64, **same, reach=integer(0)) == []
    assert replayed(tmp_path, "total", 128, **one, lockstep=integer(0)) == []


def test_uneven_barriers_aliases_and_lockstep_are_hazards_with_their_lines(lab):
    body = """
        data = ones(128, np.int32)
        gather(queue, (64,), (64,), data, ones(64, np.int32), np.int32(100), np.int32(100))
        smooth(queue, (64,), (64,), data, data, np.int32(1))
        total(queue, (128,), (128,), data, ones(1, np.int32), np.int32(32))
    """
    debug(lab, TOGETHER, body)

    found = {each["kernels"][0]: each for each in hazards(lab)}
    told = {name: (x["cause"], x["confidence"], x["source"]["line"]) for name, x in found.items()}
    assert told == {
        "gather": ("barrier_divergence", "likely", 6),
        "smooth": ("data_race", "likely", 13),
        "total": ("data_race", "likely", 22),
    }
    assert "only 36 of 64 work-items" in found["gather"]["summary"]
    assert "given as both `in` and `out`" in found["smooth"]["summary"]
    assert found["smooth"]["evidence"][1] == "line 14, in smooth:  out[i] = left + in[i];"
    assert "second buffer" in found["smooth"]["advice"][0]
    path = lab.folder / "total-1.capsule"
    with Capsule(path) as capsule:
        on_a_gpu = replace(capsule.launch, device=replace(capsule.launch.device, is_gpu=True))
        write_capsule(capsule, on_a_gpu, path)
    assert [x["confidence"] for x in hazards(lab) if x["kernels"] == ["total"]] == ["possible"]
