import pytest


@pytest.fixture(scope="session", autouse=True)
def _oclgrind(simulator):
    pass
