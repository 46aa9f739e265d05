"""The application or the exporter, killed or stopped at the worst moments."""

import random
import signal
import threading
import time

import pytest

from cltrace.recording import layout
from cltrace.recording.reader import Recording
from cltrace.recording.stream import Stream, calls_in_order
from tests.support.cases import gpu
from tests.support.exporter import running_exporter
from tests.support.programs import PRELUDE, resume, until_paused
from tests.support.scale import scaled
from tests.support.synthetic import Synthetic

KILLS = scaled(60, 200)
# The parent never touches OpenCL, so each child can, without the cost of starting Python.
KILLER = f"""
import mmap, random
chance, returned = random.Random(6), memoryview(mmap.mmap(-1, 8)).cast("Q")
for _ in range({KILLS}):
    returned[0] = 0
    if (child := os.fork()) == 0:
        queue = cl.CommandQueue(context := cl.Context(cl.get_platforms()[0].get_devices()[:1]))
        data = allocate(2**16)
        for step in range(1, 2**16):
            cl.enqueue_copy(queue, data, np.zeros(step, "u1"), is_blocking=step % 3 == 0)
            returned[0] = step
    target = chance.choice([1, 30, 1200]) * chance.random()
    while returned[0] < target:
        time.sleep(1e-4)
    time.sleep(chance.random() * 2e-3)
    os.kill(child, signal.SIGKILL); os.waitpid(child, 0)
    print(child, returned[0])
"""


def test_every_call_that_returned_is_on_record_after_a_kill_at_any_moment(lab):
    program = PRELUDE.removesuffix("set_up()\n") + KILLER
    done = lab.run(program, prelude=False, env={"CLTRACE_RING_MB": 0.1})
    returned = dict(map(int, line.split()) for line in done.stdout.splitlines())

    wrapped = 0
    assert len(lab.recordings()) == len(returned) == KILLS
    for path in lab.recordings():
        with Recording(path) as recording:
            stream = Stream(recording)
            calls = [call for call in calls_in_order(stream) if call.api == "clEnqueueWriteBuffer"]
        steps = [call.bytes for call in calls if call.code == 0]
        last = returned[recording.identity.pid]
        if stream.lost:
            wrapped += 1
            assert len(steps) > recording.slots // 7
            steps = steps[-recording.slots // 7 :]
        assert steps == list(range(steps[0] if stream.lost else 1, steps[-1] + 1))
        assert steps[-1] in (last, last + 1)
    assert KILLS / 20 < wrapped < KILLS * 19 / 20


@pytest.mark.slow
def test_no_incident_is_lost_or_doubled_when_the_exporter_is_killed_under_load(lab):
    processes = [Synthetic(lab.folder, ring_mb=30) for _ in range(3)]
    stop, faults, launches = threading.Event(), [0], [0]

    def load():
        while not stop.wait(scaled(0.06, 0.02)) and faults[0] < scaled(200, 1500):
            process = processes[faults[0] % 3]
            for end in (process.finish, process.fault):
                for _ in range(20):
                    process.launch("warp")
                end()
            faults[0], launches[0] = faults[0] + 1, launches[0] + 40

    chance, served = random.Random(6), 0
    writer = threading.Thread(target=load)
    writer.start()
    try:
        for _ in range(scaled(4, 10)):
            with running_exporter(lab) as exporter:
                assert served <= (served := exporter.value("cltrace_errors_total"))
                time.sleep(chance.random() * 0.6)  # the random moment, not a wait for anything
                exporter.process.kill()
            assert isinstance(lab.explain(path=lab.state), list)
    finally:
        stop.set()
        writer.join()
    for process in processes:
        process.end()

    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)
        exporter.wait_for("cltrace_incidents_total", faults[0])
        assert exporter.value("cltrace_errors_total") == faults[0] > 20
        assert exporter.value("cltrace_calls_total", api="clEnqueueNDRangeKernel") == launches[0]
    assert {i["id"] for i in lab.explain(path=lab.state)} == {i["id"] for i in lab.explain()}
    assert lab.sizes(path=lab.state)["warp"]["failures"] == faults[0]


def test_while_the_exporter_is_stopped_the_ring_may_wrap_many_times(lab):
    program = """
        pause()
        launch("load").wait()
        stuck = cl.CommandQueue(context)
        layer(slow_kernel="blend")
        kernels["blend"](stuck, (2,), (1,), data)
        threading.Thread(target=stuck.finish, daemon=True).start()
        for name in ("blur", "sharpen"):
            launch(name).wait()
        fails(kernels["tile"], queue, (1,), (1,), data, cl.LocalMemory(2**30))
        for step in range(30_000):
            launch("store")
            if step % 100 == 0:
                fails(allocate, 0); queue.finish()
        queue.finish()
        import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()
    """
    env = gpu(lab, slow_kernel="") | {"CLTRACE_RING_MB": 0.1}
    with running_exporter(lab, "--stall-seconds", 600) as exporter:
        with lab.running(program, env=env) as process:
            until_paused(process)
            exporter.wait_for("cltrace_calls_total", 1, api="clCreateBuffer")
            exporter.process.send_signal(signal.SIGSTOP)
            try:
                resume(process)
                assert process.wait(120) == -signal.SIGABRT
            finally:
                exporter.process.send_signal(signal.SIGCONT)
        exporter.wait_until_read(lab)
        assert exporter.value("cltrace_errors_total", code="CL_INVALID_BUFFER_SIZE") == 300
        assert exporter.value("cltrace_errors_total", code="CL_OUT_OF_RESOURCES") == 1
        read, lost = (exporter.value(f"cltrace_records{n}_total") for n in ("", "_lost"))

    with Recording(lab.recordings()[0]) as recording:
        ring = memoryview(recording.section("ring")).cast("Q")
        assert read + lost == max(ring[:: layout.RECORD_SIZE // 8])
        assert lost > 20 * recording.slots
    first, *_, death = lab.explain(path=lab.state)
    assert (first["cause"], death["cause"]) == ("launch_limits", "process_died")
    assert (death["api"], [s["kernel"] for s in death["suspects"]]) == ("clFinish", ["blend"])
    history = [call["kernel"] for call in lab.calls() if call["kernel"]]
    assert history[:5] == ["load", "blend", "blur", "sharpen", "tile"]
