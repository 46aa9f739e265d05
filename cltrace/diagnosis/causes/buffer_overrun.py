"""A kernel reached outside its memory, as its checks, a guard zone or a replay have shown."""

from cltrace import actions
from cltrace.capsule import advice, words
from cltrace.capsule.model import (
    BUFFER_OVERRUN,
    COMPLETED,
    GUARD_BYTES,
    Finding,
)
from cltrace.capsule.saved import SavedLaunch, culprit, doubt_of
from cltrace.confidence import CONFIRMED, LIKELY, POSSIBLE
from cltrace.detect.facts import GuardDamage, Violation
from cltrace.diagnosis import phrases
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.causes.kernel_fault import sign_of_fault
from cltrace.recording.signals import signal_name
from cltrace.text import format_bytes

_CHECKED = "A check in the kernel stopped the access, so the program went on; a read gave zero."


def _guard_evidence(facts: Violation) -> list[str]:
    if facts.damage is None:
        return []
    lines = ["The launch changed a guard zone that had been set just before it."]
    if facts.damage.finding:
        lines = [_CHECKED]
    elif abs(facts.damage.bytes_outside) >= GUARD_BYTES:
        lines.append(f"The zone has {GUARD_BYTES:,} bytes, so the write may reach further.")
    if facts.repeats > 1:
        lines.append(f"{facts.repeats:,} launches from this line did so.")
    return lines


def without_capsule(case: Case, cause: str) -> Verdict | None:
    facts = case.facts
    if not (isinstance(facts, Violation) and (damage := facts.damage)):
        return None
    finding = damage.finding or Finding(
        BUFFER_OVERRUN, damage.position, access="write", bytes_outside=damage.bytes_outside
    )
    if finding.cause != cause:
        return None
    launches = phrases.refused_launch(facts)
    summary = words.describe_in(phrases.kernel_list(launches), finding, _argument(damage, finding))
    fixes = [advice.on_bad_access(finding, None)] if damage.finding else []
    return Verdict(
        Basis.THE_CALL_ITSELF,
        CONFIRMED,
        f"{summary}.",
        _guard_evidence(facts),
        fixes or phrases.debug(case, launches),
        launches,
    )


def _argument(damage: GuardDamage, finding: Finding) -> str | None:
    if finding.position is None:
        return None
    name = f"`{damage.argument}`" if damage.argument else damage.position
    if not damage.made:
        return f"its argument {name}"
    made = f", made at {damage.made.where}" if damage.made.where else ""
    return f"its argument {name} ({format_bytes(damage.made.bytes)}{made})"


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
    was_seen = launch.overruns or launch.strays
    if launch.contents_lost and not was_seen:
        confidence = POSSIBLE if launch.outcome == COMPLETED else LIKELY
    if doubt_of(launch) and not was_seen:
        confidence = POSSIBLE
    return Verdict(
        basis,
        confidence,
        f"{words.describe(launch, finding)}.",
        evidence,
        [advice.on_bad_access(finding, launch), *phrases.restart(case)],
        [call for call in (facts.call, *facts.launches) if call and call.id == launch.call][:1],
        blames=not isinstance(facts, Violation),
    )


def _rule(case: Case) -> Verdict | None:
    if case.saved and (finding := culprit(case.saved.launch)):
        return verdict_on(case, case.saved, finding) if finding.cause == BUFFER_OVERRUN else None
    return without_capsule(case, BUFFER_OVERRUN)


CAUSE = Cause(BUFFER_OVERRUN, "Buffer overrun", _rule, actions.FIX, is_on_device=True)
