"""Hazards in words: once for each app, cause and lines, with a count."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cltrace.confidence import SUREST_FIRST, Rated
from cltrace.hazards.base import HazardFacts, Words
from cltrace.recording.source import Source
from cltrace.text import iso_time

WatchdogOf = Callable[[str], float | None]


@dataclass(frozen=True)
class Hazard(Rated):
    """Its field names are public, as JSON."""

    id: str  # of the case that the words are about
    cause: str
    confidence: str
    count: int
    kernels: list[str]
    sites: list[str]
    summary: str
    evidence: list[str]
    advice: list[str]
    app: str
    host: str
    pid: int
    device: str
    time: str
    last_time: str  # of its latest case, in any process
    processes: int
    job: str | None = None
    item: str | None = None
    node: str | None = None
    source: Source | None = None


def judge_hazards(hazards: Iterable[HazardFacts], watchdog_of: WatchdogOf) -> list[Hazard]:
    """The surest first."""
    alike: dict[tuple[object, ...], list[tuple[HazardFacts, Words]]] = defaultdict(list)
    for hazard in hazards:
        if words := hazard.words(watchdog_of(hazard.device.label)):
            lines = frozenset(_sites(hazard, of_calls_alone=bool(hazard.calls)))
            key = (
                hazard.process.app,
                hazard.cause,
                hazard.variant,
                frozenset(hazard.kernels),
                lines,
            )
            alike[key].append((hazard, words))
    verdicts = map(_verdict, alike.values())
    return sorted(verdicts, key=lambda v: (SUREST_FIRST.index(v.confidence), v.time, v.id))


def _sites(hazard: HazardFacts, of_calls_alone: bool = False) -> list[str]:
    lines = [call.line for call in hazard.calls]
    lines += [] if of_calls_alone else filter(None, hazard.other_lines)
    return list(dict.fromkeys(own for line in lines if (own := line.user_site or line.site)))


def _verdict(cases: list[tuple[HazardFacts, Words]]) -> Hazard:
    hazard, words = min(cases, key=lambda c: (SUREST_FIRST.index(c[0].confidence), -c[0].wall_ns))
    return Hazard(
        id=hazard.id,
        cause=hazard.cause,
        confidence=hazard.confidence,
        count=sum(each.count for each, _ in cases),
        kernels=hazard.kernels,
        sites=_sites(hazard),
        summary=words.summary,
        evidence=words.evidence,
        advice=words.advice,
        app=hazard.process.app,
        host=hazard.process.host,
        node=hazard.process.machine,
        pid=hazard.process.pid,
        device=hazard.device.label,
        time=iso_time(hazard.wall_ns),
        last_time=iso_time(max(each.last_wall_ns for each, _ in cases)),
        processes=len({each.recording for each, _ in cases}),
        job=hazard.job,
        item=hazard.item,
        source=hazard.source,
    )
