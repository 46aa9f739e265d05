"""An error that an installed library catches is recovered. One that reaches the user is not."""

import subprocess
import sys

import pytest

from tests.support.programs import cltrace

LIBRARY = """
import pyopencl as cl

def build(context, options):
    return cl.Program(context, "kernel void k() { ATOMIC; }").build(options)

def build_or_explain(context, options):
    try:
        return build(context, options)
    except cl.Error as error:
        raise MemoryError("no room, perhaps") from error

def fall_back(context, way=build):
    try:
        return way(context, "")
    except Exception:
        return way(context, "-DATOMIC=")

def has_kernel(program, name):
    try:
        cl.Kernel(program, name)
    except cl.Error:
        return False
    return True

def keep(program):
    try:
        cl.Kernel(program, "missing")
    except cl.Error as error:
        return error

def call_back(function):
    try:
        function()
    except cl.Error:
        pass
"""
USER_FALLS_BACK = """
for options in ("", "-DATOMIC="):
    try:
        library.{}(context, options)
    except Exception:
        pass
"""


def run(lab, program, exit_code=0, **env):
    (installed := lab.place / "site-packages").mkdir()
    (installed / "library.py").write_text(LIBRARY)
    start = f"sys.path.append({str(installed)!r}); import library\n"
    return lab.run(start + program, env=env, exit_code=exit_code)


@pytest.mark.parametrize(
    "program",
    [
        "for _ in range(2): library.fall_back(context)",
        "library.fall_back(context, library.build_or_explain)",
        "library.has_kernel(program, 'missing')",
    ],
    ids=["a fallback", "through an exception of its own", "a question"],
)
def test_a_library_s_own_probe_passes_the_gate(lab, program):
    run(lab, program)

    (incident,) = lab.explain("--fail")

    assert incident["recovered"]
    assert "Fix the source" not in cltrace("explain", lab.folder).stdout


def test_it_stays_recovered_once_the_ring_has_wrapped(lab):
    work = "for _ in range(3000): launch('blur')\nqueue.finish()"
    run(lab, f"library.fall_back(context); gc.collect()\n{work}", CLTRACE_RING_MB=0.1)

    assert [each["recovered"] for each in lab.explain("--fail")] == [True]


@pytest.mark.parametrize(
    ("program", "exit_code"),
    [
        ("library.build(context, '')", 1),
        (USER_FALLS_BACK.format("build"), 0),
        (USER_FALLS_BACK.format("build_or_explain"), 0),
        ("library.call_back(lambda: library.build(context, ''))", 0),
    ],
    ids=["uncaught", "caught by the user", "as another exception", "in a callback"],
)
def test_an_error_that_reaches_the_user_s_code_trips_the_gate(lab, program, exit_code):
    run(lab, program, exit_code)

    cltrace("explain", lab.folder, "--fail", exit_code=3)


def test_an_installed_application_is_the_user_s_code(lab):
    (installed := lab.place / "site-packages").mkdir()
    main = "fall_back(cl.Context(cl.get_platforms()[0].get_devices()[:1]))"
    (installed / "service.py").write_text(LIBRARY + main)
    started = lab.command("", env={"PYTHONPATH": installed})

    subprocess.run(**started | {"args": [sys.executable, "-m", "service"]}, check=True)

    cltrace("explain", lab.folder, "--fail", exit_code=3)


def test_errors_have_a_finalizer_only_while_one_from_a_library_lives(lab):
    program = """
try:
    allocate(0)
except cl.Error as error:
    print(hasattr(error, "__del__"))
error = library.keep(program)
print(hasattr(error, "__del__"))
del error
print(hasattr(cl.Error, "__del__"))
error = library.keep(program)
cltrace.uninstall()
print(hasattr(error, "__del__"))
"""

    assert run(lab, program).stdout.split() == ["False", "True", "False", "False"]


def test_what_the_program_raises_within_the_finalizer_is_reported(lab):
    # A trace function stands in for a signal handler, since it runs at a known moment.
    program = """
def interrupt(frame, *_):
    if frame.f_code.co_name == "_stayed_in_library":
        raise TimeoutError("the deadline has passed")
error = library.keep(program)
sys.settrace(interrupt)
del error
"""

    assert "TimeoutError: the deadline has passed" in run(lab, program).stderr


def test_an_exception_that_lives_until_the_very_end_prints_nothing(lab):
    assert run(lab, "sys.kept = os.kept = cl.kept = library.keep(program)").stderr == ""
