"""`cltrace replay`, on Oclgrind and on PoCL."""

import json
import stat
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

from cltrace.capsule.model import Argument, Examination, Finding, Image, Sampler, SavedMemory
from cltrace.commands import replay
from cltrace.doctor.devices import ListedDevice, find_devices
from cltrace.recording.model import Site
from cltrace.replay.images import IMAGE_1D, IMAGE_1D_ARRAY
from tests.support.capsules import (
    CHANNEL_FLOAT,
    CHANNEL_R,
    Local,
    Part,
    Picture,
    Unsaved,
    make_capsule,
)
from tests.support.layer import layer_env
from tests.support.programs import clean_environment, cltrace

HEADERS = {"lib/modes.h": "enum { HEALTHY, OVERRUN, CRASH, HANG };"}
# One source for all, since PoCL takes a second to compile one.
SOURCE = """#include "lib/modes.h"
kernel void trial(volatile global int *a, int mode) {
    int i = get_global_id(0);
    a[i + (mode == OVERRUN && i == 31 ? 33 : 0)] += STEP;
    if (mode == CRASH) a[1L << 42] = 1;
    while (mode == HANG && a[0]) {}
}
"""
HEALTHY, OVERRUN, CRASH, HANG = range(4)
FLOATS = CHANNEL_R, CHANNEL_FLOAT


@pytest.fixture
def capsule(tmp_path):
    def make(mode, **launch):
        arguments = {"a": np.arange(64, dtype=np.int32), "mode": np.int32(mode)}
        return make_capsule(
            tmp_path / "trial-1.capsule",
            SOURCE,
            (64,),
            local_size=(8,),
            headers=HEADERS,
            launch={"options": "-DSTEP=1 -I /gone"} | launch,
            **arguments,
        )

    return make


@pytest.fixture(scope="module")
def devices():
    return find_devices()


@pytest.fixture
def on_pocl(devices, monkeypatch):
    """Lists the devices only once for all tests."""
    monkeypatch.setattr(replay, "find_devices", lambda: devices)
    return lambda path, *options, **given: replayed(path, "--device", "0:0", *options, **given)


def replayed(path, *options, exit_code=0):
    return json.loads(cltrace("replay", path, "--json", *options, exit_code=exit_code).stdout)


def counts(device):
    return device["runs"], device["failures"], device["distinct_outputs"]


def test_oclgrind_is_no_platform_of_programs(devices):
    assert devices[0][0].platform == "Portable Computing Language", "see docs/replay.md#oclgrind"


def test_a_launch_is_checked_on_a_device(capsule):
    result = cltrace("replay", capsule(OVERRUN), exit_code=3)
    *_, finding, line, work_item, _, coverage, verdict = result.stdout.splitlines()
    assert finding.endswith("(256 bytes, made at pipeline.py:31): index 64 of 64 elements")
    assert line == "  line 4, in trial:  a[i + (mode == OVERRUN && i == 31 ? 33 : 0)] += STEP;"
    assert work_item == "  work-item (31)"
    assert coverage.startswith("Every access of every work-item was checked on device 0:0")
    assert verdict.endswith("and not in a device.")
    assert "Oclgrind" not in result.stderr


def test_without_a_device_all_groups_run_when_the_edges_show_nothing(capsule):
    result = cltrace("replay", capsule(OVERRUN), "--device", "oclgrind", exit_code=3)
    assert "Running all 8 work-groups on Oclgrind, for up to 60 s" in result.stderr
    assert result.stdout.splitlines() == [
        "trial, 64 work-items, launched at pipeline.py:48",
        "  saved on an unknown device, where it gave no error",
        "",
        "trial writes 4 bytes past the end of its argument `a` (256 bytes, made at pipeline.py:31)",
        "  line 4:  a[i + (mode == OVERRUN && i == 31 ? 33 : 0)] += STEP;",
        "  work-item (31)",
        "",
        "Oclgrind ran all 8 work-groups.",
        "The mistake is in the kernel or in what it was given: it shows without any device.",
    ]


