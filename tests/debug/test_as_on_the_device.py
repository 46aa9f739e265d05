"""A replay runs what the device ran. Where it cannot, it finds nothing above `possible`."""

import json
import subprocess
import sys

import numpy as np
import pytest

from cltrace.replay.examine import examine
from tests.debug.running import UNCHECKED, debug, launch_in, serve
from tests.hazards.found import hazards
from tests.support.capsules import make_capsule
from tests.support.programs import Lab, clean_environment, cltrace

pytestmark = pytest.mark.usefixtures("simulator")

# PoCL has OpenCL 3.0, and Oclgrind 1.2.
BRANCHES = """\
#if __OPENCL_VERSION__ >= 200 && defined(__FAST_RELAXED_MATH__)
#define ON_THE_DEVICE 1
#else
#define ON_THE_DEVICE 0
#endif
kernel void fill(global float *a) { a[get_global_id(0) + !ON_THE_DEVICE] = 2; }
kernel void look(global float *a) { a[0] = a[7 + !ON_THE_DEVICE]; }
kernel void peek(global float *a) { a[0] = a[7 + ON_THE_DEVICE]; }
"""
LAUNCHES = f"""
build({BRANCHES!r}, ["-cl-fast-relaxed-math"])
fill(queue, (8,), None, ones(8))
look(queue, (1,), None, ones(8))
peek(queue, (1,), None, ones(8))
"""
NOTHING = "kernel void nothing() {}"


def verdicts(lab):
    return {each["source"]["kernel"]: each for each in lab.explain()}


def elsewhere(lab, *arguments):
    """Runs a command as on a machine that has no OpenCL device."""
    (lab.place / "no drivers").mkdir(exist_ok=True)
    environment = clean_environment() | {"OCL_ICD_VENDORS": str(lab.place / "no drivers/none.icd")}
    command = [sys.executable, "-m", "cltrace", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)


def test_it_takes_the_device_s_branches_and_the_capsule_keeps_them(lab):
    done = debug(lab, NOTHING, LAUNCHES)

    assert "replayed the first and last work-group of 2 first launches" in done.stderr
    (peek,) = verdicts(lab).values()
    assert (peek["confidence"], peek["source"]["line"]) == ("confirmed", 8)
    macros = launch_in(peek["capsule"]).macros
    assert (macros["__FAST_RELAXED_MATH__"], macros["__OPENCL_VERSION__"]) == ("1", "300")
    again = json.loads(elsewhere(lab, "replay", "--json", peek["capsule"]).stdout)
    assert [(each["line"], each["from_capsule"]) for each in again["findings"]] == [(8, False)]
    assert again["verdict"].startswith("The mistake is in the kernel")


def test_where_the_device_was_not_asked_it_says_so_and_believes_the_guard_zones(lab):
    serve(lab, NOTHING, LAUNCHES, **UNCHECKED)

    done = elsewhere(lab, "debug", "--dir", lab.folder)

    assert done.returncode == 0, done.stdout + done.stderr
    (look,) = verdicts(lab).values()
    assert (look["source"]["kernel"], look["confidence"]) == ("look", "possible")
    why = "the source tests __FAST_RELAXED_MATH__ and __OPENCL_VERSION__, and the device was not"
    assert why in " ".join(look["evidence"])
    assert "3 launches of fill, look and peek had only guard zones: the Python" in done.stderr
    assert "2 first launches not replayed: Oclgrind may have built other branches" in done.stderr


def test_where_oclgrind_cannot_build_the_device_s_branch_its_own_is_only_a_hint(lab):
    source = """
        #if __OPENCL_C_VERSION__ >= 200
        #define AT get_global_linear_id()
        kernel void look(global float *a) { a[0] = a[AT]; }
        kernel void mark(global int *a) { a[AT] = AT; }
        #else
        kernel void look(global float *a) { a[0] = a[8]; }
        kernel void mark(global int *a) { a[0] = get_global_id(0); }
        #endif
    """
    body = f"""
        build({source!r}, ["-cl-std=CL3.0"])
        look(queue, (1,), None, ones(8))
        mark(queue, (8,), (8,), ones(8, np.int32))
    """
    debug(lab, NOTHING, body, exit_code=0)

    why = "Oclgrind cannot run the device's branches of the source (line 4: "
    (race,) = hazards(lab)
    assert (lab.explain(), race["confidence"]) == ([], "possible")
    assert why in race["summary"]
    assert "only a hint" in cltrace("replay", lab.folder / "mark-1.capsule", exit_code=3).stdout


