import pytest

from cltrace_exporter import daemon as daemon_module
from cltrace_exporter.daemon import Daemon
from cltrace_exporter.settings import Settings
from cltrace_exporter.sources.watch import CardMemory, DriverWatch
from tests.support.cases import GIB, gpu, said
from tests.support.programs import MIB, until_paused


def test_too_much_local_memory_is_not_a_shortage_of_memory(lab):
    program = "fails(kernels['tile'], queue, (1,), (1,), allocate(7 * MIB), cl.LocalMemory(65536))"
    lab.run(program, env=gpu(lab, local_memory=49152))

    (incident,) = lab.explain()

    assert (incident["code"], incident["cause"]) == (-5, "launch_limits")
    assert "64 KiB of local memory, and the device has 48 KiB" in incident["summary"]


def test_memory_held_by_another_process_is_named_where_nvml_tells(lab, monkeypatch):
    class WatchWithNvml(DriverWatch):
        def device_memory(self, fresh=False):
            return {"0000:00:06.0": CardMemory(GIB, 1020 * MIB, ((4242, "trainer", 1020 * MIB),))}

    monkeypatch.setattr(daemon_module, "DriverWatch", WatchWithNvml)
    daemon = Daemon(Settings(lab.folder, lab.state, lab.kernel_log, nvml=False))
    program = "pause(fails(launch, 'blur', 1, allocate(8 * MIB)))"
    with lab.running(program, env=gpu(lab, global_memory=GIB, others_memory=1020 * MIB)) as process:
        until_paused(process, "-4")
        daemon.round()
    daemon.close()

    (seen_live,) = lab.explain(path=lab.state)
    (seen_later,) = lab.explain()

    assert (seen_live["cause"], seen_live["confidence"]) == ("memory_exhausted", "confirmed")
    assert (seen_live["action"], seen_later["action"]) == ("retry", "shrink")
    assert "Process 4242 (trainer) held 1020 MiB" in said(seen_live)
    assert (seen_later["cause"], seen_later["confidence"]) == ("memory_exhausted", "possible")
    assert "Other processes" in said(seen_later, "unseen")


@pytest.mark.parametrize("keeps_a_block", [True, False])
def test_memory_held_by_a_pool_is_set_against_what_is_used(lab, keeps_a_block):
    lab.run(
        f"""
        from pyopencl.tools import DeferredAllocator, MemoryPool
        pool = MemoryPool(DeferredAllocator(context))
        kept = pool(16) if {keeps_a_block} else None
        for size in (200, 250, 300):
            pool(size * MIB)
        assert fails(launch, "blur", 1, allocate(300 * MIB)) == -4
        """,
        env=gpu(lab, global_memory=GIB),
    )

    (incident,) = lab.explain()

    assert incident["cause"] == "memory_exhausted"
    assert "pools held 768 MiB unused" in said(incident)
    assert "against 300 MiB used" in said(incident)
    assert "free_held" in incident["advice"][0]


def test_a_leak_of_buffers_names_the_allocating_line(lab):
    lab.run(
        """
        leaked = []
        while True:
            leaked.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, 16 * MIB))
        """,
        env=gpu(lab, global_memory=GIB, fail_at_creation=True),
        exit_code=1,
    )

    (incident,) = lab.explain()

    assert incident["cause"] == "memory_exhausted"
    assert f"in 63 live buffers came from {incident['site']}" in said(incident)
    assert "leak" in incident["advice"][0]


def test_a_leak_of_contexts_names_the_allocating_line(lab):
    lab.run(
        """
        leaked = [cl.Context(context.devices) for _ in range(40)]
        layer(others_memory=2**30)
        assert fails(launch, "blur") == -4
        """,
        env=gpu(lab, global_memory=GIB, others_memory=0),
    )

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("memory_exhausted", "likely")
    assert "40 live contexts came from" in said(incident)


def test_out_of_resources_with_no_limit_in_sight_is_undetermined(lab):
    lab.run(
        "fails(launch, 'blur', 1, allocate(MIB))",
        env=gpu(lab, global_memory=GIB, others_memory=GIB - 8192, memory_code=-5),
    )

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("undetermined", "possible")
    assert "half the batch" in incident["advice"][0]
    assert "cltrace debug --kernel blur -- <your command>" in incident["advice"][-1]


def test_a_pool_that_has_freed_its_blocks_is_not_blamed(lab):
    program = """
        from pyopencl.tools import DeferredAllocator, MemoryPool
        pool = MemoryPool(DeferredAllocator(context))
        pool(600 * MIB)
        layer(others_memory=1000 * MIB)
        assert fails(pool, 200 * MIB) == -4 and pool.managed_bytes == 0
    """
    lab.run(program, env=gpu(lab, global_memory=GIB, others_memory=0, fail_at_creation=True))

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("memory_exhausted", "possible")
    assert "free_held" not in said(incident, "advice")


@pytest.mark.parametrize("held_mib", [7000, 400])
def test_memory_that_this_process_holds_beyond_its_buffers_is_named(lab, monkeypatch, held_mib):
    processes = []

    class WatchWithNvml(DriverWatch):
        def device_memory(self, fresh=False):
            return {"0000:00:06.0": CardMemory(8 * GIB, 8 * GIB, tuple(processes))}

    monkeypatch.setattr(daemon_module, "DriverWatch", WatchWithNvml)
    daemon = Daemon(Settings(lab.folder, lab.state, lab.kernel_log, nvml=False))
    program = "pause(fails(launch, 'blur', 1, allocate(8 * MIB)))"
    with lab.running(program, env=gpu(lab, global_memory=8 * GIB, others_memory=8190 * MIB)) as app:
        until_paused(app, "-4")
        processes.append((app.pid, "python", held_mib * MIB))
        daemon.round()
    daemon.close()

    (incident,) = lab.explain(path=lab.state)

    assert incident["cause"] == "memory_exhausted"
    assert ("beyond its OpenCL buffers" in incident["summary"]) == (held_mib == 7000)
    assert ("more than its OpenCL buffers" in said(incident)) == (held_mib == 7000)
