"""Tools that watch a Python, and its own start-up, find it as it is untraced."""

import json
import sys

import pytest

from tests.launcher.running import launcher, run, run_beside_untraced
from tests.recorder.observing import kernels_launched
from tests.support.programs import PRELUDE

# It reaches cltrace's import hook, its jobs, and its patches of pyopencl and ctypes.
PROGRAM = PRELUDE.replace("import cltrace\n", "") + (
    "import ctypes, pyopencl.tools\n"
    "ctypes.CDLL(None)\n"
    "pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))\n"
    "launch('blur', 1, block := pool(64)).wait()\n"
    "print(fails(allocate, 0))\n"
)


@pytest.fixture
def app(lab):
    (lab.place / "app.py").write_text(PROGRAM)
    return "app.py"


def test_coverage_reports_only_the_program_s_files(lab, app):
    pytest.importorskip("coverage")
    script = '"$0" -m coverage run app.py && "$0" -m coverage report --fail-under=80'

    done = run_beside_untraced(lab, ["sh", "-c", script, sys.executable])

    assert (done.returncode, kernels_launched(lab)) == (0, ["blur"])


def test_coverage_that_starts_with_python_counts_no_line_of_cltrace_s(lab, app):
    pytest.importorskip("coverage")
    (lab.place / "settings").write_text("[run]\n")
    totals = []
    for prefix in ([], launcher(lab)):
        measured = ["env", "COVERAGE_PROCESS_START=settings", sys.executable, app]
        assert run(lab, [*prefix, *measured]).returncode == 0
        totals.append(
            json.loads(run(lab, [sys.executable, "-m", "coverage", "json", "-qo-"]).stdout)
        )

    assert totals[1]["totals"]["num_statements"] == totals[0]["totals"]["num_statements"] > 0
    assert totals[1]["totals"]["percent_covered"] == totals[0]["totals"]["percent_covered"]


@pytest.mark.parametrize(
    "options",
    [
        "-W error::ImportWarning -W error::ResourceWarning -X dev -X warn_default_encoding -bb",
        "-m cProfile -o profile.out",
    ],
)
def test_a_strict_or_profiled_python_says_nothing_more(lab, app, options):
    done = run_beside_untraced(lab, [sys.executable, *options.split(), app])

    assert (done.returncode, kernels_launched(lab)) == (0, ["blur"])


def test_a_debugger_stops_where_it_would(lab, app):
    last = PROGRAM.count("\n")
    session = f"break {last}\ncontinue\nnext\nquit\n"

    done = run_beside_untraced(lab, [sys.executable, "-m", "pdb", app], input=session + "y\n")

    assert f"app.py({last})<module>()" in done.stdout
    assert kernels_launched(lab) == ["blur"]


def test_a_python_without_opencl_has_its_own_path_and_only_cltrace_s_modules_more(lab):
    program = "import sys; print(sys.path); print(*sys.modules)"
    command = [sys.executable, "-W", "error", "-X", "importtime", "-c", program]

    plain = run(lab, command).stdout.splitlines()
    traced = run(lab, [*launcher(lab), *command]).stdout.splitlines()

    assert traced[0] == plain[0]
    added = {name.partition(".")[0] for name in set(traced[1].split()) - set(plain[1].split())}
    assert added - {"sitecustomize", "__future__", "atexit"} == {"cltrace"}


def test_a_folder_called_cltrace_on_the_path_is_not_taken_for_the_package(lab):
    (lab.place / "cltrace").mkdir()
    program = "import sys; print(hasattr(sys.modules['cltrace'], 'job'))"
    # With -S and then site's own function, this Python has no cltrace of its own.
    program = "import site; site.execsitecustomize(); " + program

    done = run(
        lab, [*launcher(lab), sys.executable, "-S", "-c", program], env={"PYTHONPATH": lab.place}
    )

    assert (done.stdout, done.stderr) == ("True\n", "")


def test_a_sitecustomize_that_comes_first_and_runs_the_next_runs_once(lab):
    (lab.place / "first").mkdir()
    (lab.place / "first/sitecustomize.py").write_text(
        "import os, runpy, sys\n"
        "print('first')\n"
        "for folder in sys.path[sys.path.index(os.path.dirname(__file__)) + 1:]:\n"
        "    if os.path.exists(folder + '/sitecustomize.py'):\n"
        "        runpy.run_path(folder + '/sitecustomize.py')\n"
    )
    script = 'PYTHONPATH=first:$PYTHONPATH "$0" -c "print(1)"'

    assert run_beside_untraced(lab, ["sh", "-c", script, sys.executable]).stdout == "first\n1\n"
