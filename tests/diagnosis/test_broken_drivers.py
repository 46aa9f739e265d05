"""A driver that cannot build, or cannot be loaded, is not the program's fault."""

import platform
import subprocess

import pytest

from cltrace.diagnosis.compiler import compiler_fault
from cltrace.doctor.loader import load_errors, read_load_errors
from tests.support.cases import said, suspects
from tests.support.drivers import ZEN_5, old_pocl_environment, unloadable_driver, without_linker
from tests.support.tools import require_tool

BARE = """
    import numpy as np, pyopencl as cl
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue, data = cl.CommandQueue(context), cl.Buffer(context, 0, 4)
    kernel = cl.Program(context, "kernel void blur(global int *a) { *a = 1; }").build().blur
    event = kernel(queue, (1,), None, data)
"""


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("error: unknown target CPU 'generic'", "processor"),
        ("fatal error: cannot open file '/usr/lib/clc/gfx1031-amdgcn-mesa-mesa3d.bc'", "library"),
        ("<built-in>:1:10: fatal error: 'clc/clc.h' file not found", "headers"),
        ("error: linker command failed with exit code 1 (use -v to see invocation)", "`ld`"),
    ],
)
def test_a_compilers_own_fault_is_known_by_its_message(message, fault):
    assert fault in compiler_fault(message)


@pytest.mark.parametrize("line", ["#error unknown target CPU", '#include "opencl-d.h"'])
def test_a_like_error_in_the_source_is_the_sources(lab, line):
    lab.run(f"fails(cl.Program(context, {line!r}).build)")

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("build_failure", "confirmed")
    assert incident["advice"][0].startswith("Fix the source")


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="qemu runs this machine's own Python")
def test_a_compiler_that_does_not_know_the_processor_is_blamed(lab):
    command = lab.command(BARE, prelude=False, env=old_pocl_environment())
    command["args"][:0] = [require_tool("qemu-x86_64"), "-cpu", ZEN_5]
    assert subprocess.run(**command, capture_output=True).returncode == 1

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("build_failure", "likely")
    assert "compiler does not know this machine's processor" in incident["summary"]
    assert "unknown target CPU 'generic'" in said(incident)
    assert "cltrace fetch pocl" in incident["advice"][0]
    assert "Fix the source" not in said(incident, "advice")


@pytest.mark.parametrize(
    "then",
    [
        "event.wait()",
        "queue.finish(); kernel(queue, (2,), None, data).wait()",
        "cl.enqueue_copy(queue, np.zeros(1, np.int32), data, wait_for=[event])",
    ],
)
def test_a_missing_linker_is_blamed_and_no_kernel(lab, then):
    lab.run(f"{BARE}    {then}", prelude=False, env=without_linker(lab.place), exit_code=None)

    incidents = lab.explain()

    assert {(each["cause"], each["confidence"]) for each in incidents} == {
        ("build_failure", "likely")
    }
    assert "needs the linker `ld`" in incidents[0]["summary"]
    assert suspects(incidents[0]) == []


def test_a_driver_that_cannot_be_loaded_is_told_with_the_loaders_error(lab, monkeypatch):
    variables = unloadable_driver(lab.place)
    lab.run(BARE, prelude=False, env=variables, exit_code=1)
    (where_all_loads,) = lab.explain()
    monkeypatch.setenv("OCL_ICD_VENDORS", variables["OCL_ICD_VENDORS"])

    (incident,) = lab.explain()

    assert incident["cause"] == "no_device"
    assert "libdriver.so cannot be loaded (libgone.so: cannot open shared object" in said(incident)
    assert "LD_LIBRARY_PATH" in incident["advice"][0]
    assert "cannot be loaded" not in said(where_all_loads)
    assert "cltrace doctor" in where_all_loads["advice"][0]


def test_a_windows_line_end_in_an_icd_file_is_shown(tmp_path, monkeypatch):
    (tmp_path / "driver.icd").write_bytes(b"libm.so.6\r\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))

    (error,) = load_errors()

    assert error.startswith(r"the driver libm.so.6\r cannot be loaded (libm.so.6\r: cannot open")


def test_the_trace_of_khronoss_loader_is_read_too():
    trace = """\
KHR ICD trace at icd.c:69: attempting to add vendor libgood.so...
KHR ICD trace at icd.c:69: attempting to add vendor libintelocl.so...
KHR ICD trace at icd_linux.c:255: Failed to load driver because libtbb.so.12: no such file.
KHR ICD trace at icd.c:75: failed to load library libintelocl.so
"""
    assert read_load_errors(trace) == [
        "the driver libintelocl.so cannot be loaded (libtbb.so.12: no such file)"
    ]
