"""What the recorder saves of a bad launch, and where."""

import os
import signal
import stat
import zipfile

import numpy as np

from cltrace.capsule.file import Capsule
from cltrace.recording.folder import private_folder
from tests.debug.running import SCALE, UNCHECKED, capsules, contents_in, launch_in, program, serve
from tests.support.layer import layer_env
from tests.support.programs import cltrace, until_paused
from tests.support.waiting import wait_for

OVERRUN = "scale(queue, (1024,), None, ones(1000), np.float32(2))"
CRASH = "kernel void crash(global float *a) { a[0] = 9; a[1L << 42] = 1; }"


def floats(path, position=0):
    return np.frombuffer(contents_in(path, position), np.float32)


def test_it_has_the_inputs_as_they_were_however_they_came_to_be_so(lab):
    kernels = SCALE + (
        "kernel void each_kind(global float *a, global float *b, global float *c, global float *d,"
        " global float *e, local int *scratch, short2 pair, global int *none)"
        " { a[1000] = a[0] = 0; }"
    )
    body = """
        def everything(count):
            arguments = *buffers, cl.LocalMemory(64), np.array([1, 2], np.int16), None
            each_kind(queue, (count,), (1,), *arguments, global_offset=(3,))
        host = np.ones(1000, np.float32)
        secret = filled(np.full(1000, 0x5EC2E7, np.int32))
        buffers = [ones(1000) for _ in range(4)]
        buffers.append(cl.Buffer(context, F.USE_HOST_PTR, hostbuf=host))
        for each in [*buffers, secret] * 2:
            scale(queue, (1000,), None, each, np.float32(1))
        scale(queue, (1000,), None, buffers[0], np.float32(2))
        cl.enqueue_copy(queue, buffers[1], host * 3)
        cl.enqueue_fill_buffer(queue, buffers[2].get_sub_region(0, 4000), np.float32(4), 0, 4000)
        mapped, _ = cl.enqueue_map_buffer(queue, buffers[3], cl.map_flags.WRITE, 0, 1000, 'f')
        mapped[:] = 5
        mapped.base.release(queue)
        host[:] = 6
        everything(1)
        everything(2)
    """
    serve(lab, kernels, body)
    path = lab.folder / "each_kind-1.capsule"
    assert capsules(lab.folder) == [path.name]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert [set(floats(path, position)) for position in range(5)] == [{2}, {3}, {4}, {5}, {6}]
    launch = launch_in(path)
    assert (launch.global_size, launch.local_size, launch.global_offset) == ([1], [1], [3])
    scratch, pair, none = launch.arguments[5:]
    assert (scratch.local_bytes, pair.value, pair.type) == (64, "01000200", "short2")
    assert (none.name, none.memory, none.value) == ("none", None, None)
    assert np.int32(0x5EC2E7).tobytes() * 2 not in path.read_bytes()


def test_it_outlives_a_crash_of_the_process_with_the_headers_that_were_there_at_the_build(lab):
    headers = lab.place / "my headers"
    (headers / "deep").mkdir(parents=True)
    (headers / "a.h").write_text('#pragma once\r\n  #  include "deep/b.h"\r\n')
    (headers / "deep/b.h").write_text('#pragma once\n#include "../a.h"\n#define FAR (1L << 42)\n')
    body = f"""
        import shutil
        os.chdir({str(headers)!r})
        build('#include "a.h"\\n#if 0\\n#include <none.h>\\n#endif\\n' + {CRASH!r}, ["-I", "."])
        shutil.rmtree("deep")
        crash(queue, (1,), None, ones(4))
    """
    serve(lab, SCALE, body, exit_code=-signal.SIGSEGV, **UNCHECKED)
    (incident,) = lab.explain()
    assert (incident["cause"], incident["capsule"]) == (
        "process_died",
        str(lab.folder / "crash-1.capsule"),
    )
    assert capsules(lab.folder) == ["crash-1.capsule"]
    assert set(floats(incident["capsule"])) == {1}
    with Capsule(incident["capsule"]) as capsule:
        assert [file.name for file in capsule.launch.files] == ["", "a.h", "deep/b.h"]
        assert capsule.source_lines(2)[-1] == "#define FAR (1L << 42)"


