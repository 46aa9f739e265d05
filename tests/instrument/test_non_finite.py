"""One kernel with a case on each line, whose comment says what a twin should note of it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from cltrace.instrument import macros
from cltrace.instrument.kernels import ParsedProgram
from cltrace.instrument.non_finite import NonFiniteValues
from cltrace.instrument.notes import NOTES_BYTES, notes_in
from cltrace.instrument.program import File, program_of
from cltrace.instrument.strays import REPORT_BYTES

# `a` is 0, 1, 2, ... and then NaN. A case that is noted in `helper` has the line of that.
SOURCE = """\
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define RATIO(x, y) ((x) / (y))
typedef struct { float x; } box;
float helper(float x) { return sqrt(x - 9); }
kernel void k(global float *a, global float *out, int choice) {
  local float shared[2];
  float zero = a[0], best = INFINITY, sum = 0;
  switch (choice) {
  case 0: out[0] = zero / zero + 1; break; // STORED NaN
  case 1: out[0] = RATIO(1, zero); break; // STORED Inf
  case 2: out[0] = helper(a[1]) * 2; break; // STORED NaN helper
  case 3: out[0] = 1; out[0] /= zero; break; // STORED Inf
  case 4: for (int i = 0; i < 9; i++) sum += MAXFLOAT / 2; out[0] = sum; break; // STORED Inf
  case 5: vstore4(log(vload4(0, a) - 1.5f), 0, out); break; // STORED NaN
  case 6: ((global double2 *)out)[0].y = acos(2.0 + zero); break; // STORED NaN
  case 7: vstore_half(a[1] * 70000, 0, (global half *)out); break; // STORED Inf
  case 8: ((global float3 *)out)[0] = vload3(0, a) / zero; break; // STORED NaN
  case 9: out[0] = best - best; break; // STORED NaN
  case 10: shared[0] = 1 / zero; break; // SHARED Inf
  case 11: ((global box *)out)[0] = (box){zero / zero}; break; // MADE NaN
  case 12: out[0] = a[63] * 2; break; // UNEXPLAINED NaN
  case 13: sum = zero / zero; out[0] = isnan(sum) ? NAN : sum; break; // MEANT NaN
  case 14: out[0] = best; break; // MEANT Inf
  case 15: out[0] = 0.0f / 0.0f; break; // MEANT NaN
  case 16: out[0] = as_float(choice - 17) + 1; break; // MEANT NaN
  case 17: vstore2((float2)(nan(0u), 1), 0, out); break; // MEANT NaN
  case 18: ((global double *)out)[0] = NAN; break; // MEANT NaN
  case 19: out[0] = fmin(best, a[2]) + 1; vstore_half(65000.0f, 4, (global half *)out); break; //
  }
}"""
CASES = [
    (number, line.partition("//")[2].split())
    for number, line in enumerate(SOURCE.splitlines(), 1)
    if "case" in line
]


def test_each_value_is_put_down_to_what_made_it():
    command = [sys.executable, "-m", __spec__.name]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]

    for (line, wanted), notes in zip(CASES, json.loads(done.stdout), strict=True):
        if not wanted:
            assert not notes
            continue
        assert notes.get(" ".join(wanted[:2])) == (4 if "helper" in wanted else line), notes
        assert wanted[0] == "STORED" or not any("STORED" in each for each in notes), notes


def _main():
    import pyopencl as cl

    queue = cl.CommandQueue(cl.create_some_context(False))

    def build(text, name):
        return cl.Kernel(cl.Program(queue.context, text).build(["-w"], cache_dir=False), name)

    def given(array):
        return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    def run(kernel, size, *rest):
        kernel(queue, (1,), (1,), buffer := given(result := np.zeros(size, np.uint8)), *rest)
        cl.enqueue_copy(queue, result, buffer)
        return bytes(result)

    program = program_of([File("", SOURCE.encode(), {})], "")
    asking = build(macros.question(macros.names_to_ask(program)), macros.KERNEL)
    answers = macros.read_answer(run(asking, macros.ANSWER_BYTES).split(b"\0")[0].decode())
    twin = ParsedProgram(program, answers).twin("k", NonFiniteValues)
    kernel, a = build(twin.source, "k"), np.array([*range(63), np.nan], np.float32)
    bounds = [np.array([0, a.nbytes], np.uint64).tobytes()] * 2
    found = []
    for choice in range(len(CASES)):
        arguments = *bounds, given(a), given(a), np.int32(choice)
        notes = notes_in(run(kernel, REPORT_BYTES + NOTES_BYTES, *arguments)[REPORT_BYTES:])
        found.append({name: twin.sites[site].line for name, (site, _) in notes.items()})
    print(json.dumps(found))


if __name__ == "__main__":
    _main()
