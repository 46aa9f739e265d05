"""Every launch runs checked, whatever its memory; and where it cannot, the program goes on."""

import json
import sys

import pytest

from tests.debug.running import SCALE, UNCHECKED, capsules, debug, launch_in, serve
from tests.support.programs import Lab, cltrace
from tests.support.scale import scaled

pytestmark = pytest.mark.usefixtures("simulator")

HEADER = """\
#define AT(table, index) table[index]
float look_up(const float *table, int index) {
    return AT(table, index);
}
"""
KERNELS = """\
#include "tables.h"
kernel void remap(global const int *label, global const float *lut, global float *out) {
    out[get_global_id(0)] = look_up(lut, label[get_global_id(0)]);
}
#line 40 "joined/peek.cl"
kernel void peek(global float *out, global const float *in, int at, int other) {
    out[0] = in[at];
    out[other] = 1;
}
global int calls;
kernel void count(global int *out) { *out = ++calls; }
"""
RUN = """
build(KERNELS, ["-cl-std=CL3.0", "-I", PLACE])
labels, lut, out = np.zeros(4096, np.int32), ones(256), ones(4096)
healthy = filled(labels)
labels[2500] = 300
for turn in range(1, 1002):
    with cltrace.job("frame", item=f"img_{turn:04}.cbf"):
        remap(queue, (4096,), (64,), filled(labels) if turn == 1000 else healthy, lut, out)
print(read(out).sum())

whole = ones(2048)
first, second = whole.get_sub_region(0, 4096), whole.get_sub_region(4096, 4096)
on_host = cl.Buffer(context, F.USE_HOST_PTR, hostbuf=np.ones(100, np.float32))
shared = cl.csvm_empty(context, 50, np.float32)
cl.enqueue_copy(queue, cl.SVM(shared), np.ones(50, np.float32))
peek(queue, (1,), None, second, first, np.int32(1030), np.int32(0))
peek(queue, (1,), None, out, on_host, np.int32(100), np.int32(0))
peek(queue, (1,), None, out, cl.SVM(shared[10:]), np.int32(-10), np.int32(0))
peek(queue, (1,), None, out, cl.SVM(shared), np.int32(50), np.int32(0))
peek(queue, (1,), None, out, lut, np.int32(0), np.int32(4096))
for _ in range(3):
    count(queue, (1,), None, out)
print(read(out, np.int32)[0], peek.num_args, peek.program.source == KERNELS)
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("twins"))
    (lab.place / "tables.h").write_text(HEADER)
    body = f"KERNELS, PLACE = {KERNELS!r}, {str(lab.place)!r}\n{RUN}"
    return lab, debug(lab, SCALE, body), lab.explain()


def test_a_read_in_the_middle_of_a_thousandth_launch_in_a_macro_in_a_helper_in_a_header(ran):
    found = ran[2][0]
    source = found["source"]

    assert (found["confidence"], found["item"]) == ("confirmed", "img_1000.cbf")
    assert [source[key] for key in ("kernel", "argument", "file", "line", "function")] == [
        *("remap", "lut", "tables.h", 3, "look_up")
    ]
    assert (source["text"], source["work_item"]) == ("return AT(table, index);", [2500])
    assert found["summary"].endswith("index 300 of 256 elements.")


def test_sub_buffers_host_memory_and_svm_are_checked_against_their_own_argument(ran):
    found = [each for each in ran[2] if each["source"]["kernel"] == "peek"]

    assert [each["summary"].rpartition(": ")[2] for each in found] == [
        "index 1,030 of 1,024 elements.",  # which is within its neighbour
        "index 100 of 100 elements.",
        "index 50 of 50 elements.",
        "index 4,096 of 4,096 elements.",
    ]


def test_a_line_directive_is_followed_and_a_second_mistake_gets_its_own_capsule(ran):
    first, *_, last = (each for each in ran[2] if each["source"]["kernel"] == "peek")
    source = first["source"]

    assert (source["file"], source["line"], source["text"]) == (
        *("joined/peek.cl", 41, "out[0] = in[at];"),
    )
    assert source["excerpt"][41 - source["excerpt_line"]].strip() == source["text"]
    assert (last["source"]["line"], last["source"]["text"]) == (42, "out[other] = 1;")
    assert [x for x in capsules(ran[0].folder) if "peek" in x] == [
        "peek-1.capsule",
        "peek-2.capsule",
    ]


def test_the_program_goes_on_with_its_own_objects_and_state(ran):
    assert ran[1].stdout.splitlines()[:2] == ["4096.0", "3 4 True"]


def test_the_last_lines_count_the_launches_and_give_the_reasons(ran):
    lines = ran[1].stderr.splitlines()
    at = lines.index("cltrace: checked every access of 1,006 of 1,009 launches")

    assert lines[at + 1] == (
        "cltrace: 3 launches of count had only guard zones: it shares the variable calls with its "
        "whole program"
    )


def rewriter_that(lab, does):
    (fake := lab.place / "python").write_text(f"#!/bin/sh\n{does}\n")
    fake.chmod(0o755)
    return {"_CLTRACE_PYTHON": fake}


def test_a_signal_to_the_process_group_does_not_cost_the_checks(lab):
    (python := lab.place / "python").write_text(
        f"#!{sys.executable}\nimport os, signal, sys\n"
        "for each in signal.SIGINT, signal.SIGTERM, signal.SIGHUP: os.kill(os.getpid(), each)\n"
        "os.execv(sys.executable, [sys.executable, *sys.argv[1:]])\n"
    )
    python.chmod(0o755)
    body = "scale(queue, (9,), None, ones(8), np.float32(2)).wait()"
    serve(lab, SCALE, body, _CLTRACE_PYTHON=python)

    assert "had only guard zones" not in cltrace("debug", "--dir", lab.folder, exit_code=3).stderr


@pytest.mark.parametrize(
    ("does", "why"),
    [("kill -SEGV $$", "the rewriter crashed"), *scaled([], [("exec sleep 99", "in 20 s")])],
)
def test_a_rewriter_that_fails_costs_only_the_checks_and_is_never_noticed(lab, does, why):
    body = """
        signal.signal(signal.SIGCHLD, lambda *_: print("a child ended"))
        data = ones(8)
        scale(queue, (9,), None, data, np.float32(2))
        print(read(data).sum())
        try:
            os.waitpid(-1, os.WNOHANG | 0x40000000)  # of any kind
        except ChildProcessError:
            print("no child")
    """
    serve(lab, SCALE, body, CLTRACE_DIR=lab.place / "earlier", **UNCHECKED)
    done = serve(lab, SCALE, body, **rewriter_that(lab, does))  # PoCL now starts no linker

    said = cltrace("debug", "--dir", lab.folder, exit_code=3)

    assert done.stdout == "16.0\nno child\n"
    assert why in next(x for x in said.stderr.splitlines() if "scale had only guard zones" in x)
    assert "scale writes 4 bytes past the end" in said.stdout


def test_without_the_debug_extra_it_says_how_to_get_it(lab):
    hiding = f'exec {sys.executable} -c "import sys; sys.modules[\'clang\'] = None; $3" "$4"'
    unique = f"{SCALE} // {lab.place}"  # so that it is not in the cache
    serve(
        lab,
        unique,
        "scale(queue, (8,), None, ones(8), np.float32(2))",
        **rewriter_that(lab, hiding),
    )

    assert "pip install 'cltrace[debug]'" in cltrace("debug", "--dir", lab.folder).stderr


FRAMES = """
for name in ("a_1.cbf", "B_2.cbf", "c_3.cbf"):
    with cltrace.job("frame", item=name):
        for _ in range(2):
            scale(queue, (8,), None, ones(8), np.float32(2))
