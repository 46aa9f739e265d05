"""What `cltrace replay` prints."""

from collections.abc import Iterator
from dataclasses import dataclass

from cltrace.capsule.file import Capsule
from cltrace.capsule.model import COMPLETED, FAILED, OVERRUN, UNFINISHED, Examination, Finding
from cltrace.capsule.words import coverage, describe
from cltrace.replay.trials import Trial
from cltrace.replay.verdict import verdict
from cltrace.text import plural, printable

_OUTCOMES = {
    COMPLETED: "it gave no error",
    OVERRUN: "it wrote to a guard zone",
    FAILED: "it failed",
    UNFINISHED: "the process ended during it",
}
_LONGEST_TEXT = 200


@dataclass(frozen=True)
class ReplayReport:
    capsule: Capsule
    examination: Examination
    trials: list[Trial]

    @property
    def findings(self) -> list[tuple[Finding, bool]]:
        """Each with whether it is from the capsule, as those are that this replay did not find."""
        launch = self.capsule.launch
        if self.examination.findings:
            return [(each, False) for each in self.examination.findings]
        saved = (launch.examination and launch.examination.findings) or launch.overruns
        return [(each, True) for each in saved]

    def plain(self) -> dict[str, object]:
        return {
            "kernel": self.capsule.launch.kernel,
            "findings": [self._plain_finding(*each) for each in self.findings],
            "coverage": coverage(self.examination),
            "groups": self.examination.groups,
            "groups_run": self.examination.groups_run,
            "obstacle": self.examination.obstacle,
            "devices": [_plain_trial(each) for each in self.trials],
            "verdict": verdict(self.examination, self.trials),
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
            if finding.line:
                header = f" of {name}" if (name := self._file(finding)) else ""
                yield f"  line {finding.line}{header}:  {self._text(finding)}"
            if finding.work_item:
                yield f"  work-item ({', '.join(map(str, finding.work_item))})"
            if is_saved:
                yield "  found when the capsule was saved, and not in this replay"
        yield ""
        yield f"{coverage(self.examination)}."
        for trial in self.trials:
            yield from _trial_lines(trial)
        yield verdict(self.examination, self.trials)

    def _file(self, finding: Finding) -> str | None:
        return (finding.line and self.capsule.launch.files[finding.file].name) or None

    def _text(self, finding: Finding) -> str | None:
        if not finding.line:
            return None
        line = "".join(self.capsule.source_lines(finding.file)[finding.line - 1 : finding.line])
        text = line.strip().expandtabs(1)
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."

    def _plain_finding(self, finding: Finding, is_saved: bool) -> dict[str, object]:
        launch, position = self.capsule.launch, finding.position
        return {
            "kernel": launch.kernel,
            "cause": finding.cause,
            "summary": describe(launch, finding),
            "argument": None if position is None else launch.arguments[position].name,
            "position": position,
            "access": finding.access,
            "bytes_outside": finding.bytes_outside,
            "file": self._file(finding),
            "line": finding.line,
            "text": self._text(finding),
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
