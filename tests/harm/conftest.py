import pytest

pytest.register_assert_rewrite("tests.harm.host")

from tests.harm.host import Host, build  # noqa: E402


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("harm"))


@pytest.fixture
def host(lab, built):
    return Host(lab, built)
