"""Builds the C programs here, and runs each traced beside untraced."""

import importlib.util
import json
import subprocess
from pathlib import Path

import pytest

from tests.support import drivers
from tests.support.programs import cltrace
from tests.support.tools import require_tool

HERE = Path(__file__).parent
PYOPENCL = Path(importlib.util.find_spec("pyopencl").origin).parent
HUNG_SECONDS = 60
# Oclgrind sets no signal handlers and starts no threads. The others' LLVM takes most signals.
DRIVERS = {
    "pocl": drivers.pocl_environment,
    "oclgrind": drivers.oclgrind_environment,
    "intel": drivers.intel_environment,
}
INTEL = pytest.param("intel", marks=pytest.mark.slow)


def loader():
    """pyopencl's, since a system need not have one."""
    return next(PYOPENCL.parent.glob("pyopencl*/**/libOpenCL*"))


def build(folder):
    def cc(output, *arguments):
        command = [require_tool("cc"), "-D_GNU_SOURCE", "-pthread", *arguments, "-ldl"]
        subprocess.run([*command, "-o", folder / output], check=True)

    linking = (loader(), f"-Wl,-rpath,{loader().parent}")
    cc("program", "-rdynamic", *HERE.glob("program/*.c"), *linking)
    cc("program.so", "-shared", "-fPIC", *HERE.glob("program/*.c"), *linking)
    cc("plugin.so", "-shared", "-fPIC", HERE / "plugin.c", *linking)
    cc("slow_release.so", "-shared", "-fPIC", HERE / "slow_release.c")
    cc("unloading", HERE / "unloading.c")
    return folder


def hazards(lab):
    """The doubtful ones too."""
    found = json.loads(cltrace("hazards", lab.folder, "--json", "--all").stdout)
    return [(each["cause"], each["confidence"]) for each in found]


class Host:
    def __init__(self, lab, built):
        self.lab = lab
        self.built = built
        (lab.place / "plugin.so").symlink_to(built / "plugin.so")

    def environment(self, traced, driver="pocl", **env):
        env = DRIVERS[driver]() | {"PYOPENCL_HOME": PYOPENCL} | env  # that of 2022 needs it
        return self.lab.command("", traced=traced, env=env)["env"]

    def run(self, *scenario, traced=True, **options):
        done = subprocess.run(
            [self.built / "program", *scenario],
            env=self.environment(traced, **options),
            cwd=self.lab.place,
            capture_output=True,
            text=True,
            timeout=HUNG_SECONDS,
        )
        return done.returncode, done.stdout, done.stderr

    def compare(self, *scenario, **options):
        """Holds the two runs to the same outcome, and gives its status and output."""
        plain, traced = (self.run(*scenario, traced=each, **options) for each in (False, True))
        assert traced == plain
        return traced[:2]
