"""Which suites are run, and fetching them from PyPI into .tools/."""

import tarfile
from dataclasses import dataclass
from pathlib import Path

from tests.outside.venv import OUTSIDE_FOLDER, pip

_SILX_MODULES = ("addition", "array_utils", "kahan", "doubleword", "stats")


@dataclass(frozen=True)
class Suite:
    name: str  # on PyPI, and as cltrace's `app`
    version: str
    pytest_args: tuple[str, ...]
    in_sdist: bool  # rather than in the installed package
    provokes_failures: bool = False

    @property
    def requirement(self) -> str:
        return f"{self.name}=={self.version}"

    @property
    def sdist_tests(self) -> Path:
        return OUTSIDE_FOLDER / f"{self.name}-{self.version}" / "test"


SUITES = (
    Suite(
        "pyopencl",
        "2026.1.5",
        ("test_wrapper.py", "test_enqueue_copy.py"),
        in_sdist=True,
        provokes_failures=True,
    ),
    Suite(
        "silx",
        "3.1.3",
        ("--pyargs", *(f"silx.opencl.test.test_{module}" for module in _SILX_MODULES)),
        in_sdist=False,
    ),
    Suite("loopy", "2025.2", ("test_einsum.py",), in_sdist=True),
)
SUITE_REQUIREMENTS = (*(suite.requirement for suite in SUITES), "pytest>=8,<10", "pytest-timeout")


def fetch_tests(suite: Suite) -> None:
    if not suite.in_sdist or suite.sdist_tests.is_dir():
        return
    print(f"Fetching the sources of {suite.requirement}", flush=True)
    only_sdist = ("--no-deps", "--no-binary", suite.name)
    pip("download", *only_sdist, "--dest", OUTSIDE_FOLDER, suite.requirement)
    with tarfile.open(OUTSIDE_FOLDER / f"{suite.name}-{suite.version}.tar.gz") as sdist:
        sdist.extractall(OUTSIDE_FOLDER, filter="data")