def test_a_healthy_launch_has_one_output_on_each_of_two_devices(capsule, monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")
    found = replayed(
        capsule(HEALTHY), "--device", "0:0", "--device", "0:1", "--device", "0", "--times", 20
    )
    assert found["findings"] == []
    assert [(each["place"], *counts(each)) for each in found["devices"]] == [
        ("0:0", 20, 0, 1),
        ("0:1", 20, 0, 1),
    ]
    assert found["verdict"].startswith("None of 40 runs failed. A fault that comes less often")
    assert [(each["values"], each["differing"]) for each in found["differences"]] == [(64, 0)] * 3
    assert found["verdict"].endswith(" and Oclgrind.")


def test_a_small_overrun_is_a_failure_on_a_device(capsule, on_pocl):
    found = on_pocl(capsule(OVERRUN), "--times", 3, exit_code=3)
    assert counts(found["devices"][0]) == (3, 3, 1)
    assert found["devices"][0]["failures_by_kind"] == {"wrote outside argument `a`": 3}
    (finding,) = found["findings"]
    assert [finding[field] for field in ("kernel", "argument", "line", "cause")] == [
        *("trial", "a", 4, "buffer_overrun")
    ]
    assert finding["text"] == SOURCE.splitlines()[3].strip()


def test_a_crash_is_counted_for_each_run_when_told_to_go_on(capsule, on_pocl):
    (device,) = on_pocl(capsule(CRASH), "--times", 2, "--keep-going", exit_code=3)["devices"]
    assert counts(device) == (2, 2, 0)
    assert device["failures_by_kind"] == {"crashed (Segmentation fault)": 2}


def test_a_device_is_left_at_the_first_fault_that_kills_its_context(capsule, on_pocl, monkeypatch):
    for name, value in layer_env(stray_kernel="trial").items():
        monkeypatch.setenv(name, value)
    found = on_pocl(capsule(HEALTHY), "--times", 5, exit_code=3)
    (device,) = found["devices"]
    assert (*counts(device), device["stopped_at_fault"]) == (1, 1, 0, True)
    assert "lost the context (clFinish gave " in next(iter(device["failures_by_kind"]))
    assert found["groups_run"] == 8
    assert "One device cannot tell" in found["verdict"]


def test_a_hang_ends_at_the_time_limit(capsule, on_pocl):
    found = on_pocl(capsule(HANG), "--timeout", 0.3, exit_code=3)
    assert found["devices"][0]["failures_by_kind"] == {"did not end within 300 ms": 1}
    assert "time limit" in found["obstacle"]


def test_a_build_that_fails_is_no_failure_of_the_device(capsule, on_pocl):
    found = on_pocl(capsule(HEALTHY, options=""))
    assert counts(found["devices"][0]) == (0, 0, 0)
    assert "undeclared identifier 'STEP'" in found["devices"][0]["obstacle"]
    assert "shows nothing" in found["verdict"]


def test_without_source_what_the_guards_saw_is_still_told(capsule):
    overrun = Finding("buffer_overrun", 0, access="write", bytes_outside=4)
    text = cltrace("replay", capsule(OVERRUN, files=[], overruns=[overrun])).stdout
    assert "past the end of its argument `a`" in text
    assert "found when the capsule was saved" in text
    assert "made from a binary" in text


def test_a_line_that_was_saved_is_told_where_oclgrind_cannot_run(capsule):
    examination = Examination([Finding("buffer_overrun", 0, file=1, line=1)], 8, 2)
    path = capsule(OVERRUN, options="-Xclang \x1b[2J", examination=examination)
    result = cltrace("replay", path)
    assert "line 1 of lib/modes.h:  enum {" in result.stdout
    assert "the allow-list lacks it: -Xclang and \\x1b[2J" in result.stderr


CARDS = [
    ListedDevice("0:0", "Oclgrind Simulator", "Oclgrind", "21.10", True, True, None),
    ListedDevice("1:0", "NVIDIA H100", "NVIDIA CUDA", "580", False, True, "0000:3b:00.0"),
    ListedDevice("1:1", "NVIDIA H100", "NVIDIA CUDA", "580", False, True, "0000:af:00.0"),
    ListedDevice("2:0", "pthread-Xeon", "Portable Computing Language", "3.0", True, False, None),
]


@pytest.fixture
def cards(monkeypatch):
    monkeypatch.setattr(replay, "find_devices", lambda: (CARDS, None))


@pytest.mark.parametrize(
    ("name", "places"),
    [
        ("1:1", ["1:1"]),
        ("0", ["1:0"]),
        (" h100 ", ["1:0", "1:1"]),
        ("100", ["1:0", "1:1"]),
        ("GPU", ["1:0", "1:1"]),
        ("pocl", ["2:0"]),
        ("00000000:AF:00.0", ["1:1"]),
        ("3b:00.0", ["1:0"]),
        ("all", ["1:0", "1:1", "2:0"]),
    ],
)
def test_a_device_is_named_as_people_know_it(capsule, cards, name, places):
    found = replayed(capsule(HEALTHY, files=[]), "--device", name)
    assert [each["place"] for each in found["devices"]] == places


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--device", "radeon"], "no device matches 'radeon'; there is 1:0 (NVIDIA H100), "),
        (["--device", ""], "no device matches ''"),
        (["--times", "2"], "--times needs a --device"),
        (["--script", "other.capsule"], "names a capsule"),
        (["--script", "missing/a.py"], "cannot write it"),
    ],
)
def test_a_bad_option_is_named(capsule, cards, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in cltrace("replay", capsule(HEALTHY), *options, exit_code=1).stderr


def test_a_damaged_capsule_gets_one_line(capsule):
    path = capsule(HEALTHY)
    path.write_bytes(path.read_bytes()[:-9])
    result = cltrace("replay", path, exit_code=1)
    assert result.output == f"Error: {path}: the capsule is cut short; was it copied whole?\n"


@pytest.mark.skipif(version("pyopencl") < "2025", reason="it cannot make a 1D image array")
def test_images_of_one_dimension_reach_a_device(tmp_path, on_pocl):
    source = """kernel void k(write_only image1d_t line, read_only image1d_array_t lines,
                              global int *a) {
        write_imagef(line, 3, (float4)1);
        a[get_image_array_size(lines) != 6] = 1;
    }"""
    line, lines = (
        Argument(memory=SavedMemory(16 * layers, -kind, image=Image(kind, *FLOATS, [4, layers, 1])))
        for kind, layers in ((IMAGE_1D, 1), (IMAGE_1D_ARRAY, 6))
    )
    path = make_capsule(tmp_path / "k.capsule", source, (1,), line=line, lines=lines, a=Unsaved(4))
    found = on_pocl(path)
    assert (found["obstacle"], counts(found["devices"][0])) == (None, (1, 0, 1))


EVERY_KIND = '''#include "a'\\.h"
// """ \\x00 \u202e
kernel void lot(global float *out, global int *whole, global int *part, global int *zeros,
                global int *nothing, local int *tile, read_only image2d_t picture,
                sampler_t sampler, Pair pair, float scale) {
    int i = get_global_id(0);
    tile[0] = whole[32] = 5;
    out[i] += tile[0] + zeros[3] + !nothing + pair.b * scale + ((volatile global int *)part)[0];
    out[i] += read_imagef(picture, sampler, (int2)(9, 1)).x * GAIN;
}
'''


def test_every_kind_of_argument_reaches_a_device_and_a_script(tmp_path, on_pocl):
    memory = np.arange(64, dtype=np.int32)
    injected = '"""\nraise SystemExit("text became code") # \\'
    path = make_capsule(
        tmp_path / "lot.capsule",
        EVERY_KIND,
        (1,),
        headers={"a'\\.h": "typedef struct { int a, b; } Pair; // \\\n"},
        launch={"options": "-DGAIN=100", "global_offset": [2], "site": Site(injected, 1)},
        out=np.array([0.1, -0.0, 1000], np.float32),
        whole=Part(memory, 0, 256),
        part=Part(memory, 128, 128),
        zeros=Unsaved(64),
        nothing=None,
        tile=Local(4),
        picture=Picture(np.arange(6, dtype=np.float32).reshape(2, 3)),
        sampler=Sampler(0, 0x1131, 0x1140),
        pair=Argument(injected, injected, value=np.int32([1, 8]).tobytes().hex()),
        scale=np.float32(0.5),
    )
    script = tmp_path / "bug.py"
    found = on_pocl(path, "--script", script)
    assert (found["findings"], found["obstacle"]) == ([], None)
    assert counts(found["devices"][0]) == (1, 0, 1), found

    path.unlink()
    assert {stat.S_IMODE(each.stat().st_mode) for each in tmp_path.iterdir()} == {0o600}
    assert "cltrace" not in script.read_text()
    check = (
        "import runpy, sys; made = runpy.run_path(sys.argv[1]); out = made['np'].empty(3, 'f'); "
        "made['cl'].enqueue_copy(made['queue'], out, made['arguments'][0]); print(*out)"
    )
    command = [sys.executable, "-c", check, script]
    printed = subprocess.check_output(command, env=clean_environment(), text=True)
    assert printed.splitlines()[-1] == f"0.1 -0.0 {1000 + 5 + 1 + 4 + 5 + 500}.0"


def test_a_script_replaces_only_an_earlier_script(tmp_path):
    source = "kernel void fill(global int *a) { a[0] = 1; }"
    capsule = make_capsule(tmp_path / "fill.capsule", source, (1,), a=np.zeros(1, np.int32))
    (mine := tmp_path / "app.py").write_text("print('mine')")

    for _ in range(2):
        cltrace("replay", capsule, "--script", tmp_path / "repro.py")
    refused = cltrace("replay", capsule, "--script", mine, exit_code=1)

    assert "is no replay's script" in refused.stderr
    assert mine.read_text() == "print('mine')"
    assert "`cltrace replay` runs" in cltrace("explain", capsule, exit_code=1).stderr
