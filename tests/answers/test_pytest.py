"""`pytest --cltrace`, on small suites of its own."""

import subprocess
import sys
from textwrap import dedent
from xml.etree import ElementTree

import pytest

from tests.support.cases import gpu
from tests.support.programs import PRELUDE, Lab, clean_environment

SUITE = """
import pytest, subprocess
from unittest import mock

def read_unwritten():
    cl.enqueue_copy(queue, host, allocate(4096))

def test_healthy():
    launch("blur").wait()

def test_raises():
    with pytest.raises(cl.LogicError):
        allocate(0)

@pytest.mark.parametrize("attempt", [1, 2])
def test_unwritten(attempt):
    read_unwritten()

def test_healthy_after_it():
    cl.enqueue_copy(queue, host, data)

def test_expected():
    with cltrace.expected_errors():
        read_unwritten()

@pytest.mark.xfail
def test_known():
    read_unwritten()

def test_in_a_subprocess():
    subprocess.run([sys.executable, "-c", "import test_it; test_it.read_unwritten()"], check=True)

@pytest.fixture
def mocks():
    names = "builtins.open io.open os.listdir os.open os.stat pathlib.Path.is_dir time.sleep"
    names += " time.monotonic_ns subprocess.Popen"
    patches = [mock.patch(name) for name in names.split()]
    made = [each.start() for each in patches]
    yield
    are_in_place = os.listdir is made[2]
    mock.patch.stopall()
    assert are_in_place and [each for each in made if each.called] == []

def test_among_mocks(mocks):
    cl.enqueue_copy(queue, host, data)

def test_unwritten_among_mocks(mocks):
    read_unwritten()

def test_fails_by_itself():
    kernels["blur"](queue, (10,), (3,), data)

def test_never_waits():
    layer(stray_kernel="warp", slow_kernel="warp", slow_ms=100)
    launch("warp")

def test_on_the_dead_context():
    queue.finish()
"""


def run_pytest(lab, suite, *options, exit_code=1, env=None, prelude=PRELUDE):
    """Gives what it printed, and each test's outcome and message."""
    (lab.place / "test_it.py").write_text(prelude + dedent(suite))
    variables = {"CLTRACE_DIR": "recordings", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **(env or {})}
    inherited = {k: v for k, v in clean_environment().items() if not k.startswith("PYTEST_")}
    always = ("-p", "cltrace._pytest", "--junitxml=results.xml", "-Werror::pytest.PytestWarning")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *always, *options, "test_it.py"],
        cwd=lab.place,
        env=inherited | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == exit_code, done.stdout + done.stderr
    results = lab.place / "results.xml"
    cases = ElementTree.parse(results).iter("testcase") if results.exists() else ()
    outcomes = {x.get("name"): (x[0].tag, x[0].text) if len(x) else ("passed", "") for x in cases}
    return done.stdout + done.stderr, outcomes


@pytest.fixture(scope="module")
def ran(tmp_path_factory, compiled_kernels):
    lab = Lab(tmp_path_factory.mktemp("pytest"))
    env = gpu(lab, logged=False, stray_kernel="", slow_kernel="", slow_ms=1)
    lab.printed, lab.outcomes = run_pytest(lab, SUITE, "--cltrace", env=env)
    return lab


@pytest.mark.parametrize(
    "name", ["healthy", "raises", "healthy_after_it", "expected", "among_mocks"]
)
def test_an_innocent_test_passes(ran, name):
    assert ran.outcomes[f"test_{name}"] == ("passed", "")


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("unwritten[1]", "Hazard: Unwritten buffer (unwritten_buffer, confirmed)"),
        ("unwritten[2]", "Hazard: Unwritten buffer (unwritten_buffer, confirmed)"),
        ("unwritten_among_mocks", "Hazard: Unwritten buffer (unwritten_buffer, confirmed)"),
        ("in_a_subprocess", "Hazard: Unwritten buffer (unwritten_buffer, confirmed)"),
        ("never_waits", "Kernel fault (kernel_fault, likely)"),
    ],
)
def test_the_guilty_test_fails_with_its_verdict(ran, name, verdict):
    outcome, message = ran.outcomes[f"test_{name}"]

    assert (outcome, message.splitlines()[0]) == ("failure", verdict)
    assert "Findings failed 5 tests." in ran.printed
    assert "ERROR at teardown" not in ran.printed


