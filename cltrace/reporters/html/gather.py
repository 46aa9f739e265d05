"""Collects what a report shows, within its limits, from a command's input or from a store."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from cltrace.detect.facts import Facts
from cltrace.detect.usage import Usage
from cltrace.detect.workload import Bucket, Key
from cltrace.diagnosis.idle import idle
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.jobs import job_entries
from cltrace.diagnosis.memory import memory
from cltrace.driverlog.event import DriverEvent
from cltrace.evidence.evidence import Evidence
from cltrace.hazards.base import HazardFacts
from cltrace.recording import blind_spots, layout
from cltrace.recording.reader import Recording, RecordingError
from cltrace.reporters.html import driver_events
from cltrace.reporters.html.digest import (
    CallBudget,
    Digest,
    digest_of,
    totals_of,
    without_recording,
)
from cltrace.reporters.html.groups import grouped, to_show_in_full
from cltrace.reporters.html.hazards import ProcessHazards
from cltrace.reporters.html.model import ProcessRow, Report, View
from cltrace.reporters.html.sizing import sizing_of
from cltrace.store.selection import Selection
from cltrace.store.store import COPIES_FOLDER, Store

MAX_INCIDENTS_IN_FULL = 20
MAX_HEALTHY_IN_FULL = 5
_CALLS_IN_ALL, _CALLS_IN_A_VIEW = 20_000, 5_000
# The exporter makes its pages on the side, so it does less for them.
_CALLS_SERVED, _LARGEST_RECORDING_SERVED, _RELATED_SERVED = 2_000, 64 * 2**20, 50


class _Views:
    """Makes views, from what holds for all processes."""

    def __init__(
        self,
        buckets: Mapping[Key, Bucket],
        events: Collection[DriverEvent],
        watchdog_of: Callable[[str], float | None],
    ) -> None:
        self._buckets, self._events, self._watchdog_of = buckets, events, watchdog_of

    def of_incident(self, facts: Facts, incident: Incident, digest: Digest) -> View:
        markers = driver_events.joined_to(facts, incident)
        markers += driver_events.during(digest, self._events, but=markers)
        subject = incident.suspects[0].kernel if incident.suspects else incident.api
        sizing = sizing_of(self._buckets, incident.app, subject, self._watchdog_of)
        return View(incident.id, facts.recording, digest, markers, sizing, incident, facts)

    def of_process(self, recording: str, digest: Digest) -> View:
        costliest = next((name for name, _ in digest.totals.of(kernels=True)), None)
        sizing = sizing_of(self._buckets, digest.identity.app, costliest, self._watchdog_of)
        markers = driver_events.during(digest, self._events, but=[])
        return View(recording, recording, digest, markers, sizing)


def report_on_evidence(evidence: Evidence, lead_id: str | None) -> Report:
    casebook = evidence.casebook
    incidents, events = casebook.incidents(), casebook.events.values()
    report = Report(evidence.name, [], grouped(incidents))
    report.stray_events = driver_events.strays(events, incidents)
    report.blind_spots = blind_spots.describe(evidence.blind_spots.values())
    chosen = to_show_in_full(report.groups, lead_id, MAX_INCIDENTS_IN_FULL)
    shown: dict[str, list[Facts]] = defaultdict(list)
    for incident in chosen:
        shown[casebook.facts[incident.id].recording].append(casebook.facts[incident.id])
    counts = Counter(facts.recording for facts in casebook.facts.values())
    report.hazards = casebook.hazard_verdicts()
    report.recording_of = {each.id: casebook.hazards[each.id].recording for each in report.hazards}
    hazards = ProcessHazards(casebook.hazards.values(), casebook.watchdog_limit)
    healthy = _healthy_to_show(evidence, report, counts)
    share = min(_CALLS_IN_A_VIEW, _CALLS_IN_ALL // max(len(chosen) + len(healthy), 1))
    digests: dict[str, Digest] = {}
    usage = Usage()

    def read(recording: Recording) -> None:
        key = recording.id
        if key in shown or key in healthy:
            budget = CallBudget.of(share, has_incident=key in shown)
            digests[key] = digest_of(recording, shown.get(key, ()), hazards.races(key), budget)
            digests[key].add_usage(recording)
        totals = digests[key].totals if key in digests else totals_of(recording)
        report.totals.add(totals)
        usage.add(recording)
        found = counts[key], len(hazards.notable(key))
        report.processes.append(ProcessRow(key, recording.identity, totals.overall(), *found))

    evidence.each_recording(read)
    report.memory, report.idle = memory(usage.memory), idle(usage.idle)
    report.jobs = job_entries(usage.jobs, usage.costs)
    views = _Views(
        casebook.table.buckets,
        events,
        casebook.watchdog_limit,
    )
    for incident in chosen:
        facts = casebook.facts[incident.id]
        bare = without_recording(facts, CallBudget.of(share, has_incident=True))
        digest = digests.setdefault(facts.recording, bare)
        digest.add_stored(facts, evidence.calls_before(incident.id))
        report.views.append(views.of_incident(facts, incident, digest))
    for key in healthy:
        if key not in digests and (own := hazards.notable(key)):
            digests[key] = without_recording(own[0], CallBudget.of(share, has_incident=False))
        if key in digests:
            report.views.append(views.of_process(key, digests[key]))
    _add_hazards(report, hazards)
    report.unreadable = evidence.unreadable
    report.silence = evidence.silence
    return report


def _add_hazards(report: Report, hazards: ProcessHazards) -> None:
    for view in report.views:
        view.hazards = hazards.verdicts(view.recording)
        view.digest.add_races(hazards.races(view.recording))


def _healthy_to_show(
    evidence: Evidence, report: Report, incident_counts: Counter[str]
) -> list[str]:
    """Processes without an incident: one for each hazard above `possible`, then the newest."""
    found: list[str] = []
    evidence.each_recording(lambda recording: found.append(recording.id))
    first = [report.recording_of[each.id] for each in report.hazards if each.is_above_possible]
    wanted = dict.fromkeys([*first, *reversed(found)])
    most = min(max(len(set(first)), MAX_HEALTHY_IN_FULL), MAX_INCIDENTS_IN_FULL)
    return [key for key in wanted if not incident_counts[key]][:most]


def _stored_process(
    store: Store, facts: Facts | HazardFacts, incidents: list[Facts]
) -> tuple[Digest, ProcessHazards]:
    budget = CallBudget.of(_CALLS_SERVED, has_incident=bool(incidents))
    digest = without_recording(facts, budget)
    own = store.hazards(Selection(limit=-1), facts.recording)
    hazards = ProcessHazards(own, store.watchdog_limits())
    copy = store.path.parent / COPIES_FOLDER / f"{facts.recording}{layout.SUFFIX}"
    with suppress(RecordingError), Recording(copy) as recording:
        if recording.sections["ring"][1] <= _LARGEST_RECORDING_SERVED:
            digest = digest_of(recording, incidents, hazards.races(facts.recording), budget)
        digest.add_usage(recording)
    return digest, hazards


def report_on_stored_hazard(store: Store, hazard: HazardFacts) -> Report:
    """Its process: as of its latest incident, if it had one."""
    for facts in store.facts(newest=1, recording=hazard.recording):
        if stored := store.incident(facts.id):
            return report_on_stored(store, *stored)
    digest, hazards = _stored_process(store, hazard, [])
    events = store.events(newest=_RELATED_SERVED)
    views = _Views(dict(store.sizes(hazard.process.app)), events, store.watchdog_limits())
    view = views.of_process(hazard.recording, digest)
    report = Report(hazard.process.host, [view], [], served=True)
    _add_hazards(report, hazards)
    if unseen := store.blind_spots().get(hazard.recording):
        report.blind_spots = blind_spots.describe([unseen])
    return report


def report_on_stored(store: Store, facts: Facts, incident: Incident) -> Report:
    """One incident, as the exporter last judged it."""
    digest, hazards = _stored_process(store, facts, [facts])
    digest.add_stored(facts, store.calls(incident.id))
    views = _Views(
        dict(store.sizes(incident.app)),
        store.events(newest=_RELATED_SERVED),
        lambda device: incident.watchdog_seconds if device == incident.device else None,
    )
    related = store.verdicts(Selection(incident.app, incident.cause, limit=_RELATED_SERVED))
    groups = grouped([incident, *(other for other in related if other.id != incident.id)])
    report = Report(
        incident.host, [views.of_incident(facts, incident, digest)], groups, served=True
    )
    report.related_cut_at = _RELATED_SERVED if len(related) == _RELATED_SERVED else None
    _add_hazards(report, hazards)
    if unseen := store.blind_spots().get(facts.recording):
        report.blind_spots = blind_spots.describe([unseen])
    return report
