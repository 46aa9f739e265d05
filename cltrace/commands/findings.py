"""What `explain`, `hazards` and `debug` show of the evidence, after the user's filters."""

from dataclasses import dataclass

import click

from cltrace.commands.inputs import complain
from cltrace.commands.work import WorkFilter
from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.ignoring import Ignored
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.silence import Silence
from cltrace.driverlog.event import DriverEvent
from cltrace.errors import CltraceError
from cltrace.evidence.evidence import Evidence
from cltrace.reporters.terminal.verdicts import count_of
from cltrace.text import plural


def _parse_ignored(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> Ignored:
    try:
        # Click has split the variable at every space, also beside a colon.
        return Ignored.parse([" ".join(given)])
    except CltraceError as error:
        raise click.BadParameter(str(error)) from error


ignore_option = click.option(
    "--ignore",
    "ignored",
    metavar="CAUSE[:KERNEL]",
    multiple=True,
    envvar="CLTRACE_IGNORE",
    show_envvar=True,
    callback=_parse_ignored,
    help="A finding that you have judged: only counted, and trips no gate or alert. Repeatable.",
)

verbose_option = click.option(
    "-v", "--verbose", is_flag=True, help="Also print the evidence, the stack and all the advice."
)


@dataclass(frozen=True)
class Shown:
    incidents: list[Incident]
    hazards: list[Hazard]
    events: list[DriverEvent]
    ignored: int
    scope: str
    silence: Silence

    @property
    def notable_hazards(self) -> list[Hazard]:
        return [each for each in self.hazards if each.is_above_possible]

    @property
    def last_line(self) -> str:
        return self.ending(count_of(self.incidents, self.notable_hazards))

    def ending(self, count: str, *left_out: str) -> str:
        others = [*left_out, *([plural(self.ignored, "ignored finding")] if self.ignored else [])]
        apart = f", apart from {' and '.join(others)}" if others else ""
        return self.silence.last_line(count + self.scope + apart)

    def qualify_json(self) -> None:
        """An empty array alone would read as an all-clear."""
        if self.ignored:
            complain(f"left out {plural(self.ignored, 'ignored finding')}")
        for sentence in self.silence.further_sentences:
            complain(sentence)


def hazards_in(evidence: Evidence, work: WorkFilter, ignored: Ignored) -> Shown:
    hazards = evidence.casebook.hazard_verdicts(work.has)
    shown = [each for each in hazards if not ignored.has_hazard(each.cause, each.kernels)]
    silence = evidence.silence.about_hazards().adding(work.caveats(evidence))
    return Shown([], shown, [], len(hazards) - len(shown), work.scope, silence)


def findings_in(evidence: Evidence, work: WorkFilter, ignored: Ignored) -> Shown:
    """With only the hazards above `possible`."""
    casebook = evidence.casebook
    every = casebook.incidents()
    incidents = list(filter(work.has_incident, every))
    hazards = [each for each in casebook.hazard_verdicts(work.has) if each.is_above_possible]
    shown = [each for each in incidents if not ignored.has_incident(each)]
    shown_hazards = [each for each in hazards if not ignored.has_hazard(each.cause, each.kernels)]
    joined = {event.id for incident in every for event in incident.driver_events}
    return Shown(
        incidents=shown,
        hazards=shown_hazards,
        events=[] if work.scope else [e for e in casebook.gpu_events if e.id not in joined],
        ignored=len(incidents) + len(hazards) - len(shown) - len(shown_hazards),
        scope=work.scope,
        silence=evidence.silence.adding(work.caveats(evidence, every)),
    )
