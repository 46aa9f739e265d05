"""Runs small, real pyopencl programs under cltrace, and cltrace's commands on what they leave."""

import json
import os
import resource
import signal
import subprocess
import sys
import sysconfig
import textwrap
import venv
from contextlib import contextmanager
from pathlib import Path

from click.testing import CliRunner

from cltrace.commands.main import main
from cltrace.commands.run import traced_environment
from tests.support.waiting import wait_for

KERNELS = ("load", "blur", "sharpen", "warp", "blend", "store")
MIB = 2**20

# Gives `context`, `queue`, `kernels` by name, `data` (a 4 KiB buffer), `host`, and helpers.
PRELUDE = f'''\
import gc, os, signal, sys, threading, time
gc.disable()  # collections among the imports would take a sixth of a short program's time
import numpy as np
import pyopencl as cl
import cltrace
gc.freeze(); gc.unfreeze()  # which leaves all in the oldest generation
gc.enable()

SOURCE = "".join(
    "kernel void %s(global int *a) {{ if (get_global_id(0) == 0) a[0] += 1; }}" % name
    for name in {KERNELS!r}
) + """
kernel void three(global int *a, global int *b, global int *c) {{}}
kernel void tile(global int *a, local int *scratch) {{ scratch[0] = 1; a[0] = scratch[0]; }}
kernel void spin(volatile global int *a) {{ while (a[1] == 0) {{}} }}
kernel void crash(global int *a) {{ a[1L << 42] = 1; }}
"""
MIB = 2**20

def set_up():
    global context, queue, program, kernels, data, host
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, SOURCE).build()
    kernels = {{kernel.function_name: kernel for kernel in program.all_kernels()}}
    host = np.zeros(1024, np.int32)
    data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)

def launch(name, items=1, buffer=None, **options):
    return kernels[name](queue, (items,), (1,), data if buffer is None else buffer, **options)

def allocate(size):
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, size)

def layer(**options):
    for name, value in options.items():
        os.environ["CLTRACE_LAYER_" + name.upper()] = str(value)

def fails(call, *args, **options):
    try:
        call(*args, **options)
    except cl.Error as error:
        return error.code
    raise AssertionError("it did not fail")

def pause(line="ready"):
    """Tell the test, and wait for its word."""
    print(line, flush=True)
    sys.stdin.readline()

set_up()
'''


def clean_environment():
    return {
        name: value
        for name, value in os.environ.items()
        if name in ("CLTRACE_KMSG", "CLTRACE_EXPLAIN")
        or not name.startswith(("CLTRACE_", "OTEL_", "NOTIFY_SOCKET"))
    }


def cltrace(*arguments, exit_code=0):
    """Runs a command in this process, which is much quicker than starting one."""
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
    assert exit_code in (None, result.exit_code), result.output
    return result


class Lab:
    """A place for programs, their recordings (`folder`), a state folder and a kernel log."""

    def __init__(self, place):
        self.place = Path(place)
        self.folder = self.place / "recordings"
        self.state = self.place / "state"
        self.kernel_log = self.place / "kernel.log"
        self.folder.mkdir(parents=True)
        self.kernel_log.write_text("6,1,1000,-;Linux version 6.8.0\n")
        self._scripts = 0

    def command(self, source, prelude=True, traced=True, env=None):
        self._scripts += 1
        script = self.place / f"program-{self._scripts}" / "app.py"
        script.parent.mkdir()
        script.write_text((PRELUDE if prelude else "") + textwrap.dedent(source))
        environment = clean_environment() | {"CLTRACE_DIR": str(self.folder)}
        environment |= {name: str(value) for name, value in (env or {}).items()}
        if traced:
            environment = traced_environment(environment)
        return {"args": [sys.executable, str(script)], "env": environment, "text": True}

    def run(self, source, *, env=None, prelude=True, traced=True, exit_code=0):
        """The app is called `app`. `exit_code=None` takes any."""
        done = subprocess.run(
            **self.command(source, prelude, traced, env), capture_output=True, timeout=240
        )
        assert exit_code in (None, done.returncode), f"{done.returncode}\n{done.stderr}"
        return done

    @contextmanager
    def running(self, source, *, env=None, prelude=True, traced=True):
        """The process is killed on the way out, if it has not ended."""
        with subprocess.Popen(
            **self.command(source, prelude, traced, env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def recordings(self):
        return sorted(self.folder.glob("*.cltrace"))

    def calls(self, *options, path=None):
        result = cltrace("calls", path or self.folder, "--json", *options)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def explain(self, *options, path=None, with_log=False):
        log = ("--kernel-log", self.kernel_log) if with_log else ()
        return json.loads(cltrace("explain", path or self.folder, "--json", *log, *options).stdout)

    def sizes(self, *options, path=None):
        found = json.loads(cltrace("sizes", path or self.folder, "--json", *options).stdout)
        return {each["kernel"]: each for each in found}


def foreign_python(lab):
    """Of a virtual environment that has pyopencl, and not cltrace."""
    venv.create(lab.place / "other", symlinks=True)
    (packages,) = (lab.place / "other" / "lib").glob("python*/site-packages")
    needed = ("pyopencl", "numpy", "pytools", "platformdirs", "siphash24", "typing_ext")
    for entry in Path(sysconfig.get_path("platlib")).iterdir():
        if entry.name.lower().startswith((*needed, "importlib_resources", "appdirs", "six")):
            (packages / entry.name).symlink_to(entry)
    return lab.place / "other/bin/python"


def until_paused(process, line="ready"):
    assert process.stdout.readline().strip() == line


def resume(process):
    process.stdin.write("\n")
    process.stdin.flush()


def crash(process):
    """With SIGABRT, and no core file. PoCL's compiler catches the first."""
    resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
    wait_for(lambda: process.send_signal(signal.SIGABRT) or process.poll(), "its end")
