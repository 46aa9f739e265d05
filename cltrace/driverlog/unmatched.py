"""What was not understood: GPU drivers that have no table, and errors that match none."""

import re
from collections import deque

from cltrace.driverlog.burst import quoted
from cltrace.driverlog.line import LogLine, Moment

_SAMPLE_LIMIT, _DRIVER_LIMIT, _MOMENT_LIMIT = 50, 8, 4096
_NUMBERS = re.compile(r"\b(?:0x)?[0-9a-f]*\d[0-9a-f]*\b")


class Unmatched:
    """Counts them all, and keeps one of each wording, so that a flood hides no other."""

    def __init__(self) -> None:
        self.count = 0
        self.samples: list[str] = []
        self.moments: deque[Moment] = deque(maxlen=_MOMENT_LIMIT)  # of the latest errors
        self.drivers: list[str] = []
        self._wordings: set[str] = set()

    def add_driver(self, name: str) -> None:
        if name not in self.drivers and len(self.drivers) < _DRIVER_LIMIT:
            self.drivers.append(name)

    def has_error_between(self, first_ns: int, last_ns: int) -> bool:
        """In time since the boot."""
        times = [moment.uptime_ns for moment in self.moments if moment.uptime_ns is not None]
        if len(self.moments) == _MOMENT_LIMIT and times and first_ns < times[0]:
            return True  # it may be among those that are no longer kept
        return any(first_ns <= time_ns <= last_ns for time_ns in times)

    def add(self, line: LogLine) -> None:
        self.moments.append(line.moment)
        if line.historic:
            return
        self.count += 1
        if len(self.samples) < _SAMPLE_LIMIT:
            text = quoted(line.text)
            wording = _NUMBERS.sub("", text)
            if wording not in self._wordings:
                self._wordings.add(wording)
                self.samples.append(text)
