"""An incident as people and programs read it. Its field names are public, as JSON."""

from dataclasses import dataclass, field

from cltrace import actions
from cltrace.detect.facts import MAX_REPEATED_IN, VIOLATION, JobItem, Readings
from cltrace.driverlog.event import DriverEvent
from cltrace.recording.owner import Owner
from cltrace.recording.source import Source
from cltrace.text import format_bytes, format_site, listed, plural


@dataclass
class Suspect:
    kernel: str
    call: int  # the launch's id in its recording
    site: str | None = None
    bytes: int | None = None
    work_items: int | None = None
    rank: int = 1  # kernels that the evidence cannot tell apart share a rank
    tied: bool = False
    incidents: int = 1  # of this app, in which the kernel is a suspect
    harmless_launches: int = 0
    user_site: str | None = None
    arg_bytes: list[int] = field(default_factory=list)
    job: str | None = None
    item: str | None = None

    @property
    def where(self) -> str | None:
        return format_site(self.site, self.user_site)

    @property
    def size(self) -> str:
        """Its work-items beside its buffer arguments, where a mismatch shows."""
        parts = [] if self.work_items is None else [plural(self.work_items, "work-item")]
        sizes = [format_bytes(size) for size in self.arg_bytes]
        buffers = f"{'buffers' if sizes[1:] else 'a buffer'} of {listed(sizes, most=16)}"
        return " on ".join([*parts, buffers] if sizes else parts)


@dataclass
class Incident:
    id: str
    time: str
    app: str
    host: str
    pid: int
    device: str
    kind: str
    api: str | None
    code: int | None
    site: str | None
    cause: str
    confidence: str
    summary: str
    action: str = actions.INVESTIGATE
    last_time: str | None = None  # when it last repeated or was seen to go on; `time` if never
    suspects: list[Suspect] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    echoes: int = 0
    repeats: int = 1
    driver_events: list[DriverEvent] = field(default_factory=list)
    stack: list[str] = field(default_factory=list)
    watchdog_seconds: float | None = None
    user_site: str | None = None
    recovered: bool = False
    owner: Owner = field(default_factory=Owner)
    device_uuid: str | None = None
    device_index: int | None = None
    readings: Readings | None = None
    source: Source | None = None
    capsule: str | None = None
    job: str | None = None  # of the first suspect's launch, or else of the call that failed
    item: str | None = None
    repeated_in: list[JobItem] = field(default_factory=list)
    node: str | None = None  # the machine; in a pod, `host` is the pod

    @property
    def where(self) -> str | None:
        return format_site(self.site, self.user_site)

    @property
    def went_on(self) -> bool:
        """For long enough to show: times are read to the second."""
        return (self.last_time or "")[:19] > self.time[:19]

    @property
    def has_unkept_items(self) -> bool:
        """Whether it may have recurred for items that `repeated_in` lacks."""
        is_cut = self.kind == VIOLATION or len(self.repeated_in) >= MAX_REPEATED_IN
        return is_cut and self.repeats > 1

    @property
    def first_suspects(self) -> list[str]:
        """The kernels that the evidence cannot tell apart."""
        return [suspect.kernel for suspect in self.suspects if suspect.rank == 1]
