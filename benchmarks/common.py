"""Devices, interleaved rounds and printing."""

import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from statistics import median
from typing import Any

import cltrace

Row = tuple[str, str, str]
Arm = tuple[Callable[[], AbstractContextManager[object]], Callable[[], object]]


def show(rows: list[Row]) -> None:
    for what, measured, target in rows:
        print(f"{what:<66} {measured:<34} {target}", flush=True)


def open_queue() -> Any:
    import pyopencl as cl

    wanted = os.environ.get("BENCH_PLATFORM", "Portable").lower()
    platforms = [each for each in cl.get_platforms() if wanted in each.name.lower()]
    if not platforms:
        raise SystemExit(f"no OpenCL platform has {wanted!r} in its name; set BENCH_PLATFORM")
    return cl.CommandQueue(cl.Context(platforms[0].get_devices()[:1]))


@contextmanager
def scratch_folder() -> Iterator[str]:
    """For recordings: in memory, as /run/cltrace is."""
    place = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="cltrace-bench-", dir=place) as folder:
        os.environ["CLTRACE_DIR"] = folder
        try:
            yield folder
        finally:
            cltrace.uninstall()


@contextmanager
def traced() -> Iterator[None]:
    cltrace.install()
    try:
        yield
    finally:
        cltrace.uninstall()


def interleave(
    arms: dict[str, Arm], rounds: int, warm_up: Callable[[], object] | None = None
) -> dict[str, list[float]]:
    """Seconds for each arm in each round. The order changes, and a first round warms up."""
    times: dict[str, list[float]] = {name: [] for name in arms}
    order = random.Random(0)
    for _ in range(rounds + 1):
        for name in order.sample(list(arms), len(arms)):
            setting, work = arms[name]
            with setting():
                if warm_up is not None:  # the first calls after patching are slow, once
                    warm_up()
                began = time.perf_counter()
                work()
                times[name].append(time.perf_counter() - began)
    return {name: seconds[1:] for name, seconds in times.items()}


def added(times: dict[str, list[float]], arm: str, base: str = "untraced") -> float:
    """The median, over the rounds, of how much longer `arm` took than `base`."""
    return median(a - b for a, b in zip(times[arm], times[base], strict=True))
