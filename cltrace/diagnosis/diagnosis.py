"""Turns facts, driver events and size counts into incidents."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import median

from cltrace import actions
from cltrace.capsule.saved import SavedLaunch
from cltrace.confidence import CONFIRMED, LIKELY, POSSIBLE
from cltrace.detect.facts import WATCHDOG_SECONDS_AT_LEAST, Error, Facts, Peers, Violation
from cltrace.detect.workload import Counts
from cltrace.diagnosis import remarks, source
from cltrace.diagnosis.blame import count_failures
from cltrace.diagnosis.case import Case, Cause, Verdict, Watchdog
from cltrace.diagnosis.causes import weigh
from cltrace.diagnosis.hazard_links import HazardIndex
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.join import EventIndex, Joined
from cltrace.diagnosis.suspects import Ranking
from cltrace.driverlog.event import DriverEvent
from cltrace.hazards.base import HazardFacts
from cltrace.text import iso_time

# No shorter than what counts as running, or a hang could confirm itself by its own limit.
_SHORTEST_LIMIT = WATCHDOG_SECONDS_AT_LEAST / 2
_NOTHING_TO_DO = "Nothing, unless the library's way round it is too slow or not exact enough."


@dataclass(frozen=True)
class Judgement:
    incident: Incident
    failures: Counts  # of the launches that it blames
    clears_refusals: bool  # its refused calls only bore the news
    peers: Peers


@dataclass(frozen=True)
class Diagnosis:
    judgements: list[Judgement]  # oldest first
    learned_limits: dict[str, float]  # of the watchdog, by device


def diagnose(
    facts: Mapping[str, Facts],
    hazards: Iterable[HazardFacts],
    events: Iterable[DriverEvent],
    passed: Mapping[tuple[str, str], int],
    watchdog_seconds: float | None = None,
    log_given: bool = False,
    only: Container[str] | None = None,
    saved: Iterable[SavedLaunch] = (),
) -> Diagnosis:
    """Each verdict draws on all facts, also when `only` some are wanted.

    `passed` has the harmless launches by app and kernel; `log_given`, whether a saved log was read.
    """
    wanted = [each for each in facts.values() if only is None or each.id in only]
    known = {each.id: each for each in (*wanted, *(f for f in facts.values() if f.on_device))}
    index = EventIndex(events)
    joins = {key: index.join(each) for key, each in known.items()}
    hazard_index = HazardIndex(hazards)
    learned: dict[str, float] = {}
    cases: dict[str, Case] = {}
    for of_node in _by_node(known):
        limits = _learned_limits(of_node, joins)
        cases |= _cases(of_node, joins, hazard_index, watchdog_seconds, limits)
        learned |= {
            device: min(limit, learned.get(device, limit)) for device, limit in limits.items()
        }
    for capsule in saved:
        for key in [key for key, each in known.items() if source.belongs_to(capsule.launch, each)]:
            cases[key] = replace(cases[key], saved=capsule)
    weighed = {key: weigh(case) for key, case in cases.items()}
    suspect_sets: dict[str, list[set[str]]] = defaultdict(list)
    for key, (_, verdict) in weighed.items():
        if verdict.is_ranked and verdict.suspects:
            suspect_sets[known[key].process.app].append({c.kernel or "" for c in verdict.suspects})
    rankings = {app: Ranking(app, sets, passed) for app, sets in suspect_sets.items()}
    judgements = []
    for each in sorted(wanted, key=lambda each: (each.wall_ns, each.id)):
        (cause, verdict), app = weighed[each.id], each.process.app
        ranking = (
            rankings[app] if verdict.is_ranked and verdict.suspects else Ranking(app, [], passed)
        )
        incident = _incident(cases[each.id], cause, verdict, ranking, log_given)
        failures = count_failures(each, verdict.suspects) if verdict.blames else []
        judgements.append(Judgement(incident, failures, cause.is_on_device, cases[each.id].peers))
    return Diagnosis(judgements, learned)


def watchdog_of(device: str, given: float | None, learned: Mapping[str, float]) -> Watchdog | None:
    if given:
        return Watchdog(given, learned=False)
    return Watchdog(learned[device], learned=True) if device in learned else None


def _by_node(known: dict[str, Facts]) -> list[dict[str, Facts]]:
    """Every node has a device at the same address, and one tells nothing of another."""
    nodes: dict[str | None, dict[str, Facts]] = defaultdict(dict)
    for key, facts in known.items():
        nodes[facts.process.machine][key] = facts
    return list(nodes.values()) if len(nodes.keys() - {None}) > 1 else [known]


def _learned_limits(known: dict[str, Facts], joins: dict[str, list[Joined]]) -> dict[str, float]:
    hangs: dict[str, list[float]] = defaultdict(list)
    for key, facts in known.items():
        is_own_hang = any(
            j.is_certain and j.has("hang") and not j.has("fault") and not j.event.may_hide_fault
            for j in joins[key]
        )
        if isinstance(facts, Error) and is_own_hang and facts.work.run_seconds >= _SHORTEST_LIMIT:
            hangs[facts.device.label].append(facts.work.run_seconds)
    told = {f.device.label: limit for f in known.values() if (limit := f.host.peers.learned_limit)}
    return {device: median(times) for device, times in hangs.items()} | told


def _cases(
    known: dict[str, Facts],
    joins: dict[str, list[Joined]],
    hazards: HazardIndex,
    watchdog_seconds: float | None,
    learned: dict[str, float],
) -> dict[str, Case]:
    hit: dict[str, set[str]] = defaultdict(set)
    run_times: dict[str, list[float]] = defaultdict(list)
    for key, facts in known.items():
        if isinstance(facts, Error) and facts.on_device:
            for joined in joins[key]:
                hit[joined.event.id].add(facts.recording)
            if facts.work.run_seconds >= WATCHDOG_SECONDS_AT_LEAST:
                run_times[facts.device.label].append(facts.work.run_seconds)
    for times in run_times.values():
        times.sort()
    cases = {}
    for key, facts in known.items():
        others = hit[joins[key][0].event.id] - {facts.recording} if joins[key] else ()
        times = run_times[facts.device.label]
        seconds = facts.work.run_seconds
        alike = bisect_right(times, seconds * 1.1) - bisect_left(times, seconds * 0.9)
        given = watchdog_seconds or facts.host.peers.given_limit
        watchdog = watchdog_of(facts.device.label, given, learned)
        others_hit = max(len(others), facts.host.peers.others_hit)
        same_run_time = max(alike - 1, facts.host.peers.same_run_time)
        cases[key] = Case(
            facts, joins[key], hazards.before(facts), watchdog, others_hit, same_run_time
        )
    return cases


def _action(case: Case, cause: Cause, verdict: Verdict) -> str:
    has_lost_device = case.is_dead or (case.error is not None and cause.is_on_device)
    return actions.RESTART if has_lost_device else verdict.action or cause.action


def _incident(
    case: Case, cause: Cause, verdict: Verdict, ranking: Ranking, log_given: bool
) -> Incident:
    facts = case.facts
    error = case.error
    confidence = verdict.confidence
    suspects = ranking.rank(verdict.suspects)
    if facts.unseen.libraries and verdict.assumes_all_work_seen:
        confidence = LIKELY if confidence == CONFIRMED else POSSIBLE
    closing = remarks.hazards(case, cause) + remarks.closing(case, suspects, ranking.total)
    closing += remarks.other_items(facts, verdict.suspects)
    stack = error.note.stack if error else []
    recovered = error is not None and error.recovered and not cause.is_on_device
    work = suspects[0] if suspects else facts.call
    return Incident(
        id=facts.id,
        time=iso_time(facts.wall_ns),
        last_time=iso_time(max(facts.wall_ns, facts.last_wall_ns)),
        app=facts.process.app,
        host=facts.process.host,
        node=facts.process.machine,
        pid=facts.process.pid,
        owner=facts.process.owner,
        device=facts.device.label,
        device_uuid=facts.host.device_uuid or facts.device.uuid,
        device_index=facts.host.device_index,
        readings=facts.host.readings,
        kind=facts.kind,
        api=facts.api,
        code=error.code if error else None,
        site=facts.call.site if facts.call else None,
        user_site=facts.call.user_site if facts.call else None,
        cause=cause.name,
        confidence=confidence,
        summary=verdict.summary + remarks.leader(suspects),
        action=_action(case, cause, verdict),
        suspects=suspects,
        evidence=remarks.opening(case) + verdict.evidence + source.evidence(case.saved) + closing,
        unseen=source.unseen(case.saved) + remarks.unseen(case, log_given) + verdict.unseen,
        advice=[_NOTHING_TO_DO] if recovered and error and error.caught else verdict.advice,
        echoes=error.echoes if error else 0,
        repeats=facts.repeats if isinstance(facts, Error | Violation) else 1,
        repeated_in=error.repeated_in if error else [],
        recovered=recovered,
        source=source.source_of(facts, case.saved),
        capsule=case.saved.path if case.saved and case.saved.is_at_hand else None,
        job=work.job if work else None,
        item=work.item if work else None,
        driver_events=[joined.event for joined in case.joined],
        stack=[f"{file}:{line} in {function}" for file, line, function in stack],
        watchdog_seconds=case.watchdog.seconds if case.watchdog else None,
    )
