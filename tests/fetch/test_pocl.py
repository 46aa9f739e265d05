"""The fetched CPU driver, as a user gets it."""

import os
import platform
import subprocess
import sys

import pytest

from cltrace.fetch.pocl import environment
from tests.support.drivers import ZEN_5, pocl_environment, pocl_library
from tests.support.programs import clean_environment, cltrace
from tests.support.tools import require_tool

TRIAL = [sys.executable, "-m", "cltrace.doctor.trial_kernel", "0:0"]
RAN = '{"step": "build a kernel"}\n{"step": "run a kernel"}\n'


def after_the_documented_step(cache):
    """On a machine with no driver, no compiler and no linker."""
    ours = ("OCL_ICD_", "POCL_")
    kept = {name: value for name, value in clean_environment().items() if not name.startswith(ours)}
    script = 'set -e; eval "$("$0" -m cltrace fetch pocl)"; exec "$@"'
    return subprocess.run(
        ["/bin/sh", "-c", script, sys.executable, *TRIAL],
        env=kept | {"PATH": os.devnull, "XDG_CACHE_HOME": str(cache)},
        capture_output=True,
        text=True,
    )


def test_a_cache_that_was_copied_elsewhere_works_with_no_network(tmp_path, monkeypatch):
    fetched = pocl_library().parents[1]
    cache = tmp_path / "Ada's cache"
    copy = cache / "cltrace" / fetched.name
    (copy / "etc/OpenCL/vendors").mkdir(parents=True)
    (copy / "etc/OpenCL/vendors/pocl.icd").write_text("/where/it/was/lib/libpocl.so\n")
    for name in ("bin", "lib", "runtime", "share"):
        (copy / name).symlink_to(fetched / name)
    monkeypatch.setenv("PIP_NO_INDEX", "1")

    done = after_the_documented_step(cache)

    assert (done.stdout, done.stderr) == (RAN, "")


def test_a_system_whose_cxx_library_is_too_old_gets_the_drivers_own(tmp_path, monkeypatch):
    empty = ["-shared", "-x", "c", os.devnull, "-Wl,-soname,libstdc++.so.6"]
    subprocess.run([require_tool("cc"), *empty, "-o", tmp_path / "libstdc++.so.6"], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))

    variables = environment(pocl_library())

    assert variables["LD_LIBRARY_PATH"].endswith(f"/runtime:{tmp_path}")
    assert subprocess.check_output(TRIAL, env=clean_environment() | variables, text=True) == RAN


@pytest.mark.slow
def test_one_step_gives_a_bare_machine_a_driver(tmp_path):
    done = after_the_documented_step(tmp_path)

    assert done.stdout == RAN, done.stderr
    assert done.stderr.startswith(f"cltrace: fetching the CPU driver PoCL into {tmp_path}")


def test_without_a_network_it_names_the_cause_and_prints_no_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    for name in ("XDG_CACHE_HOME", "PIP_FIND_LINKS"):
        monkeypatch.setenv(name, str(tmp_path))

    done = cltrace("fetch", "pocl", exit_code=1)

    assert done.stdout == ""
    assert "cannot fetch the CPU driver PoCL: pip could not get py-rattler" in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="qemu runs this machine's own Python")
def test_it_builds_and_runs_a_kernel_on_a_zen_5():
    command = [require_tool("qemu-x86_64"), "-cpu", ZEN_5, *TRIAL]
    variables = clean_environment() | pocl_environment()
    assert subprocess.check_output(command, env=variables, text=True) == RAN
