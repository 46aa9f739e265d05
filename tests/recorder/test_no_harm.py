"""The rules under which the recorder runs inside other people's programs."""

import ast
import sys
from pathlib import Path

import pytest

import cltrace
from tests.recorder.observing import run_beside_untraced
from tests.support.cases import gpu
from tests.support.layer import layer_env, read_counts
from tests.support.programs import PRELUDE, resume, until_paused
from tests.support.waiting import wait_for

OBSERVATIONS = """
    import warnings
    def show(call, *args, **options):
        try:
            print(type(call(*args, **options)))
        except Exception as error:
            code = getattr(error, "code", None) if isinstance(error, cl.Error) else None
            print(type(error), code, error.__context__, str(error) if code else "")
    class Mine(cl.Buffer):
        def __init__(self, size):
            super().__init__(context, cl.mem_flags.READ_WRITE, size)
    class MyQueue(cl.CommandQueue):
        pass
    frozen = np.zeros(4); frozen.flags.writeable = False
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        show(launch, "blur"); show(launch, "blur", 1, Mine(64)); show(MyQueue, context)
        show(kernels["blur"], None, (1,), None, data); show(kernels["blur"], queue, 5, None, data)
        show(kernels["blur"], queue, iter([2]), None, data); show(launch, "blur", wait_for=[1])
        show(kernels["blur"], queue, np.array([4]), np.array([2]), data)
        show(kernels["blur"], queue, (-1,), None, data)
        show(kernels["blur"], queue, (1,), None, 1.5)
        show(kernels["blur"], queue, (10,), (3,), data); show(allocate, 0); show(allocate, -1)
        dates = np.zeros(2, "M8[s]")
        for array in (host, host[::2], frozen, bytearray(8), memoryview(host), dates):
            show(cl.enqueue_copy, queue, array, data, is_blocking=False)
        show(cl.enqueue_copy, queue, host, data, device_offset=0); show(cl.wait_for_events, None)
        show(cl.wait_for_events, (launch("load") for _ in range(2))); show(cl.wait_for_events, [])
        print(cl.enqueue_copy(queue, host, data, is_blocking=False).get_ward() is host)
        pixels = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
        show(cl.Image, context, 1, pixels, (4, 4))
        with cl.CommandQueue(context) as closed:
            pass
        closed.finish(); kernels["blur"](closed, (1,), None, data)
        cl.enqueue_copy(closed, host, data)
        spare = allocate(8); spare.release(); show(spare.release)
    queue.finish()
    for warning in caught:
        print(warning.category, os.path.basename(warning.filename), warning.lineno)
    print(type(data), isinstance(Mine(8), cl.MemoryObject), queue.properties, host[:2])
    print(cl.wait_for_events.__name__, cl.get_platforms.__doc__)
    print(threading.active_count(), cl.__loader__.__class__, cl.__spec__.loader.__class__)
"""


def test_results_types_errors_and_warnings_are_the_same(lab):
    lab.run(OBSERVATIONS, traced=False)  # fills pyopencl's caches, whose misses can warn

    plain, traced = (lab.run(OBSERVATIONS, traced=each) for each in (False, True))

    assert (traced.stdout + traced.stderr).splitlines() == (
        plain.stdout + plain.stderr
    ).splitlines()
    assert "UsedAfterExit" in plain.stdout
    assert lab.calls("--failed")


def test_the_exception_is_the_very_object_that_was_raised(lab):
    lab.run(
        """
        raised = ValueError()
        def events():
            raise raised
            yield
        try:
            launch("blur", wait_for=events())
        except ValueError as error:
            assert error is raised and error.__context__ is None
        else:
            raise AssertionError
        """
    )


def test_no_wait_flush_or_queue_property_is_added(lab):
    program = """
        for _ in range(700):
            launch("blur"); cl.enqueue_copy(queue, host, data, is_blocking=False)
        queue.flush(); launch("load").wait(); queue.finish()
    """
    counts = []
    for traced in (False, True):
        (folder := lab.place / f"counts-{traced}").mkdir()
        lab.run(program, traced=traced, env=layer_env(counts=folder))
        counts.append(read_counts(folder))
        del counts[-1]["clGetEventInfo"]

    assert counts[0] == counts[1]


