"""What a report page is made from."""

from dataclasses import dataclass, field

from cltrace.detect.facts import Facts
from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.idle import IdleEntry
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.jobs import JobEntry
from cltrace.diagnosis.memory import DeviceMemory
from cltrace.diagnosis.silence import Silence
from cltrace.driverlog.event import DriverEvent
from cltrace.recording.model import Identity
from cltrace.reporters.html.digest import Digest
from cltrace.reporters.html.driver_events import EventMarker
from cltrace.reporters.html.groups import Group
from cltrace.reporters.html.sizing import Sizing
from cltrace.reporters.html.totals import Total, Totals


@dataclass
class View:
    """One incident in full, or one process that had none. A page shows one view at a time."""

    id: str
    recording: str
    digest: Digest
    markers: list[EventMarker]
    sizing: Sizing | None
    incident: Incident | None = None
    facts: Facts | None = None
    hazards: list[Hazard] = field(default_factory=list)  # of this process


@dataclass
class ProcessRow:
    recording: str
    identity: Identity
    total: Total
    incidents: int
    hazards: int  # above `possible`


@dataclass
class Report:
    source: str
    views: list[View]
    groups: list[Group]
    hazards: list[Hazard] = field(default_factory=list)
    recording_of: dict[str, str] = field(default_factory=dict)  # by hazard
    processes: list[ProcessRow] = field(default_factory=list)
    totals: Totals = field(default_factory=Totals)
    memory: list[DeviceMemory] = field(default_factory=list)
    idle: list[IdleEntry] = field(default_factory=list)
    jobs: list[JobEntry] = field(default_factory=list)
    stray_events: list[DriverEvent] = field(default_factory=list)
    blind_spots: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    silence: Silence = field(default_factory=Silence)
    served: bool = False  # other incidents then have pages of their own, beside this one
    related_cut_at: int | None = None  # of those, no more than this many were read

    def occurrences_of(self, incident: Incident) -> list[Incident]:
        verdicts = (own for group in self.groups for own in group.verdicts)
        return next(own for own in verdicts if any(each.id == incident.id for each in own))
