"""Where the simulator is found, and that no program sees it."""

import subprocess
import sys
from importlib.metadata import requires

import pytest

from cltrace.fetch.oclgrind import provide_library
from tests.support.drivers import oclgrind_environment
from tests.support.programs import clean_environment


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """A machine with an empty cache, whose pyopencl is in `tmp_path`."""
    for name in ("PATH", "XDG_CACHE_HOME", "PIP_FIND_LINKS"):
        monkeypatch.setenv(name, str(tmp_path / "bin"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    (tmp_path / "pyopencl").mkdir()
    (tmp_path / "pyopencl/__init__.py").touch()
    monkeypatch.delitem(sys.modules, "pyopencl", raising=False)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize(
    "place", ["lib/oclgrind/liboclgrind-rt-icd.so", "pyopencl/.libs/liboclgrind-rt-icd-9fd4.so"]
)
def test_the_systems_or_an_installed_wheels_needs_no_network(offline, tmp_path, place):
    for file in (tmp_path / "bin/oclgrind", tmp_path / place):
        file.parent.mkdir(parents=True)
        file.touch(0o755)

    assert provide_library(pytest.fail) == tmp_path / place


def test_no_requirement_or_extra_brings_a_driver():
    wanted = " ".join(requires("cltrace")).lower()
    assert not [each for each in ("pyopencl[", "binary-distribution", "binary_") if each in wanted]


def test_a_program_sees_the_fetched_simulator_only_when_told_to():
    def platforms(variables):
        program = "import pyopencl as cl; print(*(each.name for each in cl.get_platforms()))"
        kept = {name: value for name, value in clean_environment().items() if "OCL_" not in name}
        command = [sys.executable, "-c", program]
        return subprocess.run(command, env=kept | variables, capture_output=True, text=True).stdout

    assert platforms(oclgrind_environment()) == "Oclgrind\n"
    if "/cltrace/oclgrind-" not in oclgrind_environment()["OCL_ICD_VENDORS"]:
        pytest.skip("this machine has an Oclgrind of its own")
    assert "Oclgrind" not in platforms({})