def test_dropping_a_transfer_s_event_still_waits_and_frees_the_host_array(lab):
    lab.run(
        """
        import weakref
        kernel_event = launch("warp")
        target = np.zeros(1024, np.int32)
        watched, result = weakref.ref(target), target[:1]
        event = cl.enqueue_copy(queue, target, data, is_blocking=False)
        del target, event
        assert result[0] == 1 and kernel_event.command_execution_status == 0
        del result
        assert watched() is None
        event = cl.enqueue_copy(queue, resizable := bytearray(8), data, is_blocking=False)
        event.wait()
        resizable.append(0)
        """,
        env=gpu(lab, slow_kernel="warp", slow_ms=300),
    )

    assert [c["implicit"] for c in lab.calls() if c["api"] == "clWaitForEvents"] == [True, False]


def test_no_buffer_host_array_or_queue_is_kept_alive(lab):
    lab.run(
        """
        import gc, weakref
        gc.disable()
        array = np.zeros(64, np.int32)
        buffer = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=array)
        queue = cl.CommandQueue(context)
        buffer.mark, queue.mark = np.zeros(1), np.zeros(1)
        watched = [weakref.ref(each) for each in (array, buffer.mark, queue.mark)]
        launch("blur", 1, buffer).wait()
        fails(kernels["blur"], queue, (10,), (3,), buffer)
        fails(cl.enqueue_copy, queue, np.zeros(999), buffer)
        del array, buffer, queue
        assert [each() for each in watched] == [None] * 3
        """
    )


def test_a_python_that_never_uses_opencl_gets_no_file_thread_or_library(lab):
    program = """
        import os, sys
        assert [name for name in sys.modules if name.startswith(("mmap", "ctypes", "json"))] == []
        assert "libcltrace" not in open("/proc/self/maps").read()
        import cltrace
        with cltrace.job("idle", size=1), cltrace.expected_errors():
            pass
        assert not any(name.startswith(("pyopencl", "numpy")) for name in sys.modules)
        assert "OpenCL" not in open("/proc/self/maps").read()
        assert os.listdir("/proc/self/task") == [str(os.getpid())]
    """
    lab.run(program, prelude=False)

    assert list(lab.folder.iterdir()) == []


def test_importing_pyopencl_makes_no_file_or_thread_and_loads_no_driver(lab):
    program = """
        import os, pyopencl
        print(len(os.listdir("/proc/self/task")), "libpocl" in open("/proc/self/maps").read())
        print([line for line in open("/proc/self/status") if line.startswith("SigCgt")])
    """

    assert "False" in run_beside_untraced(lab, program, prelude=False).stdout
    assert list(lab.folder.iterdir()) == []


def test_what_runs_in_the_application_needs_only_the_standard_library():
    root = Path(cltrace.__file__).parent
    files = [*root.glob("attach/*.py"), *root.glob("shim/boot/*.py"), root / "__init__.py"]
    files += [root / "text.py", root / "recording" / "codes.py"]
    imported = set()
    for file in files:
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module]
                    if isinstance(node, ast.ImportFrom)
                    else [a.name for a in node.names]
                )
                imported.update(name.partition(".")[0] for name in names)

    assert imported - sys.stdlib_module_names == {"cltrace"}


@pytest.mark.parametrize(
    "exception", ["KeyboardInterrupt", "TimeoutError", "TypeError", "KeyError"]
)
def test_exceptions_from_signal_handlers_pass_through_and_tracing_goes_on(lab, exception):
    done = lab.run(
        f"""
        launch("blur").wait()
        raised = caught = 0
        def interrupt(*_):
            global raised
            raised += 1
            raise {exception}("from the handler")
        signal.signal(signal.SIGALRM, interrupt)
        def work(round):
            signal.setitimer(signal.ITIMER_REAL, 1e-5 + round % 97 * 3e-6)
            while raised == caught:
                launch("blur", 1 + round % 2, spare := allocate(64)); launch("load"); launch("load")
                cl.enqueue_copy(queue, host, data, is_blocking=False)
                queue.finish()
            raise AssertionError("an exception was swallowed")
        for round in range(1500):
            try:
                work(round)
            except {exception}:
                caught += 1
        launch("store").wait()
        """
    )

    calls = lab.calls()
    assert done.stderr == ""
    assert [call["status"] for call in calls if call["kernel"] == "store"] == ["complete"]
    assert [call for call in calls if call["code"] is None or call["status"] == "pending"] == []


def test_a_call_is_on_record_before_the_driver_is_entered(lab):
    program = "launch('warp'); cl.enqueue_copy(queue, host, data)"
    env = gpu(lab, slow_kernel="warp", slow_until=lab.place / "go")

    def reads():
        return [call["code"] for call in lab.calls() if call["api"] == "clEnqueueReadBuffer"]

    with lab.running(program, env=env) as process:
        assert wait_for(reads, "the read to begin") == [None]
        (lab.place / "go").touch()
        assert process.wait(60) == 0
    assert reads() == [0]


