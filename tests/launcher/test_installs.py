"""The `cltrace` command hides PYTHONPATH from its Python, unless the install needs it."""

import shutil
import sysconfig
import venv
from pathlib import Path

import pytest

import cltrace
from tests.debug.running import program
from tests.launcher.running import CLTRACE, launcher, run

PACKAGES = sysconfig.get_path("platlib")
PACKAGE = Path(cltrace.__file__).parent


@pytest.fixture
def bare(lab):
    """A Python that has no packages, with the two files of the command."""
    folder = lab.place / "bare"
    venv.create(folder, symlinks=True)
    shutil.copy(CLTRACE, folder / "bin")
    script = Path(shutil.copy(CLTRACE.with_name("_cltrace"), folder / "bin"))
    script.write_text(f"#!{folder}/bin/python\n{script.read_text()}")
    return folder


def test_an_install_that_is_itself_on_pythonpath_starts(lab, bare):
    shutil.copytree(PACKAGE, bare / "cltrace")  # as `pip install --target` lays it out

    command = [*launcher(lab, cltrace=[bare / "bin/cltrace"]), "echo", "ran"]
    done = run(lab, command, env={"PYTHONPATH": f"/elsewhere:{bare}:{PACKAGES}"})

    assert (done.stdout, done.stderr) == ("ran\n", "")


def test_dependencies_that_are_only_on_pythonpath_serve_debug_and_its_replays(lab, bare):
    (packages,) = bare.glob("lib/python*/site-packages")
    (packages / "cltrace").symlink_to(PACKAGE)
    kernel = "kernel void peek(global float *a) { a[0] = a[8]; }"
    source = program(kernel, "peek(queue, (1,), None, ones(8))")

    command = [*launcher(lab, "debug", [bare / "bin/cltrace"]), bare / "bin/python", "-c", source]
    done = run(lab, command, env={"PYTHONPATH": PACKAGES})

    assert done.returncode == 3, done.stderr
    assert "a[0] = a[8]" in done.stdout


def test_half_an_install_is_named(lab, bare):
    (bare / "bin/_cltrace").unlink()

    done = run(lab, [bare / "bin/cltrace", "--version"])

    assert done.returncode == 127
    assert done.stderr == f"cltrace: cannot run {bare}/bin/_cltrace: No such file or directory\n"