@pytest.mark.parametrize("is_checked", [True, False])
def test_a_write_that_the_device_disproves_is_no_finding(lab, is_checked):
    kernels = """
        kernel void fill(global float *a) { a[get_global_id(0) + ((ulong)a >> 48)] = 2; }
        kernel void spill(global float *a) { a[get_global_id(0) + 1] = 2; }
    """
    body = """
        fill(queue, (512,), None, ones(512))
        spill(queue, (512,), None, ones(512))
    """
    # The top of an address is 0 on a CPU, and 1 on Oclgrind.
    serve(lab, kernels, body, **({} if is_checked else UNCHECKED))
    done = cltrace("debug", "--dir", lab.folder, exit_code=3)

    assert {name: each["confidence"] for name, each in verdicts(lab).items()} == {
        "spill": "confirmed"
    }
    assert ("none on the device" if is_checked else "there stayed intact") in done.stderr


LISTS = """\
typedef struct node { global struct node *next; ulong value; } node;
#define WALK(at) for (*sum = 0; at; at = at->next) *sum += at->value
kernel void walk(global node *at, global ulong *sum) { WALK(at); }
kernel void wander(global node *at, global ulong *sum) { WALK(at); }
kernel void by_value(global node *all, ulong at, global ulong *sum) { *sum = *(global ulong *)at; }
kernel void halo(global const ulong *middle, global ulong *sum) { *sum = middle[-1]; }
kernel void overshoot(global node *at, global ulong *sum) { *sum = at->next[7].value; }
"""
WALKS = """
def chain(last=0):
    nodes = cl.csvm_empty(context, (8, 2), np.uint64)
    with cl.SVM(nodes).map_rw(queue) as mapped:
        mapped[:, 1] = 1
        mapped[:, 0] = nodes.ctypes.data + 16 * np.arange(1, 9)
        mapped[7, 0] = last
    return nodes

def run(kernel, nodes, *more):
    kernel(queue, (1,), None, cl.SVM(nodes), *more, ones(1, np.uint64)).wait()

nodes = chain()
run(walk, nodes)
run(by_value, nodes, np.uint64(nodes.ctypes.data + 8))
run(overshoot, nodes)
run(halo, nodes[4:])
run(wander, chain(last=nodes.ctypes.data))
"""


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("walked"))
    return lab, debug(lab, LISTS, WALKS)


def test_pointers_within_svm_are_followed_to_a_real_overrun_and_no_other(walked):
    lab, done = walked

    (found,) = lab.explain()
    assert (found["confidence"], found["source"]["line"]) == ("confirmed", 7)
    assert "overshoot reads 16 bytes past the end of its argument `at`" in found["summary"]
    assert "checked every access of 5 launches" in done.stderr
    assert "replayed the first and last work-group of 2 first launches" in done.stderr


def test_svm_that_the_capsule_lacks_ends_the_replay(walked):
    _, done = walked

    assert "2 first launches not replayed: The kernel follows a pointer into SVM" in done.stderr


def test_stale_pointers_are_given_to_no_device_and_no_script(walked, tmp_path):
    capsule = walked[0].folder / "overshoot-1.capsule"
    why = "Argument `at` holds pointers into SVM"

    found = json.loads(cltrace("replay", capsule, "--device", "pocl", "--json", exit_code=3).stdout)
    refused = cltrace("replay", capsule, "--script", tmp_path / "again.py", exit_code=1)

    assert [(each["runs"], why in each["obstacle"]) for each in found["devices"]] == [(0, True)]
    assert why in refused.stderr


@pytest.mark.parametrize(("index", "has_doubt"), [(0, True), (1, False)])
def test_a_host_s_address_in_a_capsule_that_lists_no_svm_is_in_doubt(tmp_path, index, has_doubt):
    source = "kernel void k(global ulong *a) { a[0] = *(global ulong *)a[%d]; }"
    words = np.array([0x7F12_3456_7000, 0], np.uint64)
    path = make_capsule(tmp_path / "k.capsule", source % index, (1,), a=words)

    found = examine(path, all_groups=False, seconds=120)

    assert (len(found.findings), bool(found.doubt)) == (1, has_doubt)
