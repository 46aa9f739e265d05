"""A kernel reached outside its memory, as a guard zone or a replay on Oclgrind has shown."""

from cltrace import actions
from cltrace.capsule import words
from cltrace.capsule.model import (
    BUFFER_OVERRUN,
    COMPLETED,
    GUARD_BYTES,
    LOCAL,
    MISALIGNED_ACCESS,
    Finding,
)
from cltrace.capsule.saved import SavedLaunch, culprit, doubt_of
from cltrace.confidence import CONFIRMED, LIKELY, POSSIBLE
from cltrace.detect.facts import GuardDamage, Violation
from cltrace.diagnosis import phrases
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.causes.kernel_fault import sign_of_fault
from cltrace.recording.signals import signal_name
from cltrace.text import format_bytes, plural

_CHECK_INDEX = (
    "Check the index there against the size of the memory. If the global size is rounded up, the "
    "kernel must return early for the work-items beyond the data."
)
_CHECK_LOCAL = "Check the index there against the local memory's size, which is given in bytes."
_ALIGN = "Use vloadn and vstoren there, or make the offset a multiple of the type's size."


def _guard_evidence(facts: Violation) -> list[str]:
    if facts.damage is None:
        return []
    lines = ["The launch changed a guard zone that had been set just before it."]
    if abs(facts.damage.bytes_outside) >= GUARD_BYTES:
        lines.append(f"The zone has {GUARD_BYTES:,} bytes, so the write may reach further.")
    if facts.repeats > 1:
        lines.append(f"{facts.repeats:,} launches from this line did so.")
    return lines


def _from_guard_alone(case: Case, facts: Violation, damage: GuardDamage) -> Verdict:
    launches = phrases.refused_launch(facts)
    side = "past the end" if damage.bytes_outside > 0 else "before the start"
    name = f"`{damage.argument}`" if damage.argument else damage.position
    made = f", made at {damage.made.where}" if damage.made and damage.made.where else ""
    return Verdict(
        Basis.THE_CALL_ITSELF,
        CONFIRMED,
        f"{phrases.kernel_list(launches)} writes {plural(abs(damage.bytes_outside), 'byte')} "
        f"{side} of its argument {name} ({format_bytes(damage.made.bytes if damage.made else 0)}"
        f"{made}).",
        _guard_evidence(facts),
        phrases.debug(case, launches),
        launches,
    )


def _basis(case: Case) -> Basis | None:
    """That of the verdict which it makes precise: a stray read explains no timeout."""
    if isinstance(case.facts, Violation):
        return Basis.THE_CALL_ITSELF
    if sign := sign_of_fault(case):
        return sign.basis
    if not case.shows_fault:
        return None
    return Basis.ERROR_CODE if case.error else Basis.CIRCUMSTANCES


def verdict_on(case: Case, saved: SavedLaunch, finding: Finding) -> Verdict | None:
    facts = case.facts
    launch = saved.launch
    basis = _basis(case)
    if basis is None:
        return None
    evidence = _guard_evidence(facts) if isinstance(facts, Violation) else []
    if signal := getattr(facts, "signal", None):
        evidence.append(f"The process was ended by {signal_name(signal)} during that launch.")
    if launch.outcome == COMPLETED:
        evidence.append("On its own device the launch gave no error.")
    confidence = CONFIRMED
    if launch.contents_lost and not launch.overruns:
        confidence = POSSIBLE if launch.outcome == COMPLETED else LIKELY
    if doubt_of(launch) and not launch.overruns:
        confidence = POSSIBLE
    advice = _CHECK_LOCAL if finding.space == LOCAL else _CHECK_INDEX
    return Verdict(
        basis,
        confidence,
        f"{words.describe(launch, finding)}.",
        evidence,
        [_ALIGN if finding.cause == MISALIGNED_ACCESS else advice, *phrases.restart(case)],
        [call for call in (facts.call, *facts.launches) if call and call.id == launch.call][:1],
        blames=not isinstance(facts, Violation),
    )


def _rule(case: Case) -> Verdict | None:
    facts = case.facts
    if case.saved and (finding := culprit(case.saved.launch)):
        return verdict_on(case, case.saved, finding) if finding.cause == BUFFER_OVERRUN else None
    if isinstance(facts, Violation) and facts.damage:
        return _from_guard_alone(case, facts, facts.damage)
    return None


CAUSE = Cause(BUFFER_OVERRUN, "Buffer overrun", _rule, actions.FIX, is_on_device=True)
