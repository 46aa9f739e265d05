"""What a recording says besides its records: the process, its names, its notes and its cells."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from cltrace.recording import apis, layout
from cltrace.recording.hazard_entries import HazardEntry
from cltrace.recording.owner import Owner
from cltrace.text import format_site

# The kernel gives the first pid namespace this inode number, on every machine.
HOST_PID_NAMESPACE = 0xEFFFFFFC
UNNAMED = "other"
_VENDORS = {
    "nvidia": "nvidia",
    "amd": "amd|advanced micro",
    "intel": "intel",
    "arm": r"\barm\b",
    "qualcomm": "qualcomm",
    "broadcom": "broadcom",
}
# OpenCL on top of Vulkan may name no vendor, but passes the device's name on.
_MODELS = {"arm": "mali-", "qualcomm": "adreno", "broadcom": "v3d "}
POCL = "Portable Computing Language"  # the name of its platform


@dataclass(frozen=True)
class Identity:
    app: str
    pid: int
    host: str
    started_ns: int
    started_wall_ns: int
    raw_clock_offset_ns: int = 0  # CLOCK_MONOTONIC_RAW less CLOCK_MONOTONIC, at the start
    boot_id: str | None = None
    pid_namespace: int | None = None
    forked_from: int | None = None
    opencl_in_parent: bool = False
    device_timing: bool = False
    pinpoint: bool = False
    capsules: str | None = None  # their folder, under CLTRACE_DEBUG
    run: str | None = None  # of `cltrace debug`
    stall_limit_ms: int | None = None  # the application's own
    versions: dict[str, str] = field(default_factory=dict)
    owner: Owner = field(default_factory=Owner)
    # Who owns the recording's file. Unlike `owner`, it is the kernel's word and not the process's.
    file_uid: int | None = field(default=None, compare=False)
    node: str | None = None  # as the exporter or a pod's NODE_NAME gives it

    @property
    def machine(self) -> str | None:
        """None for a pod that was not told where it runs: its `host` is its own name."""
        return self.node or (None if self.owner.pod == self.host else self.host)


@dataclass(frozen=True)
class Device:
    name: str = ""
    vendor: str = ""
    platform: str = ""
    driver_version: str = ""
    opencl_version: str = ""
    pci: str | None = None
    pci_is_partial: bool = False  # its domain is unknown, and its function may be a partition
    uuid: str | None = None
    is_gpu: bool = False
    global_mem_bytes: int | None = None
    max_alloc_bytes: int | None = None
    local_mem_bytes: int | None = None
    max_work_group_size: int | None = None
    max_work_item_sizes: list[int] | None = None
    compute_units: int | None = None

    @property
    def label(self) -> str:
        return self.pci or self.name or "unknown"

    @property
    def is_pocl(self) -> bool:
        return self.platform == POCL

    def is_gpu_of(self, maker: str) -> bool:
        is_its_model = maker in _MODELS and _MODELS[maker] in self.name.lower()
        is_named = is_its_model or bool(re.search(_VENDORS[maker], self.vendor.lower()))
        return is_named and (self.is_gpu or self.pci is not None)

    def is_at(self, address: str) -> bool:
        if self.pci and self.pci_is_partial:
            return _bus_and_slot(self.pci) == _bus_and_slot(address)
        return self.pci == address


def _bus_and_slot(address: str) -> str:
    return address.partition(":")[2].partition(".")[0]


@dataclass(frozen=True)
class Site:
    file: str
    line: int
    function: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Line:
    """A line of the program, with the objects and bytes that it stands for."""

    site: str | None = None
    user_site: str | None = None
    count: int = 0
    bytes: int = 0

    @property
    def where(self) -> str | None:
        return format_site(self.site, self.user_site)


@dataclass(frozen=True)
class Library:
    """A caller whose calls the recorder cannot see."""

    name: str
    reason: str = ""


@dataclass
class Names:
    devices: dict[int, Device] = field(default_factory=dict)
    sites: dict[int, Site] = field(default_factory=dict)
    kernels: dict[int, str] = field(default_factory=dict)
    jobs: dict[int, str] = field(default_factory=dict)
    routines: dict[int, str] = field(default_factory=dict)
    libraries: dict[int, Library] = field(default_factory=dict)
    hazards: dict[int, HazardEntry] = field(default_factory=dict)

    def device(self, number: int) -> Device:
        return self.devices.get(number) or _NO_DEVICE

    def kernel(self, number: int) -> str:
        return self.kernels.get(number, UNNAMED)

    def job_in_row(self, row: int) -> str | None:
        if row >= layout.OTHER_JOBS:
            return UNNAMED
        return self.jobs.get(row, UNNAMED) if row else None

    def site(self, number: int) -> str | None:
        return str(self.sites[number]) if number in self.sites else None

    def where(self, site: int, user_site: int) -> str | None:
        return format_site(self.site(site), self.site(user_site))

    def api(self, number: int) -> str:
        if number < len(apis.TABLE):
            return apis.TABLE[number][0]
        return self.routines.get(number, UNNAMED)


_NO_DEVICE = Device()


@dataclass(frozen=True)
class KernelLimits:
    work_group_size: int | None = None
    compile_work_group_size: list[int] | None = None
    local_mem_size: int | None = None
    private_mem_size: int | None = None


@dataclass(frozen=True)
class Holding:
    """Live buffers or contexts that one line of the application made."""

    site: int
    count: int
    bytes: int = 0
    user_site: int = 0


@dataclass(frozen=True)
class Note:
    """The details of a first failure."""

    message: str = ""
    stack: list[tuple[str, int, str]] = field(default_factory=list)
    trace: tuple[str, str] | None = None  # the application's OpenTelemetry trace and span ids
    kernel_limits: KernelLimits | None = None
    kernel: str | None = None  # whose argument was refused
    compiler_error: str | None = None
    allocations: list[Holding] = field(default_factory=list)
    contexts: list[Holding] = field(default_factory=list)
    idle_pool_bytes: int = 0


@dataclass(frozen=True)
class Memory:
    live: int
    peak: int
    pool_held: int


class LineMemory(NamedTuple):
    """The buffers that one line made on one device."""

    device: int
    site: int
    user_site: int
    job: int  # its row
    buffers: int
    live: int
    pooled: int  # of `live`
    at_peak: int


class Gap(NamedTuple):
    """A device's idle time after a command from one line, until one came from another."""

    device: int
    is_start_up: int
    after_site: int
    after_user_site: int
    site: int
    user_site: int
    ns: int


