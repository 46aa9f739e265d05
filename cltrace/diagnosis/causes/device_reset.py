"""The device was reset, and this process was a bystander."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY, POSSIBLE
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.join import Joined
from cltrace.diagnosis.phrases import unfinished_work
from cltrace.text import format_seconds


def _rule(case: Case) -> Verdict | None:
    resets = [joined for joined in case.joined if joined.has("reset", "hang")]
    for joined in resets:
        # The id may be that of a thread of this process which made no call of its own.
        may_be_us = joined.event.pid_may_be_thread
        if joined.names_another and not (may_be_us and case.was_running):
            is_sure = joined.by_pci and joined.has("reset") and not may_be_us
            return _verdict(case, Basis.LOG_NAMES_ANOTHER, CONFIRMED if is_sure else LIKELY, joined)
    for joined in resets:
        if joined.has("reset") or case.facts.on_device:
            return _verdict(case, Basis.LOG_NEARBY, LIKELY if joined.has("reset") else POSSIBLE)
    return None


def _verdict(case: Case, basis: Basis, confidence: str, naming: Joined | None = None) -> Verdict:
    facts = case.facts
    unseen = []
    by = "for no reason known in this process"
    look = (
        f"If resets go on, drain {facts.process.machine or 'its node'} and see what else uses it."
    )
    if naming is not None:
        culprit = naming.event
        named = f"{'thread' if culprit.pid_may_be_thread else 'pid'} {culprit.pid}"
        by = f"over another process ({culprit.process or 'name unknown'}, {named})"
        look = f"Look at {named}, which the driver names."
        if culprit.pid_may_be_thread:
            unseen = [f"{culprit.driver} names a thread; only those that made calls are known."]
    evidence = [unfinished_work(facts)]
    if facts.work.longest is not None:
        evidence.append(f"Its longest launch had run for {format_seconds(facts.work.run_seconds)}.")
    return Verdict(
        basis,
        confidence,
        f"Device {facts.device.label} was reset {by}; this process was a bystander.",
        evidence,
        ["Restart the process and retry the same work: nothing here shows a fault in it.", look],
        unseen=unseen,
    )


CAUSE = Cause("device_reset", "Device reset", _rule, actions.RESTART, is_on_device=True)
