"""One pass over a recording: count every call, and keep the ones that are worth showing."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cltrace.detect.facts import Facts
from cltrace.detect.usage import Usage
from cltrace.diagnosis.idle import IdleEntry, idle
from cltrace.diagnosis.memory import DeviceMemory, memory
from cltrace.hazards.base import HazardCall, HazardFacts
from cltrace.recording import layout, records
from cltrace.recording.calls import Call, CallMaker
from cltrace.recording.model import Device, Identity
from cltrace.recording.reader import Recording
from cltrace.recording.records import NO_RECORDS, NO_ROWS, Words, rows_of
from cltrace.recording.stream import Stream, rows_in_order
from cltrace.reporters.html.outlines import Density, MemoryCurves, Points
from cltrace.reporters.html.totals import Totals, have_failed


@dataclass(frozen=True)
class CallBudget:
    """How many calls one view may keep, by the reason for keeping them."""

    before: int
    after: int
    latest: int
    failed: int
    slowest: int

    @classmethod
    def of(cls, calls: int, *, has_incident: bool) -> "CallBudget":
        tenth = calls // 10
        if has_incident:
            return cls(6 * tenth, 2 * tenth, tenth, tenth // 2, tenth // 2)
        return cls(0, 0, 9 * tenth, tenth // 2, tenth // 2)


@dataclass
class Digest:
    """What a report shows of one process."""

    identity: Identity
    wall_offset_ns: int
    devices: list[Device]
    budget: CallBudget
    recorded: bool = False  # False: its recording is not at hand
    calls: dict[int, Call] = field(default_factory=dict)
    # Calls known only as they stood at an incident, with its time.
    known_until: dict[int, int] = field(default_factory=dict)
    summarised: Density = field(default_factory=Density)
    memory: dict[str, Points] = field(default_factory=dict)
    totals: Totals = field(default_factory=Totals)
    holders: list[DeviceMemory] = field(default_factory=list)
    idle: list[IdleEntry] = field(default_factory=list)
    lost: int = 0
    races: Sequence[HazardFacts] = ()
    # Their calls of which nothing is left but what the hazard says.
    outlined: set[int] = field(default_factory=set)

    @property
    def summarised_calls(self) -> int:
        return int(self.summarised.counts.sum())

    @property
    def has_every_call(self) -> bool:
        return self.recorded and not self.summarised_calls and not self.lost

    @property
    def has_device_times(self) -> bool:
        return any(call.device_end_ns for call in self.calls.values())

    def add_usage(self, recording: Recording) -> None:
        usage = Usage()
        usage.add(recording)
        self.holders, self.idle = memory(usage.memory), idle(usage.idle)

    def add_stored(self, facts: Facts, calls: list[Call]) -> None:
        """Fill in from what was kept with an incident, where the recording no longer reaches."""
        for call in [*calls, *facts.calls_named]:
            if call.id not in self.calls:
                self.calls[call.id] = call
                self.known_until[call.id] = max(facts.time_ns, facts.last_ns)

    def add_races(self, races: Sequence[HazardFacts]) -> None:
        """Call last: whatever else tells of a call knows more of it."""
        self.races = races
        for race in races:
            for call in race.calls:
                if call.id not in self.calls:
                    self.calls[call.id] = _outline(race, call)
                    self.outlined.add(call.id)


def _outline(race: HazardFacts, call: HazardCall) -> Call:
    return Call(
        id=call.id,
        pid=race.process.pid,
        api=call.api,
        start_ns=call.time_ns,
        end_ns=call.time_ns,
        code=0,
        kernel=call.kernel,
        site=call.line.site,
        user_site=call.line.user_site,
        device=race.device.label,
        queue=call.queue,
    )


def without_recording(facts: Facts | HazardFacts, budget: CallBudget) -> Digest:
    return Digest(facts.process, facts.wall_ns - facts.time_ns, [facts.device], budget)


class _Keeper:
    def __init__(
        self, incidents: Sequence[Facts], races: Sequence[HazardFacts], budget: CallBudget
    ) -> None:
        self._budget = budget
        self._moments = [min(max(facts.time_ns, 0), 2**63) for facts in incidents]
        named = {call.id % 2**64 for facts in incidents for call in facts.calls_named}
        named |= {call.id % 2**64 for race in races for call in race.calls}
        self._named_ids = np.array(list(named), np.uint64)
        self._before = [NO_ROWS for _ in incidents]
        self._after = [NO_ROWS for _ in incidents]
        self._named = self._latest = self._failed = self._slowest = NO_ROWS
        self.items = NO_RECORDS  # those of the rows that are kept

    def see(self, words: Words, lists: Words) -> None:
        rows, allowed = rows_of(words), self._budget
        times = np.ascontiguousarray(rows["time"])
        for index, moment in enumerate(self._moments):
            earlier = times <= moment
            before = words[np.flatnonzero(earlier)[-allowed.before :]]
            self._before[index] = np.concatenate([self._before[index], before])[-allowed.before :]
            after = words[np.flatnonzero(~earlier)[: allowed.after - len(self._after[index])]]
            self._after[index] = np.concatenate([self._after[index], after])
        self._named = np.concatenate([self._named, words[np.isin(rows["call"], self._named_ids)]])
        self._latest = np.concatenate([self._latest, words[-allowed.latest :]])[-allowed.latest :]
        failed = np.flatnonzero(have_failed(rows))[: allowed.failed - len(self._failed)]
        self._failed = np.concatenate([self._failed, words[failed]])
        self._slowest = self._slowest_of(np.concatenate([self._slowest, self._slowest_of(words)]))
        items = lists[records.view(lists, records.LIST)["kind"] == layout.ITEM]
        if len(items := np.concatenate([self.items, items])):
            kept = np.concatenate([rows_of(part)["call"] for part in self._parts()])
            self.items = items[np.isin(records.view(items, records.LIST)["call"], kept)]

    def _slowest_of(self, words: Words) -> Words:
        rows, count = rows_of(words), self._budget.slowest
        if len(rows) <= count:
            return words
        on_host = (np.maximum(rows["end"], rows["time"]) - rows["time"]) / 1e9
        return words[np.argpartition(np.fmax(on_host, records.run_seconds(rows)), -count)[-count:]]

    def _parts(self) -> list[Words]:
        return [*self._before, *self._after, self._named, self._latest, self._failed, self._slowest]

    def kept(self) -> Words:
        words = np.concatenate(self._parts())
        return words[np.unique(rows_of(words)["call"], return_index=True)[1]]


def totals_of(recording: Recording) -> Totals:
    totals = Totals()
    for words, _ in rows_in_order(Stream(recording)):
        totals.count(rows_of(words), recording.names)
    totals.count_stored(recording)
    return totals


def digest_of(
    recording: Recording,
    incidents: Sequence[Facts],
    races: Sequence[HazardFacts],
    budget: CallBudget,
) -> Digest:
    stream, names = Stream(recording), recording.names
    keeper, totals = _Keeper(incidents, races, budget), Totals()
    density, curves = Density(), MemoryCurves()
    for words, lists in rows_in_order(stream):
        rows = rows_of(words)
        keeper.see(words, lists)
        totals.count(rows, names)
        density.add(rows["time"])
        curves.add(rows)
    totals.count_stored(recording)
    kept = keeper.kept()
    density.remove(rows_of(kept)["time"])
    calls = CallMaker(recording.identity.pid, names).make(kept, keeper.items)
    return Digest(
        recording.identity,
        recording.cells.wall_offset_ns,
        list(names.devices.values()),
        budget,
        recorded=True,
        calls={call.id: call for call in calls},
        summarised=density,
        memory={names.device(number).label: points for number, points in curves.points.items()},
        totals=totals,
        lost=stream.lost,
    )
