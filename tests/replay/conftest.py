import pytest

from tests.support.drivers import oclgrind_environment


@pytest.fixture(scope="session", autouse=True)
def _oclgrind():
    oclgrind_environment()