class Ending(NamedTuple):
    how: str  # one of layout.ENDINGS
    code: int  # the signal's number, or os._exit's status


class Stops(NamedTuple):
    """The times that the process was suspended."""

    times: int
    total_ns: int
    resumed_at: int


class Cells(tuple[int, ...]):
    """The header's changing words at one moment; index it with the names in `layout`."""

    def memory(self, device: int) -> Memory:
        at = layout.MEMORY + 3 * device
        return Memory(*self[at : at + 3]) if device < layout.MAX_DEVICES else Memory(0, 0, 0)

    @property
    def ending(self) -> Ending:
        """A signal is noted before it acts, so it holds only once the process has gone."""
        known = self[layout.ENDING] < len(layout.ENDINGS)
        return Ending(layout.ENDINGS[self[layout.ENDING] if known else 0], self[layout.ENDING_CODE])

    @property
    def stops(self) -> Stops:
        return Stops(self[layout.STOPS], self[layout.STOPPED_NS], self[layout.RESUMED_AT])

    @property
    def sight(self) -> list[str]:
        return [name for bit, name in enumerate(layout.SIGHTS) if self[layout.SIGHT] >> bit & 1]

    @property
    def wall_offset_ns(self) -> int:
        """Add it to a record's time to get the wall clock, as it was set at the last heartbeat."""
        return self[layout.WALL_AT_HEARTBEAT] - self[layout.HEARTBEAT]


class ErrorKey(NamedTuple):
    device: int
    api: int
    expected: bool
    code: int


class Process(Protocol):
    """What detection needs of a recording."""

    id: str
    identity: Identity
    names: Names
    cells: Cells

    def note(self, number: int) -> Note | None: ...

    def host_pid(self) -> int | None: ...

    def awaited_transfer(self) -> int: ...
