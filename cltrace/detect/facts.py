"""What is known of one incident. Facts are stored; the verdict is worked out from them.

Times are CLOCK_MONOTONIC of the process's boot, in ns, unless they say `wall`.
"""

import hashlib
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from cltrace.capsule.model import Finding
from cltrace.recording import apis, codes, signals
from cltrace.recording.calls import Call
from cltrace.recording.model import Device, Holding, Identity, Library, Line, Memory, Note
from cltrace.text import format_site

ERROR = "error"
STALL = "stall"
DEATH = "death"
VIOLATION = "violation"
# How a stall has ended.
FINISHED = "finished"
PROCESS_ENDED = "process ended"
UNTRACKED = "untracked"
# With no limit known, a shorter run is not taken for a timeout.
WATCHDOG_SECONDS_AT_LEAST = 1.0
MAX_REPEATED_IN = 200
NEARLY_FULL = 0.7  # of a device's memory


@dataclass(frozen=True)
class JobItem:
    job: str | None
    item: str | None


@dataclass(frozen=True)
class Work:
    """What the device had been given."""

    healthy_ns: int  # the last sign that it was well
    unfinished: list[Call] = field(default_factory=list)  # the oldest, and one of each kernel
    unfinished_count: int = 0
    kernels_left_out: int = 0  # of `unfinished`
    longest: Call | None = None  # the launch that had run longest, finished or not
    run_seconds: float = 0.0
    usual_seconds: float | None = None  # of its kernel's earlier launches that were no smaller
    read_since_longest: bool = False  # a read has succeeded, so it was not cut off
    chain: list[Call] = field(default_factory=list)  # failed dependencies, the first one last
    commands_failed: bool = False
    worked_before: bool = False  # some command of the process had completed
    threads: list[int] = field(default_factory=list)  # that had made calls


@dataclass(frozen=True)
class Unseen:
    """What the recording lacks."""

    libraries: list[Library] = field(default_factory=list)
    unrecorded_calls: int = 0
    records_lost: int = 0


@dataclass(frozen=True)
class DeviceUse:
    """The whole device's memory just after a failure, from NVML."""

    total_bytes: int
    used_bytes: int
    processes: list[tuple[int, str, int]]  # pid, name, bytes


@dataclass(frozen=True)
class Readings:
    """A device's sensors at one moment; None for what it does not tell. Public, as JSON."""

    source: str  # nvml or hwmon
    offset_seconds: float = 0.0  # from the incident to the reading
    temperature_celsius: float | None = None
    throttling: list[str] | None = None
    ecc_corrected: int | None = None  # since the driver was loaded
    ecc_uncorrected: int | None = None

    @property
    def tells(self) -> bool:
        told = (self.temperature_celsius, self.throttling, self.ecc_corrected, self.ecc_uncorrected)
        return any(each is not None for each in told)


@dataclass(frozen=True)
class Peers:
    """What the node's other incidents told. A bundle of one incident has it in their place."""

    others_hit: int = 0
    same_run_time: int = 0
    learned_limit: float | None = None  # of the device's watchdog, in seconds
    given_limit: float | None = None  # by its exporter, where other nodes' differ


