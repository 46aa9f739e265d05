"""What `cltrace.read` returns."""

import pickle
import warnings
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from cltrace.attach import asking
from cltrace.detect.facts import JobItem, Readings
from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.incident import Incident, Suspect
from cltrace.diagnosis.profile import ProfileEntry
from cltrace.driverlog.event import DriverEvent
from cltrace.errors import CltraceError
from cltrace.recording.calls import BufferUse, Call
from cltrace.recording.owner import Owner
from cltrace.recording.source import Source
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


def _read(what: str, path: Path) -> Any:
    if not asking.is_borrowed():
        from cltrace._answers import READERS

        return READERS[what](path, _warn)
    # This environment need not have the libraries that reading takes.
    try:
        with closing(asking.start({"read": what, "path": str(path)})) as helper:
            helper.wait()
    except OSError as error:
        raise CltraceError(f"cannot start cltrace's own Python: {error}") from error
    if helper.returncode or not helper.stdout:
        raise CltraceError(helper.complaint)
    found, said = pickle.loads(helper.stdout)
    for message in said:
        _warn(message)
    return found


class Trace:
    """Lists of dataclasses, with the fields of each command's JSON. `pandas.DataFrame` takes any
    of them."""

    incidents: list[Incident]
    hazards: list[Hazard]
    profile: list[ProfileEntry]

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        vars(self).update(_read("findings", path))

    @cached_property
    def calls(self) -> list[Call]:
        """Those still in the rings, process by process. They are read when first asked for."""
        calls: list[Call] = _read("calls", self._path)
        return calls

    def __repr__(self) -> str:
        found = f"{plural(len(self.incidents), 'incident')}, {plural(len(self.hazards), 'hazard')}"
        return f"<cltrace.Trace of {self._path}: {found}>"