def test_it_outlives_the_context(lab):
    body = """
        data = ones(8)
        fine(queue, (8,), None, data)
        scale(queue, (8,), None, data, np.float32(2))
        fine(queue, (8,), None, data)
        read(data)
    """
    kernels = SCALE + "kernel void fine(global float *a) { a[0] = 4; }"
    serve(lab, kernels, body, exit_code=1, **layer_env(stray_kernel="scale"))
    (incident,) = lab.explain()
    assert incident["cause"] == "kernel_fault"
    assert [each["kernel"] for each in incident["suspects"]] == ["scale"]
    assert launch_in(incident["capsule"]).outcome == "failed"
    assert any(line.endswith(f"--times 10 {incident['capsule']}") for line in incident["advice"])
    assert floats(incident["capsule"]).tolist() == [4] + [1] * 7


def test_above_the_cap_it_keeps_sizes_and_what_is_small_and_says_so(lab):
    kernels = "kernel void two(global float *big, global float *small) { small[8] = 0; }"
    serve(lab, kernels, "two(queue, (1,), None, ones(2**20), ones(8))", CLTRACE_CAPSULE_MB=1)
    (incident,) = lab.explain()
    big, small = (each.memory for each in launch_in(incident["capsule"]).arguments)
    assert (big.size, big.contents, small.contents.size) == (4 * 2**20, None, 32)
    assert any("without contents" in line and "CAPSULE_MB" in line for line in incident["unseen"])


def test_a_kernel_that_is_not_named_is_guarded_but_its_inputs_are_not_saved(lab):
    body = f"other(queue, (1,), None, ones(8))\n{OVERRUN}"
    serve(lab, SCALE + "kernel void other(global float *a) {}", body, CLTRACE_DEBUG=" blur, Other ")
    (incident,) = lab.explain()
    assert launch_in(incident["capsule"]).arguments[0].memory.contents is None
    assert [launch_in(path).kernel for path in lab.folder.glob("unexamined/*")] == ["other"]


def test_it_stays_out_of_a_shared_folder_and_unasked_out_of_a_bundle(lab):
    lab.folder.chmod(0o1777)
    serve(lab, SCALE, OVERRUN, CLTRACE_CAPSULE_DIR=lab.place / "mine")
    serve(lab, SCALE, OVERRUN)
    chosen, by_default = (each["capsule"] for each in lab.explain())
    try:
        assert capsules(lab.folder) == []
        assert chosen == str(lab.place / "mine/scale-1.capsule")
        assert by_default.startswith(f"{private_folder()}/scale-")
        plain, whole = lab.place / "plain.zip", lab.place / "whole.zip"
        whole.touch(0o644)
        cltrace("export", lab.folder, "--format", "bundle", "-o", plain)
        cltrace("export", lab.folder, "--format", "bundle", "-o", whole, "--capsules")
        with zipfile.ZipFile(plain) as bundle:
            assert not any(b"get_global_id" in bundle.read(name) for name in bundle.namelist())
        assert [each["capsule"] for each in lab.explain(path=plain)] == [None, None]
        assert stat.S_IMODE(whole.stat().st_mode) == 0o600
        assert sorted(each["capsule"] for each in lab.explain(path=whole)) == [
            f"{whole}/capsules/scale-{number}.capsule" for number in (1, 2)
        ]
    finally:
        os.unlink(by_default)


def test_with_nowhere_to_save_it_the_checks_go_on(lab):
    done = serve(lab, SCALE, OVERRUN, CLTRACE_CAPSULE_DIR=lab.kernel_log / "below a file")
    of_builds, of_launches, of_summaries = done.stderr.splitlines()
    assert "cannot save summaries in" in of_summaries
    assert "cannot save a build's source" in of_builds
    assert "cannot save capsules" in of_launches
    (incident,) = lab.explain()
    assert (incident["cause"], incident["source"]["argument"]) == ("buffer_overrun", "data")
    assert [incident["source"][key] for key in ("line", "function", "text")] == [1, "scale", None]


def test_an_idle_service_that_is_asked_to_end_leaves_no_copy_of_its_buffers(lab):
    body = """
        for _ in range(2):
            scale(queue, (8,), None, ones(8), np.float32(2))
        if not os.fork():
            os._exit(0)
        os.wait()
        print("ready", flush=True)
        sys.stdin.readline()
    """
    with lab.running(program(SCALE, body), prelude=False, env={"CLTRACE_DEBUG": 1}) as process:
        until_paused(process)
        wait_for(lambda: not capsules(lab.folder), "its draft to go")
        process.terminate()
        process.wait()
    assert (capsules(lab.folder), lab.explain()) == ([], [])
