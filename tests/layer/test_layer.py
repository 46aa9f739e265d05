"""Each behaviour of the test layer, as real, untraced pyopencl sees it."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.layer import layer_env, read_counts, read_counts_by_pid

REPOSITORY = Path(__file__).resolve().parents[2]
MIB = 1 << 20
COUNTS = Path("counts")
LOG = Path("kmsg")
PRELUDE = "from tests.layer.rig import *\n"


@pytest.fixture(autouse=True)
def _work_in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(program, *, prelude=PRELUDE, exit_status=0, **options):
    """Run `program`, which makes its own assertions, and return all that it printed."""
    finished = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(program)],
        env={**os.environ, **layer_env(**options), "PYTHONPATH": str(REPOSITORY)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert finished.returncode == exit_status, finished.stderr
    return finished.stdout if exit_status == 0 else finished.stderr


def test_counts_survive_an_abrupt_exit():
    program = """
        event = launch("good")
        assert code_of(kernels["good"], queue, (3,), (2,), small) == -54
        queue.flush()
        queue.finish()
        event.wait()
        status(event), event.command_type
        transfers = read(), read(), cl.enqueue_copy(queue, small, host)
        cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        os._exit(0)
    """
    run(program, counts=COUNTS)
    assert read_counts(COUNTS) == {
        "clEnqueueNDRangeKernel": 2,
        "clEnqueueReadBuffer": 2,
        "clEnqueueWriteBuffer": 1,
        "clFinish": 1,
        "clFlush": 1,
        "clWaitForEvents": 1,
        "clGetEventInfo": 1,
        "profiling_queues": 1,
    }


def test_threads_lose_no_counts():
    program = """
        from concurrent.futures import ThreadPoolExecutor
        def work(_):
            own_queue, buffer = cl.CommandQueue(context), allocate(1)
            for _ in range(200):
                cl.enqueue_copy(own_queue, buffer, host)
        list(ThreadPoolExecutor(8).map(work, range(8)))
    """
    run(program, counts=COUNTS)
    assert read_counts(COUNTS)["clEnqueueWriteBuffer"] == 1600


def test_inherited_queue_fails_and_the_child_counts_apart():
    program = """
        event = launch("good")
        queue.finish()
        if (child := os.fork()) == 0:
            codes = [code_of(launch, "good"), code_of(launch, "good"), code_of(read)]
            codes += [code_of(queue.finish), code_of(event.wait)]
            os._exit(codes != [-36] * 5)
        assert os.waitpid(child, 0)[1] == 0
        read()
        print(os.getpid(), child)
    """
    parent, child = map(int, run(program, counts=COUNTS, fork_code=-36).split())
    by_pid = read_counts_by_pid(COUNTS)
    assert by_pid[parent]["clEnqueueNDRangeKernel"] == 1
    assert by_pid[child]["clEnqueueNDRangeKernel"] == 2


def test_child_forked_before_opencl_started_is_healthy():
    program = """
        import os
        if (child := os.fork()) == 0:
            from tests.layer.rig import *
            os._exit(code_of(read))
        assert os.waitpid(child, 0)[1] == 0
    """
    run(program, prelude="", fork_code=-36)


def test_device_has_the_chosen_identity():
    program = """
        assert device.vendor == "NVIDIA Corporation"
        assert (device.name, device.max_compute_units) == ("Test GPU", 132)
        assert device.type == cl.device_type.GPU
        assert "cl_nv_device_attribute_query" in device.extensions.split()
        assert device.pci_domain_id_nv == 1
        assert (device.pci_bus_id_nv, device.pci_slot_id_nv) == (0xCB, 0x1F)
        assert (device.global_mem_size, device.max_mem_alloc_size) == (1024 * MIB, 256 * MIB)
        assert device.local_mem_size == 16384
    """
    run(
        program,
        pci="0001:cb:1f.0",
        device_name="Test GPU",
        compute_units=132,
        gpu_type=True,
        global_memory=1024 * MIB,
        max_alloc=256 * MIB,
        local_memory=16384,
    )


def test_stray_write_kills_the_context_and_logs_one_fault():
    program = """
        earlier = launch("stray")
        read()
        steer(stray_kernel="other,stray")
        launch("stray"), launch("stray"), launch("good")
        assert_context_is_dead(earlier)
        print(os.getpid())
    """
    pid = int(run(program, counts=COUNTS, kernel_log=LOG, pci="0000:2d:00.0"))
    line = rf"4,1,\d+,-;NVRM: Xid \(PCI:0000:2d:00\): 31, pid={pid}, name=python.*VIRT_WRITE\n"
    assert re.fullmatch(line, LOG.read_text())
    assert read_counts(COUNTS)["dead_status_queries"] == 1


def test_slow_stray_kernel_faults_as_it_ends():
    program = """
        event = launch("stray")
        assert status(event) == SUBMITTED
        Path("go").touch()
        assert_context_is_dead(event)
    """
    run(program, stray_kernel="stray", slow_kernel="stray", slow_until=Path("go"))


def test_kernel_log_is_never_a_device():
    complaint = run(
        'launch("stray")', stray_kernel="stray", kernel_log=Path(os.devnull), exit_status=70
    )
    assert "must be a file or a FIFO" in complaint


def test_slow_kernel_is_submitted_until_its_file_appears():
    program = """
        before, event, after = launch("good"), launch("slow"), launch("good")
        before.wait()
        assert status(event) == SUBMITTED
        assert status(after) > COMPLETE
        Path("go").touch()
        read()
        assert (status(event), host[0]) == (COMPLETE, 3)
    """
    run(program, slow_kernel="slow", slow_until=Path("go"))


def test_slow_kernels_run_in_turn_by_the_wall_clock():
    program = """
        timed = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        first, second = launch("slow", on=timed), launch("slow", on=timed)
        timed.finish()
        for times in (first.profile, second.profile):
            assert times.queued <= times.submit <= times.start <= times.end - 50_000_000
        assert first.profile.end <= second.profile.start
        assert abs(first.profile.end / 1e9 - time.time()) < 3600
    """
    run(program, slow_kernel="slow", slow_ms=50, watchdog_ms=51)


def test_program_can_exit_with_a_kernel_unfinished():
    run('launch("slow")', slow_kernel="slow")


def test_quiet_watchdog_fails_only_the_wait_on_the_next_read():
    program = """
        earlier, hung = launch("good"), launch("slow")
        hung.wait()
        transfer = read(is_blocking=False)
        assert code_of(transfer.wait) == -14
        assert [status(earlier), status(hung), status(transfer)] == [COMPLETE, COMPLETE, -5]
        print(os.getpid())
    """
    pid = int(run(program, slow_kernel="slow", watchdog_ms=50, kernel_log=LOG))
    line = rf"4,1,\d+,-;NVRM: Xid \(PCI:0000:00:06\): 8, pid={pid}, .*\n"
    assert re.fullmatch(line, LOG.read_text())


@pytest.mark.parametrize(
    ("call", "code"), [("read", -4), ("read", -5), ("queue.finish", -5), ("hung.wait", -4)]
)
def test_watchdog_fails_the_blocking_call(call, code):
    program = f"""
        hung = launch("slow")
        assert code_of({call}) == {code}
        assert status(hung) == {code}
    """
    run(program, slow_kernel="slow", slow_ms=600_000, watchdog_ms=50, watchdog_code=code)


def test_new_context_recovers_from_the_watchdog():
    program = """
        for _ in range(2):
            launch("slow"), launch("slow")
            assert code_of(read) == -5
            cl.Context([device])
            assert code_of(read) == 0
    """
    run(program, slow_kernel="slow", watchdog_ms=50, watchdog_code=-5, kernel_log=LOG)
    assert [line.split(",")[1] for line in LOG.read_text().splitlines()] == ["1", "2"]


def test_reset_from_outside_kills_an_idle_context():
    program = """
        event = launch("good")
        queue.finish()
        Path("reset").touch()
        assert_context_is_dead(event)
    """
    run(program, reset_file=Path("reset"), kernel_log=LOG)
    assert not LOG.exists()


def test_reset_from_outside_wakes_a_wait():
    program = """
        import threading
        event = launch("slow")
        threading.Thread(target=create_once_blocked, args=["reset"]).start()
        assert code_of(event.wait) == -9999
    """
    run(program, slow_kernel="slow", reset_file=Path("reset"), counts=COUNTS)


@pytest.mark.parametrize(("options", "code"), [({}, -4), ({"memory_code": -5}, -5)])
def test_full_memory_fails_first_use_until_a_release(options, code):
    program = f"""
        import resource
        used = allocate(256)
        launch("good", used)
        second, third = allocate(256), allocate(256)
        assert code_of(launch, "good", second) == code_of(read, second) == {code}
        assert code_of(launch, "good", used) == 0
        third.release()
        assert code_of(launch, "good", second) == code_of(read, second) == 0
        untouched = [allocate(512) for _ in range(8)]
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 < 2048 * MIB
    """
    run(program, global_memory=1024 * MIB, others_memory=300 * MIB, **options)


def test_sub_buffer_keeps_its_parent_in_memory():
    program = """
        part = allocate(64).get_sub_region(0, 1024)
        other = allocate(64)
        assert code_of(read, other) == code_of(read, part) == -4
        part.release()
        assert code_of(read, other) == 0
    """
    run(program, global_memory=100 * MIB)


def test_full_memory_can_fail_creation():
    program = """
        held = allocate(512)
        assert code_of(allocate, 512) == -4
        held.release()
        assert code_of(allocate, 512) == 0
    """
    run(program, global_memory=1024 * MIB, fail_at_creation=True)


def test_buffer_above_max_alloc_works_unless_enforced():
    program = """
        launch("good", allocate(512)).wait()
        steer(enforce_max_alloc=1)
        assert code_of(allocate, 512) == -61
        assert code_of(allocate, 256) == 0
    """
    run(program, max_alloc=256 * MIB)


@pytest.mark.parametrize("options", [{}, {"local_memory": 16384}])
def test_too_much_local_memory_fails_only_that_launch(options):
    program = """
        assert code_of(launch, "tiled", small, cl.LocalMemory(device.local_mem_size + 4)) == -5
        launch("tiled", small, cl.LocalMemory(device.local_mem_size // 2))
        read()
        assert host[0] == 1
    """
    run(program, **options)


@pytest.mark.parametrize("kernel", ["good", "slow"])
def test_failed_user_event_passes_its_code_on(kernel):
    program = f"""
        user_event = cl.UserEvent(context)
        event = launch("{kernel}", wait_for=[user_event])
        user_event.set_status(-5)
        assert code_of(event.wait) == -14
        assert status(event) == status(user_event) == -5
        queue.finish()
    """
    run(program, slow_kernel="slow", slow_ms=1)


def test_failure_follows_wait_lists_and_nothing_else():
    program = """
        user_event = cl.UserEvent(context)
        launch("good", wait_for=[user_event])
        first, unrelated = launch("good", wait_for=[user_event]), launch("good")
        user_event.set_status(-4)
        late = launch("good", wait_for=[unrelated, first])
        assert code_of(late.wait) == code_of(read, wait_for=[late]) == -14
        assert [status(late), status(unrelated)] == [-4, COMPLETE]
    """
    run(program)


def test_unknown_option_is_refused():
    with pytest.raises(TypeError, match="no option stray"):
        layer_env(stray="blur")
