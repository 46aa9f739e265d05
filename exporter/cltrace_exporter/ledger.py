"""Judges incidents as evidence comes, and counts each incident and driver event once."""

from dataclasses import dataclass, field, replace

from cltrace.confidence import CONFIRMED
from cltrace.detect.detections import Detections
from cltrace.detect.facts import DeviceUse, Error, Facts, HostView, Stall
from cltrace.detect.workload import Counts
from cltrace.diagnosis.diagnosis import Judgement
from cltrace.diagnosis.ignoring import Ignored
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.join import log_window
from cltrace.driverlog.boot import current_boot_id, same_boot
from cltrace.driverlog.event import DriverEvent
from cltrace.evidence.casebook import Casebook
from cltrace.recording import codes
from cltrace.recording.calls import Call
from cltrace.store.selection import Selection
from cltrace.store.store import Store, Uncounted
from cltrace_exporter.cards import Cards
from cltrace_exporter.delivery.announcer import Announcer
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.latest import Judged
from cltrace_exporter.metrics.owners import OwnerLabel
from cltrace_exporter.metrics.series import Labels, SeriesSet
from cltrace_exporter.parts.recent import Recent
from cltrace_exporter.sources.watch import DriverWatch

GRACE_NS = 3_000_000_000
HAZARDS_IN_MEMORY = 2000
_IN_MEMORY = 1000
_REJUDGED = 50
_MAX_WITH_CALLS = 200
_MEMORY_READING_NS = 5_000_000_000
_RECENT_NS = 15 * 60 * 1_000_000_000


def _has_reset(incident: Incident) -> bool:
    kinds = {kind for event in incident.driver_events for kind in event.kinds}
    return bool(kinds & {"hang", "reset", "lost"})


def _labels(incident: Incident) -> Labels:
    return incident.app, incident.device, incident.cause


@dataclass
class _Tracked:
    """One incident's life: found, judged, counted once its verdict stands, and saved throughout."""

    judgement: Judgement | None = None
    count_by_ns: int | None = None  # None once it has been counted
    counted_at: float = 0  # by the wall clock, if it was in this run
    is_sized: bool = False  # an earlier release has put its failures among the sizes
    needs_judging: bool = False
    needs_saving: bool = False
    calls: list[Call] | None = None  # that led to it; kept until they are saved and it is counted
    has_new_calls: bool = False
    refusals: Counts = field(
        default_factory=list
    )  # by size; they wait for the next verdict's cause

    @property
    def is_counted(self) -> bool:
        return self.count_by_ns is None

    def release_calls(self) -> None:
        if self.is_counted and not self.has_new_calls:
            self.calls = None


