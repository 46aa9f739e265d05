"""What `cltrace replay` prints."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from cltrace.capsule import non_finite
from cltrace.capsule.file import Capsule
from cltrace.capsule.model import (
    COMPLETED,
    FAILED,
    NON_FINITE,
    OVERRUN,
    UNFINISHED,
    Examination,
    Finding,
    NonFinite,
)
from cltrace.capsule.saved import findings_of, lines_of
from cltrace.capsule.words import coverage, describe
from cltrace.replay.checked import CheckedRun
from cltrace.replay.differences import Agreement, Freedoms, in_words
from cltrace.replay.trials import Trial
from cltrace.replay.verdict import verdict
from cltrace.text import plural, printable

_OUTCOMES = {
    COMPLETED: "it gave no error",
    OVERRUN: "it made a bad access",
    FAILED: "it failed",
    UNFINISHED: "the process ended during it",
}
_LONGEST_TEXT = 200


@dataclass(frozen=True)
class ReplayReport:
    capsule: Capsule
    examination: Examination
    trials: list[Trial]
    checked: CheckedRun | None = None
    agreement: Agreement = field(default_factory=lambda: Agreement([], Freedoms([])))
    values: NonFinite | None = None  # as this replay has traced them

    @property
    def findings(self) -> list[tuple[Finding, bool]]:
        """Each with whether it is from the capsule, as those are that this replay did not find."""
        launch = self.capsule.launch
        if self.found_now:
            return [(each, False) for each in self.found_now]
        return [(each, True) for each in findings_of(launch) or launch.overruns]

    @property
    def found_now(self) -> list[Finding]:
        traced = non_finite.findings_in(replace(self.capsule.launch, non_finite=self.values))
        return (self.checked.findings if self.checked else []) + traced + self.examination.findings

    @property
    def _coverage(self) -> list[str]:
        said = [self.checked.coverage] if self.checked else []
        has_answer = self.checked and self.checked.findings
        return said if has_answer else [*said, f"{coverage(self.examination)}."]

    @property
    def _verdict(self) -> str:
        said = [verdict(self.examination, self.trials, self.checked), self.agreement.verdict]
        if self.values and non_finite.confidence_of(self.values):
            said.append(non_finite.advice(self.values))
        return " ".join(filter(None, said))

    def plain(self) -> dict[str, object]:
        return {
            "kernel": self.capsule.launch.kernel,
            "findings": [self._plain_finding(*each) for each in self.findings],
            "coverage": " ".join(self._coverage).removesuffix("."),
            "checked_on": self.checked.device if self.checked and self.checked.is_full else None,
            "groups": self.examination.groups,
            "groups_run": self.examination.groups_run,
            "obstacle": self.examination.obstacle,
            "devices": [_plain_trial(each) for each in self.trials],
            "differences": self.agreement.differences,
            "verdict": self._verdict,
        }

    def lines(self) -> Iterator[str]:
        yield from map(printable, self._lines())

    def _lines(self) -> Iterator[str]:
        launch = self.capsule.launch
        size = " x ".join(map(str, launch.global_size))
        launched = f", launched at {launch.where}" if launch.where else ""
        yield f"{launch.kernel}, {size} work-items{launched}"
        outcome = _OUTCOMES.get(launch.outcome, launch.outcome)
        yield f"  saved on {launch.device.name or 'an unknown device'}, where {outcome}"
        for finding, is_saved in self.findings:
            yield ""
            yield describe(launch, finding)
            for file, line, place in lines_of(launch, finding):
                yield f"  {place}:  {self._text(file, line)}"
            if finding.work_item:
                yield f"  work-item ({', '.join(map(str, finding.work_item))})"
            if is_saved and not (finding.cause == NON_FINITE and not finding.line):
                yield "  found when the capsule was saved, and not in this replay"
        yield ""
        yield from self._coverage
        for trial in self.trials:
            yield from _trial_lines(trial)
        yield from (f"{in_words(x)}." for x in self.agreement.differences if x.differing)
        yield self._verdict

    def _text(self, file: int, number: int) -> str:
        line = "".join(self.capsule.source_lines(file)[number - 1 : number])
        text = line.strip().expandtabs(1)
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."

    def _plain_finding(self, finding: Finding, is_saved: bool) -> dict[str, object]:
        launch, position = self.capsule.launch, finding.position
        file, line, place = next(iter(lines_of(launch, finding)), (0, 0, None))
        return {
            "kernel": launch.kernel,
            "cause": finding.cause,
            "summary": describe(launch, finding),
            "argument": None if position is None else launch.arguments[position].name,
            "position": position,
            "access": finding.access,
            "bytes_outside": finding.bytes_outside,
            "index": finding.index,
            "length": finding.length,
            "file": place and place.file,
            "line": place and place.line,
            "function": place and place.function,
            "text": place and self._text(file, line),
            "work_item": finding.work_item,
            "from_capsule": is_saved,
        }


def _plain_trial(trial: Trial) -> dict[str, object]:
    return {
        "device": trial.name,
        "place": trial.place,
        "runs": trial.runs,
        "failures": trial.failed,
        "distinct_outputs": len(trial.outputs),
        "failures_by_kind": dict(trial.failures),
        "stopped_at_fault": trial.stopped_at_fault,
        "obstacle": trial.obstacle,
    }


def _trial_lines(trial: Trial) -> Iterator[str]:
    counts = (trial.runs, "run"), (trial.failed, "failure"), (len(trial.outputs), "distinct output")
    yield f"Device {trial.label}: {', '.join(plural(*each) for each in counts)}"
    for kind, count in trial.failures.most_common():
        yield f"  {plural(count, 'run')} {kind}"
    if trial.stopped_at_fault:
        yield "  stopped at that fault; --keep-going goes on"
    if trial.obstacle:
        yield f"  could not run it: {trial.obstacle}"
