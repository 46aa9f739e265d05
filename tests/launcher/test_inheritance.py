"""`cltrace run` and `cltrace debug` pass on what they were started with, and end as the command."""

import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest

from cltrace.attach.environment import BOOT_FOLDER
from tests.launcher.running import CLTRACE, launcher, run, run_beside_untraced, under_both

SHOW_SIGNALS = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
WITHOUT_THE_LAUNCHER = (sys.executable, "-m", "cltrace")
OWN_VARIABLES = ("CLTRACE_", "_CLTRACE_", "OPENCL_LAYERS", "PYTHONPATH")
NO_LOCALE = {name: None for name in os.environ if name.startswith(("LC_", "LANG"))}


def starting_with(ignored="", blocked=""):
    def prepare():
        for name in ignored.split():
            signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_IGN)
        numbers = [signal.Signals[f"SIG{name}"] for name in blocked.split()]
        signal.pthread_sigmask(signal.SIG_SETMASK, numbers)

    return prepare


def environments(lab, prefix, env):
    """The untraced and the traced command's variables, in their order, less cltrace's."""
    for each in ([], prefix):
        done = run(lab, [*each, "env", "-0"], env=env)
        assert done.returncode == 0, done.stderr
        yield [line for line in done.stdout.split("\0") if not line.startswith(OWN_VARIABLES)]


@pytest.fixture
def through_a_shell(lab):
    """As pip writes a script whose Python has a long path, or one with a space."""
    folder = lab.place / "odd bin"
    folder.mkdir()
    start = f"#!/bin/sh\n'''exec' \"{sys.executable}\" \"$0\" \"$@\"\n' '''\n"
    (folder / "_cltrace").write_text(start + CLTRACE.with_name("_cltrace").read_text())
    (folder / "_cltrace").chmod(0o755)
    (lab.place / "link").symlink_to(shutil.copy(CLTRACE, folder))
    return [lab.place / "link"]


@under_both
@pytest.mark.parametrize(
    ("ignored", "blocked"),
    [("", ""), ("PIPE INT HUP RTMAX", "TERM CHLD"), ("XFSZ CHLD QUIT TERM", "INT PIPE RTMIN")],
)
def test_signals_stay_ignored_and_blocked(lab, subcommand, ignored, blocked):
    done = run_beside_untraced(
        lab, SHOW_SIGNALS, subcommand, preexec_fn=starting_with(ignored, blocked)
    )

    of_libc = 3 << 31  # signals 32 and 33, which posix_spawn leaves ignored, as under make
    masks = [int(line.split()[1], 16) & ~of_libc for line in done.stdout.splitlines()]
    assert [mask.bit_count() for mask in masks] == [len(blocked.split()), len(ignored.split())]


@under_both
@pytest.mark.parametrize(("ignored", "status"), [("", -signal.SIGPIPE), ("PIPE CHLD", 1)])
def test_a_write_to_a_closed_pipe_ends_as_untraced(lab, subcommand, ignored, status):
    out, into = os.pipe()
    os.close(out)
    command = ["bash", "-c", f"echo lost >&{into}"]

    done = run_beside_untraced(
        lab, command, subcommand, pass_fds=[into], preexec_fn=starting_with(ignored)
    )

    os.close(into)
    assert done.returncode == status


@under_both
@pytest.mark.parametrize("name", ["KILL", "INT"])
def test_a_death_by_signal_is_one(lab, subcommand, name):
    done = run_beside_untraced(lab, ["sh", "-c", f"kill -{name} $$"], subcommand)

    assert done.returncode == -signal.Signals[f"SIG{name}"]


def test_debug_dumps_no_core_of_its_own(lab):
    def allow_cores():
        _, most = resource.getrlimit(resource.RLIMIT_CORE)
        resource.setrlimit(resource.RLIMIT_CORE, (most, most))

    command = [*launcher(lab, "debug"), "sh", "-c", "ulimit -c 0; kill -SEGV $$"]
    with subprocess.Popen(command, cwd=lab.place, preexec_fn=allow_cores) as process:
        ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGSEGV)


