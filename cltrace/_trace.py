"""What `cltrace.read` returns."""

import warnings
from functools import cached_property
from pathlib import Path

from cltrace.detect.facts import JobItem, Readings
from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.incident import Incident, Suspect
from cltrace.diagnosis.profile import ProfileEntry, profile_of
from cltrace.driverlog.event import DriverEvent
from cltrace.evidence.evidence import Evidence
from cltrace.recording import blind_spots
from cltrace.recording.calls import BufferUse, Call
from cltrace.recording.owner import Owner
from cltrace.recording.source import Source
from cltrace.recording.stream import Stream, calls_in_order
from cltrace.text import plural

__all__ = [
    "BufferUse",
    "Call",
    "DriverEvent",
    "Hazard",
    "Incident",
    "JobItem",
    "Owner",
    "ProfileEntry",
    "Readings",
    "Source",
    "Suspect",
    "Trace",
]


def _warn(message: str) -> None:
    warnings.warn(f"cltrace: {message}", stacklevel=2)


class Trace:
    """Lists of dataclasses, with the fields of each command's JSON. `pandas.DataFrame` takes any
    of them."""

    incidents: list[Incident]
    hazards: list[Hazard]
    profile: list[ProfileEntry]

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with Evidence(path, _warn) as evidence:
            if evidence.is_empty:
                _warn(f"{path}: holds no recording yet")
            for line in blind_spots.describe(evidence.blind_spots.values()):
                _warn(line)
            for sentence in evidence.silence.further_sentences:
                _warn(sentence)
            self.incidents = evidence.casebook.incidents()
            self.hazards = evidence.casebook.hazard_verdicts()
            self.profile = profile_of(evidence.casebook.table.buckets, evidence.usage.costs).entries

    @cached_property
    def calls(self) -> list[Call]:
        """Those still in the rings, process by process. They are read when first asked for."""
        calls: list[Call] = []
        with Evidence(self._path, _warn) as evidence:
            evidence.each_recording(lambda each: calls.extend(calls_in_order(Stream(each))))
        return calls

    def __repr__(self) -> str:
        found = f"{plural(len(self.incidents), 'incident')}, {plural(len(self.hazards), 'hazard')}"
        return f"<cltrace.Trace of {self._path}: {found}>"
