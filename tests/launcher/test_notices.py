"""A notice from cltrace's Python goes to stderr, and to no file that took its descriptor."""

import sys

import pytest

from tests.launcher.running import launcher, run

NOTICE = "import cltrace\nwith cltrace.job('odd', size='big'): pass\n"
INSTALL = "import cltrace; cltrace.install()\n"
TAKE = "data = os.open('data', os.O_WRONLY | os.O_CREAT); assert data == 2\n"
AS_C_WOULD = "os.set_inheritable(2, True)\n"
WAYS_IN = ["run", "install", "none"]


def run_python(lab, way_in, source, redirection=""):
    prefix = launcher(lab) if way_in == "run" else []
    source = "import os, signal, sys\n" + (INSTALL if way_in == "install" else "") + source
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh"]
    done = run(lab, [*shell, *prefix, sys.executable, "-c", source])
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    ("way_in", "redirection"), [("run", "2>log"), ("install", "2>>log"), ("install", ">log 2>&1")]
)
def test_it_reaches_the_file_that_stderr_was_sent_to(lab, way_in, redirection):
    run_python(lab, way_in, NOTICE, redirection)

    assert "size is not a number" in (lab.place / "log").read_text()


@pytest.mark.parametrize("way_in", WAYS_IN)
def test_it_reaches_a_pipe_that_the_program_made_its_stderr(lab, way_in):
    done = run_python(lab, way_in, "os.dup2(1, 2)\n" + NOTICE, "2>log")

    assert "size is not a number" in done.stdout


@pytest.mark.parametrize("way_in", WAYS_IN)
def test_it_stays_out_of_a_file_that_took_a_stderr_closed_from_the_start(lab, way_in):
    run_python(lab, way_in, TAKE + AS_C_WOULD + NOTICE, "2>&-")

    assert (lab.place / "data").read_text() == ""


@pytest.mark.parametrize("way_in", WAYS_IN)
def test_it_stays_out_of_a_file_that_took_the_stderr_that_the_program_closed(lab, way_in):
    run_python(lab, way_in, "os.close(2)\n" + TAKE + AS_C_WOULD + NOTICE)

    assert (lab.place / "data").read_text() == ""


def test_it_stays_out_of_a_file_that_was_there_before_install(lab):
    run_python(lab, "none", "os.close(2)\n" + TAKE + AS_C_WOULD + INSTALL + NOTICE)

    assert (lab.place / "data").read_text() == ""


def test_it_stays_out_of_a_child_s_inherited_data_file(lab):
    child = f"os.execv(sys.executable, [sys.executable, '-c', {NOTICE!r}])"
    run_python(lab, "run", "os.close(2)\n" + TAKE + AS_C_WOULD + child)

    assert (lab.place / "data").read_text() == ""


def test_it_stays_out_of_a_pipe_of_the_program_s_own(lab):
    source = "os.close(0); os.close(2); assert os.pipe() == (0, 2)\n"
    source += NOTICE + "os.write(2, b'data'); print(os.read(0, 999))"

    assert run_python(lab, "run", source, "</dev/null").stdout == "b'data'\n"


def test_it_does_not_kill_a_program_whose_stderr_has_no_reader(lab):
    source = "signal.signal(signal.SIGPIPE, signal.SIG_DFL)\n"
    source += "out, into = os.pipe(); os.dup2(into, 2); os.close(out)\n"
    source += NOTICE + "print(signal.sigpending(), signal.pthread_sigmask(signal.SIG_BLOCK, []))"

    assert run_python(lab, "run", source).stdout == "set() set()\n"
