import pytest

pytest.register_assert_rewrite("tests.support", "tests.recorder.observing")

from tests.support import process_state  # noqa: E402

process_state.restore_signals()
process_state.hide_the_kernel_log()
process_state.leave_tracebacks_alone()
process_state.start_pythons_quickly()

from tests.support.drivers import choose_drivers, oclgrind_environment  # noqa: E402
from tests.support.programs import KERNELS, Lab  # noqa: E402

# It takes a minute or more, so the other workers must not have to wait for it at the end.
_FIRST = "tests/service/test_install.py"


# Whole parts that a bare `make test` leaves to CI, so that it ends within ten minutes.
_SLOW = (
    "tests/dashboards/test_rules.py",
    "tests/demo/",
    "tests/instrument/test_random_kernels.py",
    "tests/deploy/",
    "tests/faults/test_floods.py",
    "tests/faults/test_kills.py",
    "tests/harness/",
    "tests/packaging/",
    "tests/report/",
    "tests/service/",
    "tests/silence/test_lost_evidence.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(_SLOW):
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: not item.nodeid.startswith(_FIRST))


def pytest_configure(config):
    # Workers inherit the choice, and the GPU's tests run on the machine's own driver.
    if not hasattr(config, "workerinput") and config.option.markexpr != "gpu":
        choose_drivers()


@pytest.fixture(scope="session")
def compiled_kernels(tmp_path_factory):
    """PoCL compiles a kernel at its first launch, which would read as a long run, and caches it."""
    program = f"[launch(name).wait() for name in {KERNELS}]"
    Lab(tmp_path_factory.mktemp("warm-up")).run(program, traced=False)


@pytest.fixture(scope="session")
def simulator():
    """For tests that need Oclgrind, which cannot be fetched for aarch64."""
    oclgrind_environment()


@pytest.fixture
def lab(tmp_path, compiled_kernels):
    return Lab(tmp_path)
