"""Programs with kernels of their own, under CLTRACE_DEBUG or `cltrace debug`."""

import subprocess
import sys
import textwrap

from cltrace.capsule.file import Capsule

PRELUDE = """\
import os, signal, sys, threading
import numpy as np
import pyopencl as cl
import pyopencl.array, pyopencl.elementwise, pyopencl.tools
import cltrace

wanted = os.environ.get("PLATFORM", "Portable")
platform = next(each for each in cl.get_platforms() if wanted in each.name)
context = cl.Context(platform.get_devices()[:1])
queue = cl.CommandQueue(context)
F = cl.mem_flags

def build(source, options=()):
    program = cl.Program(context, source).build(list(options))
    globals().update({each.function_name: each for each in program.all_kernels()})

def filled(array, flags=0):
    return cl.Buffer(context, flags | F.COPY_HOST_PTR, hostbuf=array)

def ones(count, dtype=np.float32):
    return filled(np.ones(count, dtype))

def read(buffer, dtype=np.float32):
    array = np.empty(buffer.size // np.dtype(dtype).itemsize, dtype)
    cl.enqueue_copy(queue, array, buffer)
    return array
"""
UNCHECKED = {"_CLTRACE_PYTHON": "/none"}  # no rewriter starts, so launches get guard zones
SCALE = "kernel void scale(global float *data, float by) { data[get_global_id(0)] *= by; }"


def program(kernels, body):
    return f"{PRELUDE}\nbuild({kernels!r})\n{textwrap.dedent(body)}"


def serve(lab, kernels, body, exit_code=0, **env):
    """As a service runs: with the variable, and nobody to replay what it saves."""
    env = {"CLTRACE_DEBUG": 1, **env}
    return lab.run(program(kernels, body), prelude=False, env=env, exit_code=exit_code)


def debug_command(lab, source, *options, **env):
    started = lab.command(source, prelude=False, traced=False, env=env)
    cltrace = [sys.executable, "-m", "cltrace", "debug", "--dir", lab.folder, *options, "--"]
    return started | {"args": [*cltrace, *started["args"]]}


def debug(lab, kernels, body, *options, exit_code=3, **env):
    started = debug_command(lab, program(kernels, body), *options, **env)
    done = subprocess.run(**started, capture_output=True, timeout=280)
    assert exit_code in (None, done.returncode), done.stdout + done.stderr
    return done


def capsules(folder):
    return sorted(path.name for path in folder.glob("*.capsule*"))


def launch_in(path):
    with Capsule(path) as capsule:
        return capsule.launch


def contents_in(path, position):
    with Capsule(path) as capsule:
        return capsule.read(capsule.launch.arguments[position].memory.contents)
