"""Makes a release's fixtures: what it stores of a few troubled programs, and what it says of that.

    python -m tests.compatibility.freeze WORK TARGET

Paths and the host's name end up in the files, so run it where they are neutral.
"""

import gzip
import json
import os
import shutil
import signal
import sys
from pathlib import Path

from tests.compatibility.answers import QUESTIONS, ask, without_sentences
from tests.debug.running import debug
from tests.diagnosis.test_deaths import NO_CORE, log_about
from tests.support.cases import GIB, gpu
from tests.support.exporter import running_exporter
from tests.support.programs import KERNELS, MIB, Lab, cltrace

FORMS = {
    "recordings": ("recordings", "--kernel-log", "kernel.log", "--watchdog-seconds", "1.2"),
    "state": ("state",),
    "bundle": ("bundle.zip",),
    "debug": ("debug",),
    "debug bundle": ("debug-bundle.zip",),
}

PIPELINE = """
for number in range(3):
    with cltrace.job("frame", size=640 << number, item=f"scan-{number}.tif"):
        launch("load", 1024 << number)
        fails(kernels["blur"], queue, (10,), (3,), data)
        cl.enqueue_copy(queue, host, data)
with cltrace.expected_errors():
    fails(allocate, 0)
for size in (512 * MIB, MIB):
    try:
        probed = allocate(size)
    except cl.Error:
        pass
cl.enqueue_copy(queue, host, probed)
launch("sharpen"); cl.enqueue_copy(cl.CommandQueue(context), host, data); queue.finish()
for _ in range(10):
    cl.Program(context, "kernel void nothing() {}").build()
fails(cl.Program(context, "kernel void broken() { missing; }").build)
layer(slow_kernel="blend", slow_ms=1200)
with cltrace.job("merge"):
    launch("blend", 2).wait()
layer(stray_kernel="warp")
with cltrace.job("frame", size=640, item="scan-3.tif"):
    launch("blur"); launch("warp"); fails(queue.finish)
queue.finish()
"""
LEAKING = """
kept, queues = [], []
for step in range(40):
    kept.append(allocate(4 * MIB))
    queues += [cl.CommandQueue(context), cl.CommandQueue(context)]
    time.sleep(0.06)
launch("store").wait()
print(os.getpid(), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""
RELEASING = """
gone = allocate(4096)
kernels["three"].set_args(data, gone, data)
gate = cl.UserEvent(context)
held = cl.enqueue_nd_range_kernel(queue, kernels["three"], (1,), None, wait_for=[gate])
gone.release()
cl.enqueue_nd_range_kernel(queue, kernels["three"], (1,), None)
os._exit(0)
"""
BUSY = "launch('load').wait(); launch('spin'); time.sleep({}); os.kill(os.getpid(), {})"
MISTAKES = """
kernel void overrun(global float *image) { image[get_global_id(0) + 1] = 1; }
kernel void stray_read(global const float *image, global float *out) {
    out[get_global_id(0)] = image[get_global_id(0) + 1];
}
kernel void racy(global float *sum) { sum[0] += get_local_id(0); }
kernel void unset(global float *out) { local float tile[64]; out[get_global_id(0)] = tile[1]; }
kernel void typed(global float *values) {}
"""
MAKE_MISTAKES = """
with cltrace.job("filter", item="scan-7.tif"):
    overrun(queue, (64,), (64,), ones(64))
    stray_read(queue, (64,), (64,), ones(64), ones(64))
    racy(queue, (64,), (64,), ones(64))
    unset(queue, (64,), (64,), ones(64))
    typed(queue, (1,), None, ones(8, np.float64))
    queue.finish()
"""


def record(lab):
    def run(app, program, exit_code, **env):
        env = {"CLTRACE_APP": app, "CLTRACE_RING_MB": 0.5, **env}
        return lab.run(NO_CORE + program, env=env, exit_code=exit_code)

    lab.run(f"[launch(name).wait() for name in {KERNELS}]", traced=False)
    card = gpu(lab, global_memory=GIB, max_alloc=256 * MIB, enforce_max_alloc=True)
    slurm = {"SLURM_JOB_ID": 37, "SLURM_JOB_ACCOUNT": "imaging"}
    with running_exporter(lab, "--watchdog-seconds", 1.2) as exporter:
        run("pipeline", PIPELINE, 1, CLTRACE_DEVICE_TIMING=1, **card, **slurm)
        leaked = run("leaking", LEAKING, -signal.SIGKILL, _CLTRACE_TREND_SECONDS=0.12, **card)
        log_about(lab, "killed-for-memory.log", int(leaked.stdout))
        run("releasing", RELEASING, 0)
        run("crashing", "launch('load').wait(); launch('crash').wait()", -signal.SIGSEGV)
        run("stopped", BUSY.format(0, signal.SIGTERM), -signal.SIGTERM)
        run("killed", BUSY.format(0, signal.SIGKILL), -signal.SIGKILL)
        run("frozen", BUSY.format(2, signal.SIGTERM), -signal.SIGTERM, CLTRACE_STALL_SECONDS=0.5)
        exporter.wait_until_read(lab)
        exporter.wait_for("cltrace_incidents_total", 1, cause="host_memory_exhausted")
        exporter.wait_for("cltrace_incidents_total", 3, cause="process_died")
        page = exporter.get("/metrics").splitlines()
    return [line for line in page if line.startswith("cltrace_") and "_total" in line.split("{")[0]]


def freeze(work, target):
    lab = Lab(work)
    os.chdir(work)
    counters = record(lab)
    lab.folder = work / "debug"
    debug(lab, MISTAKES, MAKE_MISTAKES, CLTRACE_APP="filters", CLTRACE_RING_MB=0.5)
    cltrace("export", *FORMS["recordings"], "--format", "bundle", "-o", "bundle.zip")
    cltrace("export", "debug", "--format", "bundle", "--capsules", "-o", "debug-bundle.zip")
    answers = {"counters": counters}
    for form, arguments in FORMS.items():
        answers[form] = {each: answer(each, arguments) for each in QUESTIONS}
    answers["capsules"] = {
        str(path): without_sentences(ask("replay", path, exit_code=3)["findings"])
        for path in sorted(Path("debug").glob("*.capsule"))
    }
    for made in (*work.glob("program-*"), *work.glob("exporter-*")):
        shutil.rmtree(made) if made.is_dir() else made.unlink()
    shutil.make_archive(target / "stored", "xztar", work)
    (target / "answers.json.gz").write_bytes(gzip.compress(json.dumps(answers).encode()))


def answer(question, arguments):
    is_judged = question in ("explain", "hazards", "sizes")
    return without_sentences(ask(question, *(arguments if is_judged else arguments[:1])))


if __name__ == "__main__":
    freeze(*(Path(each).absolute() for each in sys.argv[1:]))
