"""Sorts a process's failures into first failures, their echoes, and repeats."""

from collections import defaultdict, deque
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from cltrace.detect.detections import Detections
from cltrace.detect.error_facts import error_at, noticed_by_program
from cltrace.detect.facts import MAX_REPEATED_IN, WATCHDOG_SECONDS_AT_LEAST, Error, JobItem
from cltrace.detect.floods import FloodKind, Floods, kind_of_error
from cltrace.detect.history import History
from cltrace.detect.limits import limit_exceeded, limit_exceeded_by
from cltrace.detect.losses import Losses
from cltrace.detect.recoveries import Recoveries
from cltrace.detect.size_counter import SizeCounter
from cltrace.detect.stalls import Stalls
from cltrace.recording import apis, codes, layout, records
from cltrace.recording.assembler import Batch, find
from cltrace.recording.records import Table

REPEAT_NS = 60_000_000_000
_MAX_NEW_PER_MINUTE = 120
_MAX_REMEMBERED = 512
_NO_ROW = records.rows_of(np.zeros((1, records.ROW_WORDS), np.uint64))
_ALLOCATES = records.having_role(apis.ALLOCATE)
_Key = TypeVar("_Key")


class _Signature(NamedTuple):
    api: str | None
    code: int
    where: str | None
    kernel: str | None
    device: str
    limit: str | None


@dataclass(eq=False)
class _Incident:
    """An error, with the figures that change too often for a new Error each time."""

    error: Error
    echoes: int
    repeats: int
    last_ns: int

    def count(self, time: int, is_echo: bool) -> None:
        self.echoes += is_echo
        self.repeats += not is_echo
        self.last_ns = time

    @property
    def current(self) -> Error:
        return replace(self.error, echoes=self.echoes, repeats=self.repeats, last_ns=self.last_ns)


class _Sorted(NamedTuple):
    incident: _Incident
    is_echo: bool


