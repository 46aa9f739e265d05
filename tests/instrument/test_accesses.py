"""Every kind of access is checked, and a healthy one gives what the plain kernel does."""

import pytest

from tests.instrument import accesses
from tests.instrument.running import run
from tests.support.drivers import intel_environment


@pytest.mark.parametrize(
    ("driver", "version"),
    [("pocl", "CL3.0"), pytest.param("intel", "CL2.0", marks=pytest.mark.slow)],
)
def test_each_stray_access_is_found_and_its_healthy_twin_is_quiet(driver, version):
    results = run(accesses.jobs(version), intel_environment() if driver == "intel" else {})

    assert [len(each) for each in results] == [102, 8]
    assert accesses.mismatches(results) == {}


def test_loops_that_all_work_items_take_alike_give_the_plain_results():
    cases = [accesses.CASES[name] for name in ("counted loop", "loop left early", "loop before")]

    (runs,) = run([accesses.job_of(cases, chosen="choice")])

    assert [each["is_same"] for each in runs[::2]] == [True] * 3
