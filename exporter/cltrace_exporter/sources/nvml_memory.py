"""Who holds each NVIDIA GPU's memory. A thread asks NVML, and only when somebody wants to know."""

import threading
from contextlib import suppress
from typing import Any, NamedTuple

from cltrace.driverlog.line import SECOND
from cltrace.text import printable
from cltrace_exporter.sources.base import Clock
from cltrace_exporter.sources.nvml import NvmlLibrary, devices

CACHE_NS = SECOND
STALE_NS = 5 * SECOND
_PROCESS_LIMIT = 64


class ProcessMemory(NamedTuple):
    pid: int
    name: str
    bytes: int


class DeviceMemory(NamedTuple):
    total_bytes: int
    used_bytes: int
    # Largest first. Those whose share NVML does not know are left out.
    processes: tuple[ProcessMemory, ...]


class MemoryReader:
    def __init__(self, library: NvmlLibrary, clock: Clock, patience_seconds: float) -> None:
        self._library, self._clock, self._patience_seconds = library, clock, patience_seconds
        self._reading: tuple[int, dict[str, DeviceMemory]] | None = None
        self._wanted, self._idle = threading.Event(), threading.Event()
        self._idle.set()
        self._closed = False
        self._thread: threading.Thread | None = None

    def read(self, fresh: bool) -> dict[str, DeviceMemory]:
        """Waits briefly for NVML, and not at all while an earlier question is unanswered."""
        if self._idle.is_set() and (fresh or self._within(CACHE_NS) is None):
            self._idle.clear()
            self._wanted.set()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="nvml-memory", daemon=True)
                self._thread.start()
            self._idle.wait(self._patience_seconds)
        return dict(self._within(STALE_NS) or {})

    def close(self) -> None:
        self._closed = True
        self._wanted.set()

    def _within(self, age_ns: int) -> dict[str, DeviceMemory] | None:
        reading = self._reading
        is_young = reading is not None and self._clock.monotonic_ns() - reading[0] <= age_ns
        return reading[1] if reading and is_young else None

    def _run(self) -> None:
        while self._next_question():
            try:
                with self._library.session() as nvml:
                    self._answer(_memory(nvml))
                    while self._next_question():
                        self._answer(_memory(nvml))
            except Exception:
                # The listener meets the same trouble, and is the one that reports it.
                self._answer({})

    def _next_question(self) -> bool:
        if not self._closed:
            self._wanted.wait()
            self._wanted.clear()
        return not self._closed

    def _answer(self, memory: dict[str, DeviceMemory]) -> None:
        self._reading = (self._clock.monotonic_ns(), memory)
        self._idle.set()


def _memory(nvml: Any) -> dict[str, DeviceMemory]:
    memory = {}
    for address, handle in devices(nvml).items():
        with suppress(nvml.NVMLError):
            info = nvml.nvmlDeviceGetMemoryInfo(handle)
            memory[address] = DeviceMemory(info.total, info.used, _processes(nvml, handle))
    return memory


def _processes(nvml: Any, handle: Any) -> tuple[ProcessMemory, ...]:
    held: dict[int, int] = {}
    for query in (
        nvml.nvmlDeviceGetGraphicsRunningProcesses,
        nvml.nvmlDeviceGetComputeRunningProcesses,
    ):
        with suppress(nvml.NVMLError, nvml.NVMLLibraryMismatchError):
            # A process that computes and draws is in both lists, with its whole share in each.
            held.update({p.pid: p.usedGpuMemory for p in query(handle) if p.usedGpuMemory})
    largest = sorted(held.items(), key=lambda item: -item[1])[:_PROCESS_LIMIT]
    return tuple(ProcessMemory(pid, _name(nvml, pid), size) for pid, size in largest)


def _name(nvml: Any, pid: int) -> str:
    try:
        command: str = nvml.nvmlSystemGetProcessName(pid)
    except (nvml.NVMLError, nvml.NVMLLibraryMismatchError, UnicodeDecodeError):
        return ""
    # Some programs put their arguments in their name, and those can be secret.
    return printable(command.partition(" ")[0].rpartition("/")[2][:64])
