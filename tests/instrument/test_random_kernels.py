"""The checked kernel agrees with Oclgrind on what is stray, and with the plain one on results."""

import numpy as np
import pytest

from cltrace.capsule.saved import is_bad_access
from cltrace.replay.examine import examine
from tests.instrument.random_kernels import job_of
from tests.instrument.running import GROUP, LOCAL_WORDS, WORK_ITEMS, inputs, run
from tests.support.capsules import Local, make_capsule
from tests.support.scale import scaled

SEEDS = range(scaled(4, 200))


def on_oclgrind(path, source, by):
    scalars = {"choice": np.int32(0), "by": np.int32(by)}
    arguments = inputs() | {"shared": Local(4 * LOCAL_WORDS)} | scalars
    make_capsule(path, source, (WORK_ITEMS,), local_size=(GROUP,), **arguments)
    found = examine(path, all_groups=False, seconds=120)  # the two groups are all that there are
    assert (found.obstacle, found.groups_run) == (None, 2)
    return [(x.line, x.access, x.work_item) for x in found.findings if is_bad_access(x)]


@pytest.mark.timeout(3600)
def test_random_kernels_with_and_without_a_planted_stray_access(tmp_path, simulator):
    jobs = [job_of(seed) for seed in SEEDS]

    for job, (healthy, planted) in zip(jobs, run(jobs), strict=True):
        source, (_, (_, by)) = job["source"], job["runs"]
        found = [(x["line"], x["access"], x["work_item"]) for x in planted["findings"]]

        assert (healthy["findings"], healthy["is_same"]) == ([], True), source
        assert on_oclgrind(tmp_path / "k.capsule", source, 0) == [], source
        assert len(found) == 1, source
        assert on_oclgrind(tmp_path / "k.capsule", source, by) == found, source
