"""`--job` and `--item`: which of the program's work a command shows."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import click

from cltrace.detect.usage import Usage
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.silence import Caveat, Weight
from cltrace.errors import CltraceError
from cltrace.evidence.evidence import Evidence
from cltrace.hazards.base import HazardFacts
from cltrace.text import listed, printable


class _InJob(Protocol):
    @property
    def job(self) -> str | None: ...

    @property
    def item(self) -> str | None: ...


@dataclass(frozen=True)
class WorkFilter:
    job: str | None = None
    item: str | None = None

    def is_job(self, name: str | None) -> bool:
        return self.job is None or (name is not None and _folded(name) == _folded(self.job))

    def has(self, *candidates: _InJob) -> bool:
        return any(
            self.is_job(each.job)
            and (self.item is None or _folded(self.item) in _folded(each.item or "\0"))
            for each in candidates
        )

    def has_incident(self, incident: Incident) -> bool:
        return self.has(incident, *incident.suspects, *incident.repeated_in)

    def caveats(self, evidence: Evidence, incidents: Iterable[Incident] = ()) -> list[Caveat]:
        """Why the filter may have hidden a failure."""
        clauses = [*self.unknown_job(evidence), *self._items_not_kept(evidence, incidents)]
        return [Caveat(Weight.OBSTACLE, clause) for clause in clauses]

    def unknown_job(self, evidence: Evidence) -> Iterator[str]:
        if self.job is None or evidence.is_state_folder:
            return
        jobs: set[str] = set()
        evidence.each_recording(lambda recording: jobs.update(recording.names.jobs.values()))
        if not any(map(self.is_job, jobs)):
            known = f" (there is {listed(sorted(jobs), most=12)})" if jobs else ""
            yield f"no job {self.job!r} was recorded{known}"

    def _items_not_kept(self, evidence: Evidence, incidents: Iterable[Incident]) -> Iterator[str]:
        if self.item is None:
            return
        casebook = evidence.casebook
        repeated: list[Incident | HazardFacts] = [
            *(x for x in incidents if x.has_unkept_items and not self.has_incident(x)),
            *(x for x in casebook.hazards.values() if x.count > 1 and casebook.is_notable(x)),
        ]
        left_out = [x for x in repeated if x.item and self.is_job(x.job) and not self.has(x)]
        if causes := sorted({each.cause for each in left_out}):
            yield f"{listed(causes)} recurred for items that are not kept, perhaps for this one too"

    @property
    def scope(self) -> str:
        """For the end of a count."""
        job = "" if self.job is None else f" in job {self.job!r}"
        return printable(job + ("" if self.item is None else f" for items with {self.item!r}"))


def _folded(text: str) -> str:
    return text.strip().casefold()


def not_blank(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is not None and not value.strip():
        raise click.BadParameter("it is empty")
    return value


def job_named(typed: str, usage: Usage) -> str:
    """The name as it was recorded."""
    alike = sorted(name for name in usage.jobs if _folded(name) == _folded(typed))
    if alike:
        return typed if typed in alike else alike[0]
    known = f" (there is {listed(sorted(usage.jobs), most=12)})" if usage.jobs else ""
    if usage.lacks_costs:
        known += "; the recordings of cltrace 0.1 have no figures for jobs"
    raise CltraceError(f"no job {typed!r} was recorded{known}")


job_option = click.option(
    "--job", metavar="NAME", callback=not_blank, help="Only the job of this name."
)


def work_options(function: Callable[..., None]) -> Callable[..., None]:
    @job_option
    @click.option("--item", metavar="TEXT", callback=not_blank, help="Only items with this text.")
    @functools.wraps(function)
    def run(*given: Any, job: str | None, item: str | None, **others: Any) -> None:
        function(*given, work=WorkFilter(job, item), **others)

    return run