"""


def test_the_launches_of_one_item_are_kept_though_healthy_and_can_be_replayed(lab):
    done = debug(lab, SCALE, FRAMES, "--item", " b_2 ", "--keep", exit_code=0)

    kept = sorted(lab.folder.glob("*.capsule"))
    assert [launch_in(each).item for each in kept] == ["B_2.cbf"] * 2
    assert "checked every access of 2 of 6 launches" in done.stderr
    assert f"kept {kept[0]} and {kept[1]}" in done.stderr
    again = json.loads(cltrace("replay", kept[0], "--json").stdout)
    assert (again["findings"], again["checked_on"][:4]) == ([], "0:0 ")


def test_one_launch_is_chosen_by_its_number(lab):
    debug(lab, SCALE, FRAMES, "--kernel", "scale:5", "--keep", exit_code=0)

    assert [launch_in(each).item for each in lab.folder.glob("*.capsule")] == ["c_3.cbf"]


def test_a_choice_that_matches_nothing_is_no_all_clear(lab):
    done = debug(lab, SCALE, FRAMES, "--item", "d_4", exit_code=1)

    assert "no launch was for an item with 'd_4'" in done.stderr
    assert "NAME:N" in cltrace("debug", "--kernel", "scale:0", "--", "true", exit_code=2).stderr