def test_a_test_that_is_expected_to_fail_may_fail_by_a_finding(ran):
    assert ran.outcomes["test_known"][0] == "skipped"


def test_a_test_s_own_failure_gains_the_verdict_on_its_error_alone(ran):
    message = ran.outcomes["test_fails_by_itself"][1]

    assert message.index("INVALID_WORK_GROUP_SIZE") < message.index("(launch_limits, confirmed)")
    assert "invalid_call" not in message


def test_a_victim_of_a_dead_context_names_the_test_that_killed_it(ran):
    assert "item test_it.py::test_never_waits" in ran.outcomes["test_on_the_dead_context"][1]


def test_each_test_is_a_job(ran):
    (launch,) = [each for each in ran.calls("--job", "test_healthy") if each["kernel"]]

    assert launch["item"] == "test_it.py::test_healthy"


@pytest.mark.slow
def test_under_xdist_an_overrun_fails_its_test_and_a_finding_outside_tests_is_told(lab, simulator):
    suite = """
        cl.enqueue_copy(queue, host, allocate(4096))
        shift = cl.Program(context, '''kernel void shift(global int *a, int by) {
            a[get_global_id(0) + by] = 1; }''').build().shift

        def test_overruns():
            shift(queue, (1024,), None, data, np.int32(1)).wait()

        def test_stays_inside():
            shift(queue, (1024,), None, data, np.int32(0)).wait()
    """
    printed, outcomes = run_pytest(lab, suite, "--cltrace=debug", "-p", "xdist.plugin", "-n2")

    assert outcomes["test_stays_inside"] == ("passed", "")
    assert outcomes["test_overruns"][1].startswith("Buffer overrun (buffer_overrun, confirmed)")
    assert ":  a[get_global_id(0) + by] = 1; }" in outcomes["test_overruns"][1]
    assert "checked every access of 2 launches" in printed
    assert printed.count("or after its test had passed:\nHazard: Unwritten buffer") == 1


@pytest.mark.slow
def test_a_test_that_crashes_its_worker_gets_the_verdict(lab):
    suite = """
        def test_crashes():
            launch("crash").wait()
    """
    options = ("--cltrace", "-p", "xdist.plugin", "-n1", "--max-worker-restart=0")

    printed, _ = run_pytest(lab, suite, *options)

    assert "The process died by SIGSEGV with crash unfinished." in printed


@pytest.mark.parametrize(("ignored", "exit_code"), [("", 1), ("unwritten_buffer", 0)])
def test_a_finding_outside_tests_fails_the_run_unless_it_is_ignored(lab, ignored, exit_code):
    suite = "cl.enqueue_copy(queue, host, allocate(4096))\ndef test_nothing(): pass"

    printed, outcomes = run_pytest(
        lab, suite, "--cltrace", exit_code=exit_code, env={"CLTRACE_IGNORE": ignored}
    )

    assert outcomes == {"test_nothing": ("passed", "")}
    assert ("No test has a finding." in printed) == (exit_code == 0)


def test_without_the_flag_it_does_nothing(lab):
    suite = """
        import os, sys
        def test_untouched():
            loaded = {name for name in sys.modules if name.startswith(("cltrace.", "numpy"))}
            assert loaded == {"cltrace._pytest", "cltrace._version", "cltrace.errors"}
            assert "OPENCL_LAYERS" not in os.environ
    """
    printed, _ = run_pytest(lab, suite, exit_code=0, prelude="")

    assert "cltrace" not in printed.replace(str(lab.place), "")