class Errors:
    def __init__(
        self, history: History, sizes: SizeCounter, stalls: Stalls, losses: Losses
    ) -> None:
        self._losses = losses
        self._history = history
        self._sizes = sizes
        self._stalls = stalls
        self._recoveries = Recoveries(history.process.names)
        self._by_context: dict[int, _Incident] = {}  # the latest on the device
        self._by_signature: dict[_Signature, _Incident] = {}  # the latest refusal of each kind
        self._only_with_code: dict[int, _Incident | None] = {}  # None if several have it
        self._floods = Floods(history.process.names, sizes)
        self._by_flood_kind: dict[FloodKind, _Incident] = {}
        self._opened: deque[int] = deque(maxlen=_MAX_NEW_PER_MINUTE)
        self._newest: _Incident | None = None
        self._changed: dict[_Incident, None] = {}

    @property
    def newest(self) -> Error | None:
        return self._newest.current if self._newest else None

    def resume(self, error: Error) -> _Incident:
        """Later failures may be this one's echoes or repeats."""
        incident = self._newest = _Incident(error, error.echoes, error.repeats, error.last_ns)
        is_first = error.code not in self._only_with_code
        self._only_with_code[error.code] = incident if is_first else None
        if error.on_device:
            _put_newest(self._by_context, error.context, incident)
            self._stalls.rule_out(error)
        else:
            where, kernel = (error.call.where, error.call.kernel) if error.call else (None, None)
            asked = (error.call.bytes or 0, error.call.local_mem_bytes) if error.call else (0, 0)
            limit = limit_exceeded(error.device, error.code, *asked)
            signature = _Signature(error.api, error.code, where, kernel, error.device.label, limit)
            _put_newest(self._by_signature, signature, incident)
        return incident

    def feed(self, batch: Batch, found: Detections) -> None:
        failures, rows = self._with_rows(batch)
        if len(failures):
            for incident, at in self._sort_all(batch, failures, rows, found).items():
                refused = rows.take(at)
                self._note_refusals(incident, refused, found)
                self._note_jobs(incident, refused, batch)
        if recovered := self._recoveries.recovered(batch):
            for incident in self._by_signature.values():
                if incident.error.id in recovered:
                    caught = recovered[incident.error.id]
                    self._change(incident, replace(incident.error, recovered=True, caught=caught))
        for incident in self._changed:
            found.report(incident.current)
        self._changed.clear()

    def count_lost_repeats(self, found: Detections) -> None:
        """The counters are exact by code, so they can make good an incident that has its own."""
        for code, count in self._losses.lost_errors().items():
            incident = self._only_with_code.get(code)
            if incident and not incident.error.on_device and self._losses.are_repeats(code):
                incident.repeats += count
                self._losses.settle(code, count)
                found.report(incident.current)

    def _change(self, incident: _Incident, error: Error) -> None:
        incident.error = error
        self._changed[incident] = None

    def _with_rows(self, batch: Batch) -> tuple[Table, Table]:
        """The batch's failures, and the row of each one's call."""
        failures = batch.failures
        if not len(failures):
            return failures, batch.rows[:0]
        at, known = find(np.ascontiguousarray(batch.rows["call"]), failures["call"])
        rows = batch.rows.take(at) if len(batch.rows) else _NO_ROW.repeat(len(failures))
        rows[~known] = _NO_ROW[0]
        kept = np.ones(len(failures), bool)
        for index in np.flatnonzero(~known)[:256]:
            row = self._history.row(int(failures["call"][index]))
            if len(row):
                rows[index] = row[0]
            elif not failures["flags"][index]:
                # A wrap took the call's record. Among others with its code, it is no news.
                kept[index] = not (known & (failures["code"] == failures["code"][index])).any()
        failures = failures.compress(kept)
        rows = rows.compress(kept)
        if len(failures):
            self._losses.note_failures(failures, rows)
        return failures, rows

    def _sort_all(
        self, batch: Batch, failures: Table, rows: Table, found: Detections
    ) -> dict[_Incident, list[int]]:
        """Returns which of the failures were refusals, by incident."""
        good = batch.rows["api"] == records.LAUNCH
        good = batch.rows.compress(good & (batch.rows["state"] == records.COMPLETE))
        refusals: dict[_Incident, list[int]] = defaultdict(list)
        # A storm is many failures of few kinds: each kind is looked at once, then only counted.
        kinds: dict[tuple[int, ...], _Sorted] = {}
        columns = [failures[name].tolist() for name in ("time", "flags", "code", "context", "note")]
        columns += [rows[n].tolist() for n in ("api", "site", "user_site", "kernel", "device")]
        for index, (time, *kind) in enumerate(zip(*columns, strict=True)):
            known = kinds.get(tuple(kind))
            if known and time - known.incident.last_ns < REPEAT_NS:
                known.incident.count(time, known.is_echo)
            elif known := self._sort(batch, failures[index], rows[index : index + 1], good, found):
                error = known.incident.error
                found.incident_by_note[int(failures["note"][index])] = error.id
                # Until its context is dead, only a look at the launches between two failures on
                # the device tells an echo from a new failure.
                if not error.on_device or (known.is_echo and (error.dead or not len(good))):
                    kinds[tuple(kind)] = known
            if known and not known.is_echo and not known.incident.error.on_device:
                refusals[known.incident].append(index)
        return refusals

    def _note_refusals(self, incident: _Incident, rows: Table, found: Detections) -> None:
        error = incident.error
        is_new = incident.repeats == len(rows)
        if is_new or error.recovered or self._recoveries.is_awaited(error.id):
            self._recoveries.await_success(error.id, rows)
        self._change(incident, replace(error, recovered=False, caught=False))
        for_memory = np.isin(rows["code"], codes.MEMORY_CODES)
        for_size = for_memory | (rows["code"] == codes.INVALID_BUFFER_SIZE)
        # A driver also gives these codes to an innocent command, after a timeout or a reset.
        unsure = for_memory & ~_ALLOCATES[rows["api"]]
        sure = (for_size | (rows["api"] == records.LAUNCH)) & ~unsure
        found.add_sure_refusals(error.id, self._sizes.count(rows, failed=sure))
        if counts := self._sizes.count(rows, failed=unsure):
            found.refusals.setdefault(error.id, []).extend(counts)

    def _note_jobs(self, incident: _Incident, rows: Table, batch: Batch) -> None:
        error = incident.error
        in_jobs = rows.compress(rows["job"] != 0)
        if incident.repeats == 1 or not len(in_jobs) or len(error.repeated_in) >= MAX_REPEATED_IN:
            return
        one_of_each = in_jobs["call"][np.unique(in_jobs["scope"], return_index=True)[1]]
        later = (JobItem(call.job, call.item) for call in self._history.calls(batch, one_of_each))
        first = error.call and JobItem(error.call.job, error.call.item)
        others = [each for each in dict.fromkeys([*error.repeated_in, *later]) if each != first]
        self._change(incident, replace(error, repeated_in=others[:MAX_REPEATED_IN]))

    def _sort(
        self, batch: Batch, failure: np.void, row: Table, good: Table, found: Detections
    ) -> _Sorted | None:
        """None for a failure that is no news: the program has not noticed it, or expects it."""
        time = int(failure["time"])
        flags = int(failure["flags"])
        unnoticed = bool(flags & layout.PROBED)
        if first := self._echoed(failure, row, good):
            first.last_ns = time
            error = replace(first.error, dead=first.error.dead or bool(flags & layout.DEAD))
            if error.unnoticed and not unnoticed:
                error, calls = noticed_by_program(error, self._history, failure)
                found.report(error, calls)
            elif not unnoticed:
                first.echoes += 1
            self._change(first, error)
            return None if unnoticed else _Sorted(first, True)
        same = None if flags else self._by_signature.get(self._signature(failure, row))
        if same is not None and time - same.last_ns >= REPEAT_NS:
            same = None
        flooded = len(self._opened) == _MAX_NEW_PER_MINUTE and time - self._opened[0] < REPEAT_NS
        if same is None and flooded and (kind := self._floods.kind_of_refusal(batch, failure, row)):
            same = self._stand_in(kind, time)
        if same is None:
            return self._open(batch, failure, row, flooded, found)
        same.count(time, is_echo=False)
        self._changed[same] = None
        return _Sorted(same, False)

    def _stand_in(self, kind: FloodKind, time: int) -> _Incident | None:
        """The incident that takes a flood's failures of this kind, whatever their line."""
        incident = self._by_flood_kind.get(kind)
        if incident is None or time - incident.last_ns >= REPEAT_NS:
            return None
        self._change(incident, replace(incident.error, stands_for_others=True))
        return incident

    def _signature(self, failure: np.void, row: Table) -> _Signature:
        names = self._history.process.names
        api = row["api"][0]
        device = names.device(row["device"][0])
        return _Signature(
            names.api(api),
            int(failure["code"]),
            names.where(row["site"][0], row["user_site"][0]),
            names.kernel(row["kernel"][0]) if api == records.LAUNCH else None,
            device.label,
            limit_exceeded_by(row[0], device, int(failure["code"])),
        )

    def _echoed(self, failure: np.void, row: Table, good: Table) -> _Incident | None:
        """The earlier incident that this failure only follows from."""
        context = int(failure["context"])
        code = int(failure["code"])
        is_dead = bool(failure["flags"] & layout.DEAD)
        first = self._by_context.get(context)
        if first is not None and first.error.dead:
            return first
        if codes.is_misuse(code) and not is_dead:
            return None
        if first is not None and not self._has_worked_since(first.error, failure, good):
            if first.error.by_user_event:  # it explains failed commands and waits, nothing worse
                explained = code == codes.ERROR_IN_WAIT_LIST or failure["flags"] & layout.PROBED
                return first if explained and not is_dead else None
            return first
        # One fault takes all of a process's contexts with it, and the making of new ones.
        device = self._history.process.names.device(row["device"][0]).label
        dead = (each for each in reversed(self._by_context.values()) if each.error.dead)
        other = next((each for each in dead if each.error.device.label == device), None)
        if other is None or context > other.error.newest_context or (context and not is_dead):
            return None
        return None if self._has_worked_since(other.error, failure, good) else other

    def _has_worked_since(self, first: Error, failure: np.void, good: Table) -> bool:
        """Whether a launch made after the first failure has completed before this one."""
        context = int(failure["context"])
        between = (good["call"] > first.seq) & (good["call"] < failure["seq"])
        if (between & (good["context"] == context)).any():
            return True
        return self._history.last_good_launch.get(context, 0) > first.seq

    def _open(
        self, batch: Batch, failure: np.void, row: Table, flooded: bool, found: Detections
    ) -> _Sorted | None:
        # A stall before an error becomes that error's incident; one after it is no news.
        self._stalls.read(batch, found, before=int(failure["seq"]))
        earlier = [each.error for each in self._by_context.values()]
        error, calls = error_at(self._history, failure, row, earlier, flooded)
        if row["expected"][0] and (error.by_user_event or not error.on_device):
            return None
        kind = None
        if flooded and not error.dead:
            kind = self._floods.kind_of_refusal(batch, failure, row) or kind_of_error(error)
        if kind and (same := self._stand_in(kind, error.time_ns)):
            same.count(error.time_ns, is_echo=False)
            return _Sorted(same, False)
        self._opened.append(error.time_ns)
        if error.on_device:
            error = self._stalls.hand_over(error)
        longest = error.work.longest
        ran_long = error.work.run_seconds >= WATCHDOG_SECONDS_AT_LEAST
        ran_long &= error.on_device or not error.work.read_since_longest
        if longest and ran_long and error.may_involve_driver and error.role != apis.ALLOCATE:
            self._sizes.suspect(longest.id)
        found.report(error, calls)
        incident = self.resume(error)
        if kind:
            _put_newest(self._by_flood_kind, kind, incident)
        return _Sorted(incident, False)


def _put_newest(table: dict[_Key, _Incident], key: _Key, incident: _Incident) -> None:
    table.pop(key, None)
    table[key] = incident
    if len(table) > _MAX_REMEMBERED:
        del table[next(iter(table))]
