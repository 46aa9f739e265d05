import pytest

from tests.support import cases
from tests.support.programs import Lab


@pytest.fixture(scope="session")
def faulted(tmp_path_factory):
    """Two runs that ended in a kernel fault, with their kernel log. Do not change it."""
    lab = Lab(tmp_path_factory.mktemp("faulted"))
    cases.random_fault(lab, runs=2)
    return lab
