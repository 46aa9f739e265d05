"""Who holds each NVIDIA GPU's memory. A thread asks NVML, and only when somebody wants to know."""

import threading
from contextlib import suppress
from typing import Any, NamedTuple

from cltrace.driverlog.line import SECOND
from cltrace.text import printable
from cltrace_exporter.sources.base import Clock, Problem
from cltrace_exporter.sources.nvml import NvmlLibrary, devices
from cltrace_exporter.sources.nvml_pause import NvmlPause

CACHE_NS = SECOND
STALE_NS = 5 * SECOND
_PAUSE_CHECK_SECONDS = 0.5
_PROCESS_LIMIT = 64
NAMES_HIDDEN = Problem(
    "NVML lists processes whose names the exporter may not see, so they are given by pid alone",
    "run it with ProtectProc=default, with no hidepid on /proc, and in the host's pid namespace",
)


class ProcessMemory(NamedTuple):
    pid: int
    name: str
    bytes: int


class CardMemory(NamedTuple):
    total_bytes: int
    used_bytes: int
    # Largest first. Those whose share NVML does not know are left out.
    processes: tuple[ProcessMemory, ...]


class MemoryReader:
    def __init__(
        self, library: NvmlLibrary, clock: Clock, pause: NvmlPause, patience_seconds: float
    ) -> None:
        self._library, self._clock, self._patience_seconds = library, clock, patience_seconds
        self._pause = pause
        # None until a process was seen, and then whether the latest ones had names.
        self.sees_names: bool | None = None
        self._unnamed: set[int] = set()
        self._reading: tuple[int, dict[str, CardMemory]] | None = None
        self._wanted, self._idle = threading.Event(), threading.Event()
        self._idle.set()
        self._closed = False
        self._thread: threading.Thread | None = None

    def read(self, fresh: bool) -> dict[str, CardMemory]:
        """Waits briefly for NVML, and not at all while an earlier question is unanswered."""
        if self._pause.problem:
            return {}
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

    def _within(self, age_ns: int) -> dict[str, CardMemory] | None:
        reading = self._reading
        is_young = reading is not None and self._clock.monotonic_ns() - reading[0] <= age_ns
        return reading[1] if reading and is_young else None

    def _run(self) -> None:
        while not self._closed:
            self._wanted.wait()
            try:
                self._serve()
            except Exception:
                # The listener meets the same trouble, and is the one that reports it.
                self._answer({})

    def _serve(self) -> None:
        if not self._may_hold_nvml():
            self._answer({})
            return
        with self._library.session() as nvml:
            while self._may_hold_nvml():
                if self._wanted.wait(_PAUSE_CHECK_SECONDS) and self._may_hold_nvml():
                    self._answer(_memory(nvml))

    def _may_hold_nvml(self) -> bool:
        return not self._closed and not self._pause.problem

    def _answer(self, memory: dict[str, CardMemory]) -> None:
        self._note_names([process for use in memory.values() for process in use.processes])
        self._reading = (self._clock.monotonic_ns(), memory)
        self._wanted.clear()
        self._idle.set()

    def _note_names(self, processes: list[ProcessMemory]) -> None:
        # A process that has just ended has no name either, but is not listed a second time.
        unnamed = {process.pid for process in processes if not process.name}
        if unnamed & self._unnamed:
            self.sees_names = False
        elif processes and not unnamed:
            self.sees_names = True
        self._unnamed = unnamed


def _memory(nvml: Any) -> dict[str, CardMemory]:
    memory = {}
    for address, handle in devices(nvml).items():
        with suppress(nvml.NVMLError):
            info = nvml.nvmlDeviceGetMemoryInfo(handle)
            memory[address] = CardMemory(info.total, info.used, _processes(nvml, handle))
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
