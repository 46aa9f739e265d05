"""What a check at every access costs three kernels, beside compute-sanitizer where there is one."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import Row, open_queue, show

SIDE, GROUP, RUNS = int(os.environ.get("BENCH_SIDE", 4096)), 256, 7
# The same text is OpenCL C and CUDA.
BODIES = {
    "gather": "out[i] = a[index[i]];",
    "stencil": """
        int x = i % side, y = i / side;
        float sum = 0;
        for (int dy = -2; dy <= 2; dy++)
            for (int dx = -2; dx <= 2; dx++)
                sum += a[min(max(y + dy, 0), side - 1) * side + min(max(x + dx, 0), side - 1)];
        out[i] = sum;""",
    "product": """
        int x = i % side, y = i / side;
        float sum = 0;
        for (int k = 0; k < 256; k++) sum += a[y * side + k] * b[k * side + x];
        out[i] = sum;""",
}
_PARAMETERS = (
    "{0} const float *a, {0} const float *b, {0} const int *index, {0} float *out, int side"
)
OPENCL = "".join(
    f"kernel void {name}({_PARAMETERS.format('global')}) {{ int i = get_global_id(0); {body} }}\n"
    for name, body in BODIES.items()
)
_CUDA = "".join(
    f"__global__ void {name}({_PARAMETERS.format('')}) "
    f"{{ int i = blockIdx.x * blockDim.x + threadIdx.x; {body} }}\n"
    for name, body in BODIES.items()
) + (
    f"""
#include <cstdio>
#include <vector>
int main() {{
    const int count = {SIDE} * {SIDE};
    std::vector<int> order(count);
    for (int i = 0; i < count; i++) order[i] = i ^ 1023;
    float *a, *b, *out; int *index;
    cudaMalloc(&a, count * 4), cudaMalloc(&b, count * 4), cudaMalloc(&out, count * 4);
    cudaMalloc(&index, count * 4), cudaMemset(a, 0, count * 4), cudaMemset(b, 0, count * 4);
    cudaMemcpy(index, order.data(), count * 4, cudaMemcpyHostToDevice);
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end);
    for (auto kernel : {{{", ".join(BODIES)}}}) {{
        float least = 1e9, each;
        for (int run = 0; run < 3; run++) {{
            cudaEventRecord(start);
            kernel<<<count / {GROUP}, {GROUP}>>>(a, b, index, out, {SIDE});
            cudaEventRecord(end), cudaEventSynchronize(end);
            cudaEventElapsedTime(&each, start, end);
            least = each < least ? each : least;
        }}
        printf("ms %f\\n", least);
    }}
    return cudaGetLastError();
}}"""
)


def _measure() -> dict[str, tuple[float, float]]:
    """For each kernel, the device's milliseconds, and the seconds that its first launch took."""
    import pyopencl as cl

    context = open_queue().context
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    zeros = np.zeros(SIDE * SIDE, np.float32)
    arrays = (zeros, zeros, np.arange(zeros.size, dtype=np.int32) ^ 1023, zeros)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=each) for each in arrays]
    found = {}
    for kernel in cl.Program(context, OPENCL).build().all_kernels():
        times, began, first = [], time.perf_counter(), 0.0
        for _ in range(RUNS):
            event = kernel(queue, (zeros.size,), (GROUP,), *buffers, np.int32(SIDE))
            event.wait()
            first = first or time.perf_counter() - began
            times.append((event.profile.end - event.profile.start) / 1e6)
        found[kernel.function_name] = statistics.median(times[1:]), first
    return found


def _in_a_process(folder: str, *prefix: str) -> dict[str, list[float]]:
    """With cltrace's cache in `folder`. Inputs are not saved, since that is no part of a check."""
    environment = os.environ | {"XDG_CACHE_HOME": folder, "CLTRACE_CAPSULE_MB": "0.001"}
    command = [*prefix, sys.executable, "-m", "benchmarks.checks", "measure"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    if prefix and f"checked every access of {RUNS * len(BODIES)} launches" not in done.stderr:
        raise SystemExit(done.stderr)
    return dict(json.loads(done.stdout.splitlines()[0]))


def _under_the_sanitizer(folder: str) -> list[float] | None:
    path = os.environ["PATH"] + ":/usr/local/cuda/bin"
    compiler, sanitizer = (shutil.which(x, path=path) for x in ("nvcc", "compute-sanitizer"))
    if not (compiler and sanitizer):
        return None
    (source := Path(folder, "kernels.cu")).write_text(_CUDA)
    program = source.with_suffix("")
    subprocess.run([compiler, "-O3", "-arch=native", source, "-o", program], check=True)
    lines = subprocess.check_output([sanitizer, "--tool", "memcheck", program], text=True)
    return [float(each.split()[1]) for each in lines.splitlines() if each.startswith("ms ")]


def run() -> list[Row]:
    with tempfile.TemporaryDirectory(prefix="cltrace-bench-") as folder:
        debug = [sys.executable, "-m", "cltrace", "debug", "--timeout", "0.001", "--dir"]
        plain = _in_a_process(folder)
        checked, cached = (_in_a_process(folder, *debug, f"{folder}/{x}", "--") for x in "ab")
        sanitized = _under_the_sanitizer(folder)
    rows = []
    for at, name in enumerate(BODIES):
        (base, first), cost = plain[name], checked[name][0]
        measured = f"{base:.2f} ms; checked {cost / base:.2f}x"
        if sanitized:
            ratio = sanitized[at] / cost
            measured += (
                f"; compute-sanitizer {sanitized[at] / base:.0f}x, or {ratio:.0f} times that"
            )
        added = (each[name][1] - first for each in (checked, cached))
        rows += [(f"The {name} on {open_queue().device.name}", measured)]
        rows += [("  its first launch takes longer by", "{:.2f} s; cached {:.2f} s".format(*added))]
    return rows


if __name__ == "__main__":
    if sys.argv[1:] == ["measure"]:
        print(json.dumps(_measure()))
    else:
        show(run())
