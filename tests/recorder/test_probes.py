"""A program that looks for a device and finds none leaves a failure; routine probing does not."""

import subprocess
from pathlib import Path

import pytest

from tests.recorder.observing import header, needs_pyopencl, run_beside_untraced, source_at
from tests.recorder.test_other_callers import second_loader  # noqa: F401
from tests.support.tools import require_tool

TRY = """
import pyopencl as cl
try:
    print({})
except cl.Error as error:
    print(error)
"""
# Asks for a GPU twice, the count first; then for the type in its argument, or for a context.
IN_C = """
#include <stdio.h>
#include <stdlib.h>
int clGetPlatformIDs(unsigned, void **, unsigned *);
int clGetDeviceIDs(void *, unsigned long, unsigned, void **, unsigned *);
void *clCreateContextFromType(void *, unsigned long, void *, void *, int *);
int main(int count, char **words) {
    void *platform, *device;
    unsigned found = 0;
    int code = clGetPlatformIDs(0, NULL, &found), type = atoi(words[count - 1]);
    if (!code) code = clGetPlatformIDs(1, &platform, NULL);
    if (!code && clGetDeviceIDs(platform, 4, 0, NULL, &found)) {
        void *properties[] = {(void *)0x1084, platform, NULL};
        if (count > 2) clCreateContextFromType(properties, type, NULL, NULL, &code);
        else code = clGetDeviceIDs(platform, type, 1, &device, NULL);
    }
    printf("%d\\n", code);
}
"""
# Khronos's loader starts its layers even with no driver, as this does. ocl-icd never loads them.
LOADER_WITHOUT_DRIVERS = """
#include <dlfcn.h>
#include <stdlib.h>
static int no_platform() { return -1001; }
int main(void) {
    int (*below[149])(), (**table)();
    unsigned count = 149, found;
    while (count--) below[count] = no_platform;
    int (*init)() = dlsym(dlopen(getenv("OPENCL_LAYERS"), RTLD_NOW), "clInitLayer");
    init(149, below, &count, &table);
    return table[0](0, NULL, &found) != -1001;
}
"""
CPU, GPU = "2", "4"


def failures(lab):
    calls = lab.calls() if lab.recordings() else []
    return [(call["api"], call["code"]) for call in calls if call["code"]]


@pytest.fixture
def no_drivers(lab):
    (empty := lab.place / "empty").mkdir()
    return {"OCL_ICD_VENDORS": empty}


@pytest.mark.parametrize("probe", ["cl.get_platforms()", "cl.create_some_context(False)"])
def test_no_platform_is_one_failure(lab, no_drivers, probe):
    run_beside_untraced(lab, TRY.format(probe), prelude=False, env=no_drivers)

    assert failures(lab) == [("clGetPlatformIDs", -1001)]
    assert header(lab).ending.how == "exit"


@pytest.mark.parametrize(
    ("probe", "env", "api"),
    [
        ("cl.Context(dev_type=cl.device_type.GPU)", {}, "clCreateContext"),
        ("cl.create_some_context(False)", {"POCL_DEVICES": "none"}, "clGetDeviceIDs"),
        pytest.param(
            *("cl.create_some_context(False)", {"PYOPENCL_CTX": "0:H100"}, "clGetDeviceIDs"),
            marks=needs_pyopencl(2025, 1),  # older ones match no name against a lone device
        ),
    ],
)
def test_no_device_for_a_context_is_one_failure_with_its_line(lab, probe, env, api):
    run_beside_untraced(lab, TRY.format(probe), prelude=False, env=env)

    assert failures(lab) == [(api, -1)]
    assert probe in source_at(lab.calls()[-1]["user_site"])


def test_an_empty_list_of_devices_leaves_nothing(lab):
    probe = "cl.get_platforms()[0].get_devices(cl.device_type.GPU)"

    assert lab.run(TRY.format(probe), prelude=False).stdout == "[]\n"
    assert lab.recordings() == []


@pytest.mark.parametrize(
    ("arguments", "recorded"),
    [
        ([GPU], [("clGetDeviceIDs", -1)]),
        ([CPU], []),
        (["context", GPU], [("clCreateContext", -1)]),
        (["context", CPU], []),
    ],
)
def test_a_c_program_fails_only_if_it_finds_nothing(
    lab,
    second_loader,  # noqa: F811
    arguments,
    recorded,
):
    loader, program = Path(second_loader["ORIGINAL"]), lab.place / "probe"
    program.with_suffix(".c").write_text(IN_C)
    linking = [loader, f"-Wl,-rpath,{loader.parent}", "-o", program]
    subprocess.run([require_tool("cc"), program.with_suffix(".c"), *linking], check=True)

    plain, traced = (
        subprocess.run(
            [program, *arguments],
            env=lab.command("", traced=each, env=second_loader)["env"],
            capture_output=True,
        )
        for each in (False, True)
    )

    assert (traced.returncode, traced.stdout, traced.stderr) == (0, plain.stdout, plain.stderr)
    assert failures(lab) == recorded


def test_no_platform_is_a_failure_of_a_c_program_too(lab):
    program = lab.place / "probe"
    program.with_suffix(".c").write_text(LOADER_WITHOUT_DRIVERS)
    compiling = [require_tool("cc"), "-std=gnu11", program.with_suffix(".c"), "-ldl", "-o", program]
    subprocess.run(compiling, check=True)

    subprocess.run(program, env=lab.command("")["env"], check=True)

    assert failures(lab) == [("clGetPlatformIDs", -1001)]