@dataclass(frozen=True)
class HostView:
    """What only an exporter on the host can add."""

    kernel_log_seen: bool = False
    device_use: DeviceUse | None = None
    device_uuid: str | None = None
    device_index: int | None = None
    readings: Readings | None = None
    kernel_log_unclear: bool = False  # a GPU's driver then logged an error that is in no table
    has_no_kernel_log: bool = False  # its exporter is a sidecar, which cannot have one
    peers: Peers = Peers()


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What an Error, a Stall, a Death and a Violation have in common."""

    kind: ClassVar[str]
    id: str
    recording: str
    process: Identity
    host_pid: int | None
    device: Device
    context: int
    time_ns: int
    wall_ns: int
    last_ns: int  # when it was last seen to go on
    call: Call | None  # that failed, or that was waiting
    work: Work
    memory: Memory
    unseen: Unseen
    host: HostView = HostView()

    @property
    def last_wall_ns(self) -> int:
        return self.wall_ns + self.last_ns - self.time_ns

    @property
    def api(self) -> str | None:
        return self.call.api if self.call else None

    @property
    def role(self) -> str:
        return apis.role(apis.NUMBERS.get(self.api or "", 0))

    @property
    def launches(self) -> list[Call]:
        return [call for call in self.work.unfinished if call.kernel is not None]

    @property
    def on_device(self) -> bool:
        """Whether work that the device had accepted went wrong, as against a refused call."""
        return True

    @property
    def may_involve_driver(self) -> bool:
        return True

    @property
    def calls_named(self) -> list[Call]:
        work = self.work
        return [call for call in (self.call, work.longest, *work.unfinished, *work.chain) if call]


@dataclass(frozen=True, kw_only=True)
class Error(Facts):
    kind: ClassVar[str] = ERROR
    code: int
    seq: int  # of the record that told of it
    newest_context: int  # contexts are numbered in the order of their making
    note: Note
    sites: dict[str, str]  # by the ids in the note
    unnoticed: bool  # only the recorder has seen it, in an event's status
    dead: bool  # the context answers no more
    largest_ok_bytes: int | None = None  # of earlier calls like the failed one
    stalled_seconds: float = 0.0
    echoes: int = 0
    repeats: int = 1
    repeated_in: list[JobItem] = field(default_factory=list)  # other than that of `call`
    stands_for_others: bool = False  # in a flood, its repeats include other lines and kernels
    recovered: bool = False  # each time, the program went on to succeed with no more
    caught: bool = False  # it recovered in that an installed library caught the error

    @property
    def on_device(self) -> bool:
        return (
            self.dead
            or self.work.commands_failed
            or self.code == codes.ERROR_IN_WAIT_LIST
            or (self.role == apis.WAIT and not codes.is_misuse(self.code))
            or self.is_intel_hang
        )

    @property
    def is_intel_hang(self) -> bool:
        """Intel's runtime gives this code for a hang, and leaves the commands unfinished."""
        waited = self.call is not None and self.call.blocking and bool(self.launches)
        return waited and self.code == codes.OUT_OF_RESOURCES and self.device.is_gpu_of("intel")

    @property
    def by_user_event(self) -> bool:
        chain = self.work.chain
        return bool(chain) and chain[-1].api == "clCreateUserEvent" and not self.dead

    @property
    def may_involve_driver(self) -> bool:
        refused = codes.is_misuse(self.code) or self.role == apis.BUILD
        return not self.by_user_event and (self.on_device or not refused)

    def origin(self, holding: Holding) -> str:
        site, user_site = (self.sites.get(str(n)) for n in (holding.site, holding.user_site))
        return format_site(site, user_site) or "?"


@dataclass(frozen=True, kw_only=True)
class Stall(Facts):
    kind: ClassVar[str] = STALL
    anchor: int  # the call whose end ends the stall
    gil_held: bool
    ended: str | None = None
    gate: Line | None = None  # made the unset user event that holds it up
    own_limit: float | None = None  # in seconds, where its app or job stated one

    @property
    def seconds(self) -> float:
        return max(0, self.last_ns - self.time_ns) / 1e9

    @property
    def is_build(self) -> bool:
        return self.role == apis.BUILD

    @property
    def on_device(self) -> bool:
        return not self.is_build

    @property
    def may_involve_driver(self) -> bool:
        return not self.is_build


@dataclass(frozen=True, kw_only=True)
class Death(Facts):
    kind: ClassVar[str] = DEATH
    signal: int | None = None
    # With nothing in flight: the last launch of each of the latest kernels, the newest first.
    last_launches: list[Call] = field(default_factory=list)
    build_options: str | None = None  # of the build that it died in

    @property
    def is_idle(self) -> bool:
        return self.call is None

    @property
    def is_crash(self) -> bool:
        return self.signal in signals.CRASHES

    @property
    def calls_named(self) -> list[Call]:
        return super().calls_named + self.last_launches


@dataclass(frozen=True)
class GuardDamage:
    position: int
    argument: str  # its name, if that is known
    bytes_outside: int  # past the end if positive, before the start if negative
    made: Line | None
    finding: Finding | None = None  # if it was a checked kernel that saw it, and no guard zone


@dataclass(frozen=True, kw_only=True)
class Violation(Facts):
    """A bad access that brought no error. Only CLTRACE_DEBUG sees those."""

    kind: ClassVar[str] = VIOLATION
    damage: GuardDamage | None = None  # None if only a replay showed it
    repeats: int = 1

    @property
    def on_device(self) -> bool:
        return False

    @property
    def may_involve_driver(self) -> bool:
        return False


class MemoryLine(NamedTuple):
    site: str | None
    user_site: str | None
    buffers: int
    live: int
    pooled: int
    at_peak: int
    job: str | None = None


@dataclass(frozen=True)
class MemoryUse:
    """Of one process, on one device."""

    process: Identity
    device: Device
    memory: Memory
    is_running: bool
    lines: list[MemoryLine]
    job_peaks: dict[str, int] = field(default_factory=dict)  # over all of the process's devices


@dataclass(frozen=True)
class IdleTime:
    after: Line
    until: Line
    seconds: float


KINDS: dict[str, type[Facts]] = {kind.kind: kind for kind in (Error, Stall, Death, Violation)}


def incident_id(recording: str, kind: str, number: int) -> str:
    """The same for whoever reads the recording, and whenever."""
    return hashlib.sha256(f"{recording}/{kind}/{number}".encode()).hexdigest()[:16]
