"""Builds that go on for long. Each is an incident only until it returns."""

from dataclasses import replace

import numpy as np

from cltrace.detect.detections import Detections
from cltrace.detect.facts import PROCESS_ENDED, STALL, Stall
from cltrace.detect.history import History
from cltrace.detect.window import PRESENT
from cltrace.recording import apis, layout, records
from cltrace.recording.assembler import Batch
from cltrace.recording.records import Table

LONG_BUILD_SECONDS = 60.0
_RENEWED_SECONDS = 60.0  # at the latest, since its alert lapses without news
_BUILDS = records.having_role(apis.BUILD)


class LongBuilds:
    def __init__(self, history: History) -> None:
        self._history = history
        self._ongoing: dict[int, Stall] = {}  # by call

    def resume(self, build: Stall) -> None:
        if build.ended is None:
            self._ongoing[build.anchor] = build

    def read(self, batch: Batch, found: Detections) -> None:
        """A build that fails is its error's incident."""
        for call in list(self._ongoing):
            if (batch.settled & (batch.rows["call"] == call)).any():
                found.withdraw(self._ongoing.pop(call).id)

    def look(self, found: Detections) -> None:
        """The heartbeat is the clock, since it stands still while the process is suspended."""
        rows = self._history.unsettled
        cells = self._history.process.cells
        now = cells[layout.HEARTBEAT]
        building = (rows["end"] == 0) & (rows["doubtful"] == 0) & _BUILDS[rows["api"]]
        for index in np.flatnonzero(building):
            row = rows[index : index + 1]
            since = max(int(row["time"][0]), cells.stops.resumed_at)
            own_limit = float(row["stall_limit"][0]) or self._app_limit
            if known := self._ongoing.get(int(row["call"][0])):
                if (now - known.last_ns) / 1e9 >= min(
                    max(1.0, known.seconds / 10), _RENEWED_SECONDS
                ):
                    self._report(replace(known, last_ns=now), found)
            elif now - since >= (own_limit or LONG_BUILD_SECONDS) * 1e9:
                self._open(row, since, now, own_limit, found)

    def end_all(self, found: Detections) -> None:
        last_ns = self._history.last_sign_of_life
        for build in self._ongoing.values():
            found.report(replace(build, last_ns=last_ns, ended=PROCESS_ENDED))
        self._ongoing.clear()

    @property
    def _app_limit(self) -> float | None:
        return max(self._history.process.identity.stall_limit_ms or 0, 0) / 1e3 or None

    def _open(
        self, row: Table, since: int, now: int, own_limit: float | None, found: Detections
    ) -> None:
        call, device, context = (int(row[name][0]) for name in ("call", "device", "context"))
        window = self._history.window(PRESENT, now)
        nothing = np.zeros(len(window.rows), bool)
        facts, calls = window.facts(STALL, call, device, context, call, nothing, began=since)
        build = Stall(**vars(facts), anchor=call, gil_held=False, own_limit=own_limit)
        self._ongoing[call] = build
        found.report(build, calls)

    def _report(self, build: Stall, found: Detections) -> None:
        self._ongoing[build.anchor] = build
        found.report(build)
