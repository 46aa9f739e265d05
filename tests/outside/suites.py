"""Which suites are run, and fetching them from PyPI into .tools/."""

import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.tools import TOOLS_FOLDER

OUTSIDE_FOLDER = TOOLS_FOLDER / "outside"
PYTHON = OUTSIDE_FOLDER / "venv" / "bin" / "python"

_HELPERS = ("pocl-binary-distribution==3.0", "pytest>=8,<10", "pytest-timeout")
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


def fetch_suites() -> None:
    """Fetch whatever is missing. The venv has no cltrace, as when cltrace came from pipx."""
    _install([*(suite.requirement for suite in SUITES), *_HELPERS])
    for suite in SUITES:
        if suite.in_sdist and not suite.sdist_tests.is_dir():
            _unpack_sdist(suite)


def _install(requirements: list[str]) -> None:
    venv = PYTHON.parents[1]
    stamp = venv / "installed.txt"
    wanted = "\n".join(requirements)
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {', '.join(requirements)}", flush=True)
    subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
    _pip("install", *requirements)
    stamp.write_text(wanted)


def _unpack_sdist(suite: Suite) -> None:
    print(f"Fetching the sources of {suite.requirement}", flush=True)
    only_sdist = ("--no-deps", "--no-binary", suite.name)
    _pip("download", *only_sdist, "--dest", str(OUTSIDE_FOLDER), suite.requirement)
    with tarfile.open(OUTSIDE_FOLDER / f"{suite.name}-{suite.version}.tar.gz") as sdist:
        sdist.extractall(OUTSIDE_FOLDER, filter="data")


def _pip(*args: str) -> None:
    quiet = ("--quiet", "--disable-pip-version-check")
    subprocess.run([PYTHON, "-m", "pip", *quiet, *args], check=True)