class Ledger:
    def __init__(
        self,
        casebook: Casebook,
        store: Store,
        series: SeriesSet,
        watch: DriverWatch,
        announcer: Announcer,
        cards: Cards,
        owner_label: OwnerLabel,
        ignored: Ignored,
    ) -> None:
        self.ignored = ignored
        self.casebook = casebook
        self.owner_label = owner_label
        self.recent = Recent(store, series, owner_label)
        self._series = series
        self._watch = watch
        self.announcer = announcer
        self._boot_id = current_boot_id()
        self._cards = cards
        uncounted = store.uncounted()
        casebook.add_facts(store.facts(newest=_IN_MEMORY))
        casebook.add_hazards(store.hazards(Selection(limit=HAZARDS_IN_MEMORY)))
        casebook.add_events(store.events(newest=_IN_MEMORY))
        casebook.table.add(store.sizes())
        casebook.table.changed.clear()
        casebook.add_refusals(uncounted.refusals)
        self._entries = {each.incident.id: _Tracked(each) for each in casebook.judge()}
        for key in uncounted.incidents:
            if entry := self._entries.get(key):
                entry.count_by_ns = 0
                entry.is_sized = key in uncounted.sized
                entry.calls = store.calls(key)
        for each in self._entries.values():  # a kill may have taken a revision that was held back
            if (
                each.judgement
                and each.is_counted
                and not self.is_ignored(each.judgement.incident.id)
            ):
                announcer.revise(casebook.facts[each.judgement.incident.id], each.judgement)
        self._withdrawn: set[str] = set()  # and perhaps still in the store
        self._unsaved_events: dict[str, DriverEvent] = {}
        self.has_news = False  # something that must be on disk at once

    def stored_incidents(self, store: Store, recording: str) -> list[Facts]:
        """Oldest first, with the changes that are not saved yet."""
        held = self.casebook.facts
        stored = {f.id: f for f in store.facts(recording=recording, newest=_IN_MEMORY)}
        own = stored | {key: facts for key, facts in held.items() if facts.recording == recording}
        return sorted(own.values(), key=lambda facts: facts.time_ns)

    def absorb(self, found: Detections, now_ns: int) -> list[Facts]:
        """Returns the incidents that are new."""
        new = []
        for key in found.withdrawn:
            if (gone := self._entries.pop(key, None)) and gone.judgement:
                self.announcer.withdraw(self.casebook.facts[key], gone.judgement)
                self.recent.withdraw(Judged(self.casebook.facts[key], gone.judgement.incident))
            self._withdrawn.add(key)
            self.has_news = True
        for key, facts in found.changed.items():
            known = self.casebook.facts.get(key)
            entry = self._entries.setdefault(key, _Tracked())
            entry.needs_judging = True
            entry.refusals += found.sure_refusals.get(key, [])
            if key in found.calls and (known is None or known.kind != facts.kind):
                found.changed[key] = replace(facts, host=self._host_view(facts, now_ns))
                entry.count_by_ns = now_ns + GRACE_NS
                new.append(facts)
            elif known is not None:
                found.changed[key] = replace(facts, host=known.host)
            if key in found.calls:
                entry.calls = found.calls[key]
                entry.has_new_calls = self.has_news = True
        self.casebook.absorb(found)
        if any(facts.on_device for facts in new):  # suspects and bystanders draw on each other
            self._rejudge_recent()
        if found.unexplained:
            new += self.absorb(self.casebook.explained_endings(only_newest=True), now_ns)
        return new

    def _host_view(self, facts: Facts, now_ns: int) -> HostView:
        if not same_boot(facts.process.boot_id, self._boot_id):
            return HostView(has_no_kernel_log=self._watch.has_no_log)
        since = self._watch.covered_since_ns()
        device_use = None
        is_fresh = now_ns - facts.time_ns < _MEMORY_READING_NS
        is_refusal = (
            isinstance(facts, Error) and facts.code in codes.MEMORY_CODES and not facts.dead
        )
        if is_refusal and is_fresh:
            use = self._watch.device_memory(fresh=True).get(facts.device.pci or "")
            if use is not None:
                processes = [(pid, name or "", size) for pid, name, size in use.processes[:16]]
                device_use = DeviceUse(use.total_bytes, use.used_bytes, processes)
        view = HostView(since is not None and since <= facts.work.healthy_ns, device_use)
        view = replace(view, has_no_kernel_log=self._watch.has_no_log)
        if self._watch.has_unknown_error(*log_window(facts)):
            view = replace(view, kernel_log_unclear=True)
        return self._cards.describe(facts, view, now_ns)

    def _rejudge_recent(self) -> None:
        recent = [key for key, facts in self.casebook.facts.items() if facts.may_involve_driver]
        for key in recent[-_REJUDGED:]:
            self._entries[key].needs_judging = True

    def rejudge_process(self, recording: str) -> None:
        for key, facts in self.casebook.facts.items():
            self._entries[key].needs_judging |= facts.recording == recording

    def take_events(self, events: list[DriverEvent], now_ns: int) -> list[Facts]:
        """Returns the unknown endings that they have shown to be incidents."""
        for event in (replace(each, node=self.announcer.node) for each in events):
            if event.is_gpu:
                self._count_event(event, self.casebook.events.get(event.id))
                self.announcer.driver_event(event, self.casebook.events.get(event.id))
            self.casebook.add_events([event])
            self._unsaved_events[event.id] = event
        if not events:
            return []
        self.has_news = True
        self._rejudge_recent()
        return self.absorb(self.casebook.explained_endings(), now_ns)

    def _count_event(self, event: DriverEvent, before: DriverEvent | None) -> None:
        counted = () if before is None or before.historic else before.kinds
        new_kinds = set() if event.historic else set(event.kinds) - set(counted)
        self.recent.note_event(event, new_kinds)
        for kind in new_kinds:
            labels = (event.pci or "unknown", event.driver, kind)
            self._series.add(metric.DRIVER_EVENTS, labels)
            self._series.set(metric.LAST_DRIVER_EVENT, labels, self._series.now())

    def judge(self, now_ns: int) -> None:
        if due := {key for key, entry in self._entries.items() if entry.needs_judging}:
            for judgement in self.casebook.judge(only=due):
                self._take_judgement(judgement)
        for key, entry in self._entries.items():
            if entry.count_by_ns is not None and entry.judgement is not None:
                may_change = self._may_change(self.casebook.facts[key], entry.judgement.incident)
                if now_ns >= entry.count_by_ns or not may_change:
                    self._count(entry, entry.judgement)

    def _may_change(self, facts: Facts, incident: Incident) -> bool:
        if isinstance(facts, Error) and facts.unnoticed:  # the program's own error usually follows
            return True
        waits_for_driver = facts.may_involve_driver and any(self._watch.up().values())
        return (
            waits_for_driver and not isinstance(facts, Stall) and incident.confidence != CONFIRMED
        )

    def _take_judgement(self, judgement: Judgement) -> None:
        incident = judgement.incident
        entry = self._entries[incident.id]
        facts = self.casebook.facts[incident.id]
        before = entry.judgement
        entry.judgement = judgement
        entry.needs_judging = False
        entry.needs_saving |= before is None or incident != before.incident or entry.has_new_calls
        self.recent.count_failures(facts.process, entry.refusals, incident.cause)
        entry.refusals = []
        if before is not None and before.incident.cause != incident.cause:
            self.recent.withdraw(Judged(facts, before.incident))
        if self.is_ignored(incident.id):
            self.recent.note_ignored(Judged(facts, incident))
            return
        if not entry.is_counted:
            self.recent.await_verdict(Judged(facts, incident))
            self.announcer.draft(facts, judgement)
            return
        if before is not None and self.ignored.has_incident(before.incident):
            entry.is_sized = True
            self._count(entry, judgement)  # it has proved to be something else
            return
        self.announcer.revise(facts, judgement, before.incident if before else None)
        failures = self.casebook.count_failures(judgement, False)
        self.recent.count_failures(facts.process, failures, incident.cause)
        self.recent.note_incident(Judged(facts, incident), at=None)
        if before is not None:
            earlier = before.incident
            self.has_news |= incident.cause != earlier.cause or isinstance(facts, Stall)
            if _has_reset(incident) and not _has_reset(earlier):
                self._series.add(metric.INCIDENTS_WITH_RESET, (incident.app, incident.device))
            is_building = isinstance(facts, Stall) and facts.is_build
            if is_building or (incident.cause, incident.repeats) != (
                earlier.cause,
                earlier.repeats,
            ):
                self._stamp(entry, facts, incident)

    def _count(self, entry: _Tracked, judgement: Judgement) -> None:
        incident = judgement.incident
        facts = self.casebook.facts[incident.id]
        entry.count_by_ns = None
        self.has_news = True
        failures = self.casebook.count_failures(judgement, not entry.is_sized)
        entry.is_sized = False
        entry.release_calls()
        if self.ignored.has_incident(incident):
            self.recent.note_ignored(Judged(facts, incident))
            return
        self._series.add(metric.INCIDENTS, _labels(incident))
        self.owner_label.count_incident(incident)
        if _has_reset(incident):
            self._series.add(metric.INCIDENTS_WITH_RESET, (incident.app, incident.device))
        self.recent.count_failures(facts.process, failures, incident.cause)
        entry.counted_at = self._series.now()
        self._stamp(entry, facts, incident)
        self.announcer.settle(facts, judgement)

    def announce_uncounted(self) -> None:
        """At a stop, since there may be no next run. That would still count them."""
        for key, entry in self._entries.items():
            if entry.judgement and not entry.is_counted and not self.is_ignored(key):
                self.announcer.settle(self.casebook.facts[key], entry.judgement)

    def latest(self, key: str) -> tuple[Facts, Incident] | None:
        entry = self._entries.get(key)
        if entry is None or entry.judgement is None:
            return None
        return self.casebook.facts[key], entry.judgement.incident

    def held_calls(self, key: str) -> list[Call] | None:
        return self._entries[key].calls if key in self._entries else None

    def uncounted(self, only: str | None = None) -> Uncounted:
        keys = [
            k for k, entry in self._entries.items() if not entry.is_counted and only in (None, k)
        ]
        refusals = {k: list(own) for k, own in self.casebook.refusals.items() if only in (None, k)}
        return Uncounted(keys, refusals, [key for key in keys if self._entries[key].is_sized])

    def _stamp(self, entry: _Tracked, facts: Facts, incident: Incident) -> None:
        goes_on = incident.repeats > 1 or isinstance(facts, Stall)
        latest = facts.last_wall_ns if goes_on else facts.wall_ns
        self._series.raise_to(metric.LAST_INCIDENT, _labels(incident), latest / 1e9)
        # One that was read late is news all the same. A new verdict on an old one is not.
        self.recent.note_incident(Judged(facts, incident), max(latest / 1e9, entry.counted_at))

    def is_ignored(self, key: str) -> bool:
        entry = self._entries.get(key)
        return bool(
            entry and entry.judgement and self.ignored.has_incident(entry.judgement.incident)
        )

    def judged(self) -> list[Judged]:
        """The incidents that have been counted."""
        return [
            Judged(self.casebook.facts[key], entry.judgement.incident)
            for key, entry in self._entries.items()
            if entry.judgement and entry.is_counted and not self.is_ignored(key)
        ]

    def recovered(self) -> list[Labels]:
        """The apps, devices and causes of whose recent incidents the program survived each."""
        oldest = int(self._series.now() * 1e9) - _RECENT_NS
        survived = dict[Labels, bool]()
        for key, entry in self._entries.items():
            is_recent = self.casebook.facts[key].last_wall_ns >= oldest
            if (judgement := entry.judgement) and is_recent and not self.is_ignored(key):
                labels = _labels(judgement.incident)
                survived[labels] = survived.get(labels, True) and judgement.incident.recovered
        return [labels for labels, always in survived.items() if always]

    def save(self, store: Store, everything: bool) -> None:
        """Within a transaction."""
        casebook = self.casebook
        for key, entry in self._entries.items():
            if entry.judgement and (everything or entry.needs_saving):
                calls = entry.calls if entry.has_new_calls else None
                store.put_incident(casebook.facts[key], entry.judgement.incident, calls)
        store.remove_incidents(self._withdrawn)
        store.put_events((casebook.events if everything else self._unsaved_events).values())
        buckets = casebook.table.buckets
        store.put_sizes(
            buckets if everything else {key: buckets[key] for key in casebook.table.changed}
        )
        store.put_uncounted(self.uncounted())

    def mark_saved(self) -> None:
        for entry in self._entries.values():
            if entry.needs_saving:
                entry.needs_saving = entry.has_new_calls = False
                entry.release_calls()
        self._withdrawn.clear()
        self._unsaved_events.clear()
        self.casebook.table.changed.clear()

    def trim(self) -> None:
        """Keep memory bounded. What could not be saved goes last, and only beyond twice the cap."""
        entries = self._entries
        facts = self.casebook.facts
        if len(entries) > _IN_MEMORY:
            busy = {
                key for key, each in entries.items() if each.needs_saving or not each.is_counted
            }
            order = sorted(entries, key=lambda key: (key in busy, facts[key].on_device))
            for key in order[: len(entries) - _IN_MEMORY * 9 // 10]:
                if key not in busy or len(entries) > 2 * _IN_MEMORY:
                    self.forget(key)
        self.casebook.keep_events(_IN_MEMORY)
        for key in self._unsaved_events.keys() - self.casebook.events.keys():
            del self._unsaved_events[key]
        for entry in [each for each in entries.values() if each.calls][_MAX_WITH_CALLS:]:
            entry.calls = None

    def forget(self, key: str) -> None:
        entry = self._entries.pop(key, None)
        if entry and entry.judgement and not entry.is_counted:
            self._count(entry, entry.judgement)
        self.casebook.forget_incident(key)
