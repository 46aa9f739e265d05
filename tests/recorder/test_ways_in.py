import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import cltrace
from tests.support.programs import PRELUDE, clean_environment, foreign_python, resume, until_paused
from tests.support.waiting import wait_for

ONE_LAUNCH = PRELUDE + "launch('blur').wait()\n"


def cltrace_run(lab, *command, options=(), env=None, **popen):
    launcher = [sys.executable, "-m", "cltrace", "run", "--dir", lab.folder, *options, "--"]
    return subprocess.run(
        [str(each) for each in (*launcher, *command)],
        env=clean_environment() | (env or {}),
        capture_output=True,
        text=True,
        cwd=lab.place,
        **popen,
    )


def launches(lab):
    return [(call["app"], call["kernel"]) for call in lab.calls() if call["kernel"]]


def test_run_becomes_the_command(lab):
    launcher = [sys.executable, "-m", "cltrace", "run", "--", "sh", "-c", "echo $$; exit 7"]
    with subprocess.Popen(launcher, stdout=subprocess.PIPE, text=True) as process:
        assert (int(process.stdout.read()), process.wait()) == (process.pid, 7)
    assert cltrace_run(lab, "sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM


@pytest.mark.parametrize(("name", "status"), [("no-such-program", 127), ("./app.py", 126)])
def test_run_says_why_a_command_cannot_start(lab, name, status):
    (lab.place / "app.py").write_text("")

    done = cltrace_run(lab, name)

    assert done.returncode == status
    assert done.stderr.count("\n") == 1
    assert name in done.stderr


def test_run_traces_scripts_modules_console_scripts_and_subprocesses(lab):
    (lab.place / "as_script.py").write_text(ONE_LAUNCH)
    (lab.place / "as_module.py").write_text(ONE_LAUNCH)
    (lab.place / "console").write_text(f"#!{sys.executable}\n{ONE_LAUNCH}")
    (lab.place / "console").chmod(0o755)
    parent = "import subprocess, sys; subprocess.run([sys.executable, 'as_script.py'], check=True)"

    for command in (["as_script.py"], ["-m", "as_module"]):
        assert cltrace_run(lab, sys.executable, *command).returncode == 0
    assert cltrace_run(lab, "./console").returncode == 0
    assert (
        cltrace_run(lab, sys.executable, "-c", parent, options=("--app", "named")).returncode == 0
    )

    assert [app for app, _ in launches(lab)] == ["as_script", "as_module", "console", "named"]


def test_the_user_s_own_sitecustomize_still_runs_and_the_path_is_theirs(lab):
    (lab.place / "own").mkdir()
    (lab.place / "own" / "sitecustomize.py").write_text("MARK = 'mine'")
    program = "import sitecustomize, sys; print(sitecustomize.MARK, sys.path)"
    env = {"PYTHONPATH": str(lab.place / "own")}

    traced = cltrace_run(lab, sys.executable, "-c", program, env=env)
    plain = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)

    assert (traced.stdout, traced.stderr) == (plain, "")


def test_run_sees_an_isolated_python_through_the_layer(lab):
    done = cltrace_run(lab, sys.executable, "-I", "-Wignore", "-c", ONE_LAUNCH)

    assert (done.returncode, done.stderr, launches(lab)) == (0, "", [("python", "blur")])


def test_run_traces_another_environment_and_shows_it_only_cltrace(lab):
    program = ONE_LAUNCH + (
        "from importlib.util import find_spec\n"
        "assert not any(map(find_spec, ['click', 'structlog', 'cltrace_exporter', 'tests']))\n"
    )

    done = cltrace_run(lab, foreign_python(lab), "-c", program)

    assert (done.returncode, done.stderr) == (0, "")
    assert launches(lab) == [("python", "blur")]


@pytest.mark.parametrize("is_foreign", [False, True], ids=["own", "foreign"])
def test_the_released_boot_folder_on_pythonpath_is_enough(lab, is_foreign):
    boot = Path(cltrace.__file__).parent / "shim" / "boot"  # as users' unit files spell it
    env = clean_environment() | {"PYTHONPATH": str(boot), "CLTRACE_DIR": str(lab.folder)}
    python = foreign_python(lab) if is_foreign else sys.executable
    program = PRELUDE + "with cltrace.job('work'): launch('blur').wait()"

    done = subprocess.run([python, "-c", program], env=env, cwd=lab.place, capture_output=True)

    assert (done.returncode, done.stderr) == (0, b"")
    assert [(c["job"], c["status"]) for c in lab.calls("--kernel", "blur")] == [
        ("work", "complete")
    ]


