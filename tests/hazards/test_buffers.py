import signal

from tests.hazards.found import hazards, source_at, verdicts
from tests.support.cases import gpu, said, suspects
from tests.support.synthetic import LAUNCH, Synthetic, use


def test_a_read_of_a_buffer_that_nothing_wrote_names_both_lines(lab):
    lab.run(
        """
        result = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096)
        launch("blur")
        cl.enqueue_copy(queue, host, result)
        """
    )

    (hazard,) = hazards(lab)

    assert (hazard["cause"], hazard["confidence"]) == ("unwritten_buffer", "confirmed")
    assert [source_at(site)[:12] for site in hazard["sites"]] == ["cl.enqueue_c", "result = cl."]


def test_a_copy_from_a_block_that_a_pool_hands_out_again_is_unwritten_too(lab):
    lab.run(
        """
        import pyopencl.tools
        pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
        cl.enqueue_copy(queue, pool.allocate(4096), host)
        cl.enqueue_copy(queue, data, pool.allocate(4096), byte_count=4096)
        """
    )

    assert verdicts(lab) == [("unwritten_buffer", "confirmed")]


def test_whatever_may_have_written_a_buffer_keeps_it_quiet(lab):
    lab.run(
        """
        def mapped(buffer):
            array, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 0, 4, np.int32)
            array.base.release(queue)
        for write in (
            lambda buffer: launch("blur", 1, buffer),
            lambda buffer: launch("blur", 1, buffer[1024:2048]).wait(),
            lambda buffer: cl.enqueue_copy(queue, buffer, host[:4]),
            lambda buffer: cl.enqueue_copy(queue, buffer, data),
            lambda buffer: cl.enqueue_fill_buffer(queue, buffer, np.int32(0), 0, 4096),
            mapped,
        ):
            write(buffer := allocate(4096))
            cl.enqueue_copy(queue, host, buffer)
        cl.enqueue_copy(queue, host, data[:4096])
        shared = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=np.ones(1024, np.int32))
        cl.enqueue_copy(queue, host, shared)
        with cltrace.expected_errors():
            cl.enqueue_copy(queue, host, allocate(4096))
        """
    )

    assert verdicts(lab) == []


def test_a_launch_with_a_released_argument_names_it_and_its_lines(lab):
    program = """
        import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        gone = allocate(4096)
        kernels["three"].set_args(data, gone, data)
        gone.release()
        cl.enqueue_nd_range_kernel(queue, kernels["three"], (1,), None).wait()
    """
    # What a driver does with it is undefined.
    done = lab.run(program, exit_code=None, env={"MALLOC_PERTURB_": 165})

    (hazard,) = hazards(lab)

    assert (hazard["cause"], hazard["confidence"]) == ("released_buffer", "confirmed")
    assert hazard["summary"].startswith("Argument 2 (counting from 1) of kernel three")
    *_, given, released = map(source_at, hazard["sites"])
    assert ("set_args" in given, released) == (True, "gone.release()")
    causes = [incident["cause"] for incident in lab.explain()]
    assert causes == (["released_buffer"] if done.returncode else [])


def test_an_argument_that_is_replaced_or_still_held_is_quiet(lab):
    lab.run(
        """
        for _ in range(3):
            launch("blur", 1, allocate(4096))
        first = allocate(4096)
        kernels["warp"].set_args(first)
        second = cl.Buffer.from_int_ptr(first.int_ptr)
        first.release()
        cl.enqueue_nd_range_kernel(queue, kernels["warp"], (1,), None).wait()
        """
    )

    assert verdicts(lab) == []


def crash_after_hazard(lab, buffer, **ending):
    process = Synthetic(lab.folder)
    elsewhere = process.define("site", file="app.py", line=99)
    process.hazard(
        "released_buffer", "confirmed", buffer=7, calls=[{"api": LAUNCH, "site": elsewhere}]
    )
    process.launch("warp", uses=[use(buffer)])
    process.beat()
    process.end(**ending)
    return lab.explain()[-1]


def test_a_released_buffer_is_the_cause_only_of_a_crash_in_a_launch_that_had_it(lab):
    assert crash_after_hazard(lab, 7, signal=signal.SIGSEGV)["cause"] == "released_buffer"
    assert crash_after_hazard(lab, 7, signal=signal.SIGXCPU)["cause"] == "process_died"
    unrelated = crash_after_hazard(lab, 8, signal=signal.SIGSEGV)
    assert (unrelated["cause"], "hazard" in said(unrelated)) == ("process_died", False)


def test_a_race_on_the_buffer_of_a_later_fault_is_its_evidence(lab):
    program = """
        launch("blur"); cl.enqueue_copy(cl.CommandQueue(context), host, data); queue.finish()
        launch("warp"); fails(queue.finish)
    """
    lab.run(program, env=gpu(lab, stray_kernel="warp"))

    (incident,) = lab.explain()

    assert (incident["cause"], suspects(incident)) == ("kernel_fault", ["warp"])
    assert "A hazard came first (missing_dependency, likely)" in said(incident)
