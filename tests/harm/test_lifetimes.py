"""Loaders, plugins, threads and exits go as they do untraced."""

import subprocess

import pytest

from cltrace.recording import layout
from tests.harm.host import loader
from tests.recorder.observing import header, launches, run_beside_untraced
from tests.support.programs import until_paused
from tests.support.waiting import wait_for


def test_a_loader_may_be_closed_and_opened_again(host):
    command = [host.built / "unloading", loader()]
    plain = subprocess.run(command, env=host.environment(False), input="", capture_output=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=host.environment(True), **pipes) as traced:
        until_paused(traced)
        beat = header(host.lab)[layout.HEARTBEAT]
        wait_for(lambda: header(host.lab)[layout.HEARTBEAT] > beat, "a round of the sampler")

    assert (traced.returncode, plain.returncode) == (0, 0)
    assert [(c["kernel"], c["status"]) for c in launches(host.lab)] == [("work", "complete")] * 2


def test_a_plugin_s_constructor_may_wait_for_a_thread_that_calls_opencl(host):
    assert host.compare("plugin") == (0, "unloaded\ndone\n")
    assert host.lab.calls()[-1]["api"] == "clFlush"


def test_so_it_may_where_the_loader_ignores_layers(host):
    program = f"""
        import ctypes, os, threading, time
        os.unsetenv("OPENCL_LAYERS")
        import pyopencl
        os.chdir({str(host.lab.place)!r})
        host = ctypes.CDLL({str(host.built / "program.so")!r}, ctypes.RTLD_GLOBAL)
        host.main(2, (ctypes.c_char_p * 3)(b"", b"plugin"))
    """

    done = run_beside_untraced(host.lab, program, prelude=False)

    assert done.stdout == "unloaded\ndone\n"


@pytest.mark.parametrize("options", [(), ("unfinished",)])
def test_what_an_exit_handler_releases_is_destroyed(host, options):
    assert host.compare("released_at_exit", *options) == (0, "the context is gone\n")


def test_the_process_ends_with_its_last_thread(host):
    assert host.compare("main_thread_exits", driver="oclgrind") == (0, "the exit handler ran\n")
    assert header(host.lab).ending.how == "exit"


def test_a_child_is_traced_beside_another_layer(host):
    assert host.compare("child", OPENCL_LAYERS=host.built / "slow_release.so") == (0, "")
    assert len(host.lab.recordings()) == 2


@pytest.mark.parametrize("options", [(), ("many",)])
def test_no_call_waits_for_another_thread_s_read(host, options):
    layer = host.built / "slow_release.so"

    status, output, _ = host.run("read_beside_enqueues", *options, OPENCL_LAYERS=layer)

    plain = host.run("read_beside_enqueues", *options, traced=False, OPENCL_LAYERS=layer)
    assert (status, output) == plain[:2] == (0, "read 7\n")
    assert host.lab.explain() == []


def test_a_notice_stays_out_of_a_data_file_that_took_descriptor_2(host):
    assert host.compare("data_on_descriptor_2") == (0, "")
    assert [path.stat().st_size for path in host.lab.recordings()] == [0]
    assert (host.lab.place / "data").read_text() == "results"


@pytest.mark.parametrize("python_options", [(), ("-I",)], ids=["attached", "layer only"])
def test_python_may_end_while_its_daemon_threads_are_in_opencl(lab, python_options):
    started = lab.command(
        """
        import ctypes
        loader = next(each for each in open("/proc/self/maps") if "libOpenCL" in each)
        finish, handle = ctypes.CDLL(loader.split()[-1]).clFinish, ctypes.c_void_p(queue.int_ptr)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(queue))
        def flush(depth):
            while not depth:
                finish(handle); working.set()
            flush(depth - 1)
        working = threading.Event()
        [threading.Thread(target=flush, args=(200,), daemon=True).start() for _ in range(4)]
        working.wait()
        """
    )
    started["args"][1:1] = python_options

    done = subprocess.run(**started, capture_output=True)

    assert (done.returncode, done.stderr) == (0, "")
    assert next(call for call in lab.calls() if call["api"] == "clFinish")["site"]
