"""One-off checks of the sources, for `cltrace doctor`."""

import queue
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from cltrace.driverlog.this_boot import JOURNALCTL, KMSG
from cltrace.text import plural
from cltrace_exporter.sources.base import Clock
from cltrace_exporter.sources.kernel_place import KernelPlace
from cltrace_exporter.sources.nvml import (
    STUCK,
    NvmlLibrary,
    mig_problem,
    problem_of,
    xid_subscription,
)
from cltrace_exporter.sources.system_log import SystemLog


class Access(NamedTuple):
    """Whether this user can read a source."""

    ok: bool | None  # None: this host has no such source
    detail: str
    remedy: str = ""


def probe_kernel_log(
    kmsg_path: Path = KMSG, journalctl: Sequence[str] = JOURNALCTL, clock: Clock | None = None
) -> Access:
    """Reads the log as the exporter would, if it ran as this user. Takes a few seconds at most."""
    with closing(SystemLog(kmsg_path, journalctl, KernelPlace(), clock or Clock())) as log:
        log.read()
        while not log.readable and log.problem is None:
            time.sleep(0.02)
            log.read()
        if log.problem:
            return Access(False, *log.problem)
        through = "the journal" if log.uses_journal else kmsg_path
        return Access(True, f"the kernel log can be read through {through}")


def probe_nvml(library: NvmlLibrary | None = None, timeout_seconds: float = 10) -> Access:
    results: queue.SimpleQueue[Access] = queue.SimpleQueue()
    threading.Thread(
        target=lambda: results.put(_try_nvml(library or NvmlLibrary())), daemon=True
    ).start()
    try:
        return results.get(timeout=timeout_seconds)
    except queue.Empty:
        return Access(False, *STUCK)


def _try_nvml(library: NvmlLibrary) -> Access:
    try:
        with library.session() as nvml, xid_subscription(nvml) as (_, addresses):
            if problem := mig_problem(nvml):
                return Access(False, *problem)
            return Access(True, f"NVML gives Xid events for {plural(len(addresses), 'GPU')}")
    except Exception as error:
        if library.shows_no_driver(error):
            return Access(None, "there is no NVIDIA driver, so NVML is not used")
        return Access(False, *problem_of(error))