def test_threads_events_and_disk_are_bounded_and_drops_are_counted(lab):
    program = """
        launch("load").wait()
        threads = len(os.listdir("/proc/self/task"))
        gate = cl.UserEvent(context)
        launch("load", wait_for=[gate])
        launched = (launch("blur") for _ in range(18_000))
        events = [cl.Event.from_int_ptr(each.int_ptr) for each in launched]
        held, let_go = events[16_382].reference_count, events[16_383].reference_count
        assert held == let_go + 1, "the recorder holds 16,384 events"
        assert len(os.listdir("/proc/self/task")) == threads
        pause()
        gate.set_status(0); queue.finish()
    """
    with lab.running(program, env={"CLTRACE_RING_MB": 1}) as process:
        until_paused(process)
        (recording,) = lab.recordings()
        assert recording.stat().st_size < 6.3 * 2**20
        assert [call["status"] for call in lab.calls("--kernel", "load")] == ["pending"]
        resume(process)
        assert process.wait(60) == 0

    assert "unknown" in {call["status"] for call in lab.calls("--kernel", "blur")}


def test_a_released_queue_is_let_go_with_its_commands(lab):
    lab.run(
        """
        gate, queue = cl.UserEvent(context), cl.CommandQueue(context)
        given = launch("blur", wait_for=[gate])
        event = cl.Event.from_int_ptr(given.int_ptr)
        held = event.reference_count
        del given
        assert event.reference_count == held, "the recorder has taken over that reference"
        del queue
        assert event.reference_count == held - 1
        gate.set_status(0); event.wait()
        """
    )

    assert [call["status"] for call in lab.calls("--kernel", "blur")] == ["unknown"]


def test_no_contents_source_or_scalar_values_are_recorded(lab):
    lab.run(
        """
        secret = np.frombuffer(b"CONTENTS" * 8, np.uint8)
        source = "kernel void k(global int *a, long n) { /* SOURCETEXT */ %s }"
        fails(cl.Program(context, source % "typo;").build)
        kernel = cl.Program(context, source % "").build().k
        buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=secret)
        cl.enqueue_copy(queue, buffer, secret)
        kernel(queue, (1,), None, buffer, np.frombuffer(b"SCALARAR", np.int64)[0])
        fails(kernel, queue, (10,), (3,), buffer, np.frombuffer(b"SCALARAR", np.int64)[0])
        """
    )

    recorded = lab.recordings()[0].read_bytes()
    assert b"typo" in recorded
    assert [word for word in (b"CONTENTS", b"SOURCETEXT", b"SCALARAR") if word in recorded] == []


def test_a_program_without_standard_streams_does_not_print_into_the_recording(lab):
    program = "import os; [os.close(n) for n in range(3)]\n" + PRELUDE
    program += (
        "assert not any('.cltrace' in os.path.realpath(f'/proc/self/fd/{n}') for n in range(3))"
    )

    lab.run(program, prelude=False)

    assert lab.calls()


def test_a_forked_child_leaves_its_parent_s_recording_alone(lab):
    lab.run(
        """
        held = cl.enqueue_copy(queue, host, data)
        for leave in (os._exit, sys.exit):
            if os.fork() == 0:
                leave(0)
            assert os.wait()[1] == 0
        launch("blur").wait()
        os.kill(os.getpid(), signal.SIGKILL)
        """,
        exit_code=-9,
    )

    (recording,) = lab.recordings()
    assert recording.read_bytes()[128] == 0, "the children did not mark it as finished"
    assert [call["status"] for call in lab.calls("--kernel", "blur")] == ["complete"]


def test_a_program_may_end_with_work_unfinished(lab):
    done = lab.run("launch('warp')", env=gpu(lab, slow_kernel="warp"))

    assert (done.stderr, lab.explain()) == ("", [])


@pytest.mark.parametrize(
    ("ending", "is_tidied"),
    [
        ("kept.wait()", True),
        ("", False),
        ("import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(queue))", False),
    ],
    ids=["finished", "queue released", "queue kept"],
)
def test_an_exit_is_not_drawn_out_while_the_driver_has_work(lab, ending, is_tidied):
    lab.run(
        f"kept = launch('warp')\n{ending}", env={} if is_tidied else gpu(lab, slow_kernel="warp")
    )

    file = lab.recordings()[0].stat()
    assert (file.st_blocks * 512 < file.st_size / 2) == is_tidied
