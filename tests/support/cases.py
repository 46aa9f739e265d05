"""The five founding cases, as real programs on the test layer. Each fills a Lab."""

from tests.support.layer import layer_env
from tests.support.programs import MIB, until_paused
from tests.support.waiting import wait_for

GIB = 1024 * MIB


def gpu(lab, logged=True, **options):
    log = {"kernel_log": lab.kernel_log} if logged else {}
    return layer_env(gpu_type=True, device_name="Test GPU", compute_units=20, **log, **options)


def random_fault(lab, runs=4):
    """An image pipeline in which `warp` writes out of bounds now and then."""
    orders = ["blur warp store", "load warp blend", "warp sharpen", "blur sharpen warp blend"]
    for run in range(runs):
        stages = orders[run % len(orders)].split()
        lab.run(
            f"""
            for frame in range(6):
                with cltrace.job("frame", size=1024):
                    for name in kernels.keys() & {set(stages)!r}:
                        launch(name, 1024)
                    cl.enqueue_copy(queue, host, data)
            layer(stray_kernel="warp")
            with cltrace.job("frame", size=1024):
                for name in {stages!r}:
                    launch(name, 1024)
                cl.enqueue_copy(queue, host, data) if {run} % 2 == 0 else queue.finish()
            """,
            env=gpu(lab, global_memory=GIB, stray_kernel=""),
            exit_code=1,
        )


def too_big_for_memory(lab):
    """Three buffers of 64 MiB work on a 1 GiB card that shares its memory; of 256 MiB do not."""
    lab.run(
        """
        for side in (1024, 2048) * 6 + (4096,) * 6:
            with cltrace.job("resample", size=side):
                images = [allocate(side * side * 16) for _ in range(3)]
                try:
                    kernels["three"](queue, (side,), (1,), *images).wait()
                except cl.Error:
                    pass
                del images
        """,
        env=gpu(lab, global_memory=GIB, others_memory=300 * MIB, memory_code=-5),
    )


def too_big_for_one_buffer(lab):
    lab.run(
        """
        allocate(128 * MIB)
        allocate(512 * MIB)
        """,
        env=gpu(lab, global_memory=GIB, max_alloc=256 * MIB, enforce_max_alloc=True),
        exit_code=1,
    )


def past_the_watchdog(lab, sizes=(100, 200, 400, 800, 3200), exit_code=1):
    """`blur` takes a millisecond for each work-item, and the watchdog allows 2 s."""
    lab.run(
        f"""
        launch("blur", 1).wait()
        layer(slow_kernel="blur")
        for items in {sizes!r}:
            layer(slow_ms=items)
            launch("blur", items).wait()
            cl.enqueue_copy(queue, host, data, is_blocking=False).wait()
        """,
        env=gpu(lab, watchdog_ms=2000, slow_kernel="", slow_ms=1),
        exit_code=exit_code,
    )


FREEZE = """
    launch("load", 1024).wait()
    launch("warp", 2)
    print("ready", flush=True)
    queue.finish()
"""


def freeze(lab):
    """Two work-items that never end. Read it with `--stall-seconds 1`."""
    with lab.running(FREEZE, env=gpu(lab, slow_kernel="warp")) as process:
        until_paused(process)
        wait_for(lambda: lab.explain("--stall-seconds", 1.2), "the stall")


def fails_only_sometimes(lab):
    """The same input fails in six runs on one card, and in none on another."""
    program = """
        for _ in range(20):
            launch("blend", 4096).wait()
        layer(stray_kernel="{}")
        launch("blend", 4096)
        queue.finish()
    """
    for _ in range(6):
        env = gpu(lab, logged=False, pci="0000:01:00.0", stray_kernel="")
        lab.run(program.format("blend"), env=env, exit_code=1)
    lab.run(program.format(""), env=gpu(lab, logged=False, pci="0000:02:00.0", stray_kernel=""))


def said(incident, field="evidence"):
    return " ".join(incident[field])


def suspects(incident):
    return [suspect["kernel"] for suspect in incident["suspects"]]
