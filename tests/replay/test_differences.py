"""Outputs against each other, and what may be said of them."""

import json

import numpy as np
import pytest

from cltrace.capsule.file import Capsule
from cltrace.replay.differences import OCLGRIND, Agreement, differences_in, freedoms_of
from tests.debug.running import debug
from tests.diff.pipeline import BODY, KERNELS
from tests.support.capsules import make_capsule
from tests.support.drivers import intel_environment, pocl_library
from tests.support.programs import Lab, cltrace

VALUES = np.linspace(-1, 1, 65, dtype=np.float32)
ROUNDED = VALUES * np.float32(1 + 2**-22) + np.float32(1e-9)
WRONG = np.where(np.arange(65) == 64, 1.5, VALUES).astype(np.float32)


def agreement(place, outputs, body=""):
    source = f"kernel void k(global float *out) {{ {body} }}"
    path = make_capsule(place / "k-1.capsule", source, (65,), out=VALUES)
    for name, values in outputs.items():
        (place / name).mkdir()
        values.tofile(place / name / "output-0")
    with Capsule(path) as capsule:
        differences = differences_in(capsule.launch, {name: place / name for name in outputs})
        return Agreement(differences, freedoms_of(capsule))


def test_it_counts_the_values_that_differ_and_says_by_how_much(tmp_path):
    one, other = VALUES.copy(), WRONG.copy()
    one[:2], other[0] = np.nan, np.nan
    (found,) = agreement(tmp_path, {"a": one, "b": other}).differences
    assert (found.devices, found.argument, found.values) == (["a", "b"], "out", 65)
    assert (found.differing, found.largest, found.relative) == (2, 0.5, 1)


@pytest.mark.parametrize(
    ("outputs", "body", "is_finding", "words"),
    [
        ({"a": VALUES, "b": VALUES}, "", False, "the same on a and b"),
        ({"a": VALUES, "b": ROUNDED}, "", False, "only by rounding, which is no fault"),
        ({"a": VALUES, "b": WRONG}, "// native_sin", True, "cannot say which is right"),
        ({"a": VALUES, "b": WRONG, OCLGRIND: ROUNDED}, "", True, "on b, while the others agree"),
        (
            {"a": VALUES, "b": WRONG},
            "native_sin(0);",
            True,
            "no fault of a device: the program uses",
        ),
        ({"a": VALUES, OCLGRIND: WRONG}, "native_sin(0);", False, "native_sin, whose accuracy"),
        ({"a": VALUES, "b": WRONG}, "atomic_inc(0);", False, "atomics, whose order varies"),
    ],
)
def test_the_verdict_claims_no_more_than_they_show(tmp_path, outputs, body, is_finding, words):
    found = agreement(tmp_path, outputs, body)
    assert words in found.verdict
    assert found.is_finding == is_finding


@pytest.mark.slow
def test_pocl_against_intels_runtime(tmp_path, monkeypatch):
    intel = intel_environment()
    on_pocl, on_intel = Lab(tmp_path / "pocl"), Lab(tmp_path / "intel")
    debug(on_pocl, KERNELS, BODY, exit_code=0)
    debug(on_intel, KERNELS, BODY, exit_code=0, PLATFORM="Intel", **intel)
    said = cltrace("diff", on_pocl.folder, on_intel.folder).stdout
    assert "Lined up 8 launches: no output is beyond the tolerance of 0.0001" in said

    (vendors := tmp_path / "vendors").mkdir()
    for number, library in enumerate((pocl_library(), intel["OCL_ICD_VENDORS"])):
        (vendors / f"{number}.icd").write_text(f"{library}\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(vendors))
    monkeypatch.setenv("LD_LIBRARY_PATH", intel["LD_LIBRARY_PATH"])
    source = """kernel void f(global float *a) {
        a[get_global_id(0)] = native_sin(a[get_global_id(0)] * 1e6f); }"""
    path = make_capsule(tmp_path / "f-1.capsule", source, (4096,), a=np.arange(4096, dtype="f4"))
    found = json.loads(cltrace("replay", path, "--device", "all", "--json", exit_code=3).stdout)
    first = found["differences"][0]
    assert (first["values"], first["differing"] > 4000, first["largest"] > 1e-3) == (
        4096,
        True,
        True,
    )
    assert "native_sin, whose accuracy each driver chooses" in found["verdict"]