def test_install_works_late_and_twice_and_uninstall_undoes_it(lab):
    lab.run(
        """
        from pyopencl import wait_for_events
        def everything():
            classes = [each for each in vars(cl._cl).values() if isinstance(each, type)]
            return [dict(vars(each)) for each in (cl, cl._cl, *classes)], wait_for_events
        launch("load").wait()
        before = everything()
        cltrace.install(); cltrace.install()
        wait_for_events([launch("blur")])
        cltrace.uninstall(); cltrace.uninstall()
        assert everything() == before
        launch("sharpen").wait(); allocate(64)
        cltrace.install()
        launch("store").wait()
        """,
        traced=False,
    )

    assert [(call["kernel"] or call["api"], call["bytes"]) for call in lab.calls()] == [
        ("blur", 4096),
        ("clWaitForEvents", None),
        ("store", 4096),
        ("clWaitForEvents", None),
        ("clReleaseMemObject", 4096),
    ]


def test_uninstall_silences_a_recorder_that_the_loader_took_as_a_layer(lab):
    lab.run(
        """
        launch("load").wait()
        cltrace.uninstall(); cltrace.uninstall()
        launch("blur").wait(); fails(allocate, 0)
        cltrace.install(); cltrace.install()
        launch("store").wait()
        """
    )

    assert (launches(lab), lab.calls("--failed")) == ([("app", "load"), ("app", "store")], [])
    assert len(lab.recordings()) == 1


def test_uninstall_ends_the_recorder_s_thread_and_lets_go_of_events(lab):
    program = """
        gate = cl.UserEvent(context)
        given = launch("load", wait_for=[gate])
        event = cl.Event.from_int_ptr(given.int_ptr)
        del given
        references = event.reference_count
        pause()
        cltrace.uninstall()
        pause()
        assert event.reference_count == references - 1
        gate.set_status(0); queue.finish()
    """
    with lab.running(program) as process:
        until_paused(process)
        threads = len(os.listdir(tasks := f"/proc/{process.pid}/task"))
        resume(process)
        until_paused(process)
        wait_for(lambda: len(os.listdir(tasks)) == threads - 2, "both threads to end")
        resume(process)
        assert process.wait(60) == 0


def test_uninstall_before_opencl_is_used_leaves_no_recording(lab):
    lab.run("import cltrace; cltrace.uninstall()\n" + ONE_LAUNCH, prelude=False)

    assert list(lab.folder.iterdir()) == []


def test_install_does_not_trace_the_programs_that_the_process_starts(lab):
    (lab.place / "child.py").write_text(ONE_LAUNCH)
    program = f"import cltrace; cltrace.install()\n{ONE_LAUNCH}import subprocess\n"
    program += f"subprocess.run([sys.executable, {str(lab.place / 'child.py')!r}], check=True)"

    lab.run(program, prelude=False, traced=False)

    assert launches(lab) == [("app", "blur")]


def test_the_drop_in_module_is_pyopencl_itself(lab):
    program = """
        import cltrace.pyopencl as cl
        import cltrace.pyopencl.array as drop_in_array
        from cltrace.pyopencl.tools import MemoryPool
        import pyopencl, pyopencl.array, pyopencl.tools
        assert cl is pyopencl and drop_in_array is pyopencl.array
        assert MemoryPool is pyopencl.tools.MemoryPool
        assert pyopencl.array.__spec__.name == "pyopencl.array"
        queue = cl.CommandQueue(cl.create_some_context(False))
        assert (drop_in_array.zeros(queue, 8, "f4") + 1).get().sum() == 8
    """
    lab.run(program, traced=False, prelude=False)

    apis = [call["api"] for call in lab.calls()]
    assert (apis.count("clEnqueueNDRangeKernel"), apis.count("clEnqueueReadBuffer")) == (1, 1)
    assert all("/app.py:" in call["site"] for call in lab.calls())


def test_disable_turns_every_way_in_off(lab):
    program = """
        import cltrace.pyopencl
        cltrace.install()
        with cltrace.job("work", size=1), cltrace.expected_errors():
            launch("blur").wait()
        assert not hasattr(cl.Error.__init__, "__wrapped__")
    """
    lab.run(program, env={"CLTRACE_DISABLE": 1})

    assert list(lab.folder.iterdir()) == []