@under_both
@pytest.mark.parametrize("closed", [(), (2,), (0, 1, 2)])
def test_descriptors_stay_open_and_closed(lab, subcommand, closed):
    def close():
        for number in closed:
            os.close(number)

    script = "for n in $(seq 0 99); do [ -e /proc/$$/fd/$n ] && all=$all,$n; done; echo $all >fds"
    seen = []
    with open(os.devnull) as extra:
        for prefix in ([], launcher(lab, subcommand)):
            command = [*prefix, "sh", "-c", script + "; exit 5"]
            assert run(lab, command, pass_fds=[extra.fileno()], preexec_fn=close).returncode == 5
            seen.append((lab.place / "fds").read_text())
        numbers = sorted({0, 1, 2, extra.fileno()} - {*closed})

    assert seen == ["".join(f",{each}" for each in numbers) + "\n"] * 2


def test_debug_keeps_no_pipe_open_that_the_command_has_closed(lab):
    out, into = os.pipe()
    command = [*launcher(lab, "debug"), "bash", "-c", f"exec {into}>&-; read -r _"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[into]) as process:
        os.close(into)
        with open(out) as pipe:
            assert (pipe.read(), process.poll()) == ("", None)


@under_both
@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}])
def test_the_environment_is_the_same(lab, subcommand, locale):
    odd = {"BASH_FUNC_f%%": "() { :\n}", "EMPTY": "", "BYTES": "a=\udcff", "PYTHONHASHSEED": "7"}

    plain, traced = environments(lab, launcher(lab, subcommand), NO_LOCALE | locale | odd)

    assert traced == plain


def test_a_large_environment_still_starts(lab):
    plain, traced = environments(lab, launcher(lab), {"LARGE": "x" * (2**17 - 10)})

    assert sorted(traced) == sorted(plain)


def test_a_shell_before_cltrace_s_python_changes_nothing(lab, through_a_shell):
    env = {"not.a.name": "1", "PWD": None}
    plain, traced = environments(lab, launcher(lab, cltrace=through_a_shell), env)

    assert traced == plain
    prepare = starting_with("CHLD PIPE", "USR1")
    run_beside_untraced(lab, SHOW_SIGNALS, cltrace=through_a_shell, preexec_fn=prepare)


@under_both
def test_as_a_module_it_passes_on_all_that_python_can_know(lab, subcommand):
    prepare = starting_with("INT HUP CHLD", "TERM")
    run_beside_untraced(lab, SHOW_SIGNALS, subcommand, WITHOUT_THE_LAUNCHER, preexec_fn=prepare)

    prefix = launcher(lab, subcommand, WITHOUT_THE_LAUNCHER)
    plain, traced = environments(lab, prefix, NO_LOCALE | {"LC_CTYPE": "C"})
    assert sorted(traced) == sorted(plain)


@under_both
def test_a_script_that_names_no_interpreter_runs_as_in_a_shell(lab, subcommand):
    (lab.place / "job").write_text('echo "$0" "$1"; exit 4\n')
    (lab.place / "job").chmod(0o755)

    plain = run(lab, ["env", "./job", "a b"])
    traced = run(lab, [*launcher(lab, subcommand), "./job", "a b"])

    assert (traced.stdout, traced.returncode) == (plain.stdout, 4)


@under_both
def test_what_is_meant_for_the_command_s_python_reaches_it_alone(lab, subcommand):
    for module in ("re", "click", "numpy", "sitecustomize"):
        (lab.place / f"{module}.py").write_text("print('for another Python'); raise SystemExit(9)")
    (lab.place / "settings").write_text("[run]\n")
    env = {
        "PYTHONHOME": "/of/another/python",
        "PYTHONPATH": f"{lab.place}::relative/",
        "PYTHONVERBOSE": "1",
        "PYTHONINSPECT": "1",
        "COVERAGE_PROCESS_START": "settings",
    }

    done = run(lab, [*launcher(lab, subcommand), "printenv", *env], env=env, input="")

    wanted = env | {"PYTHONPATH": f"{BOOT_FOLDER}:{env['PYTHONPATH']}"}
    assert (done.returncode, done.stdout.splitlines()) == (0, [*wanted.values()])
    assert "import " not in done.stderr
    assert not list(lab.place.glob(".coverage*"))
