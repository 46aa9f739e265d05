"""A kernel made an illegal access, or ran an illegal instruction."""

from typing import NamedTuple

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY, POSSIBLE
from cltrace.diagnosis import phrases
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.driverlog.reasons import Reason, explain_reason

_UNKNOWN = Reason(
    "unknown",
    "an illegal memory access or instruction",
    "Check the kernel's indexing against its buffers' sizes at this input size.",
)
_DEAD = "The context stayed dead afterwards, which a shortage of memory does not cause."
_INTEL = "Intel's drivers can log a stray access as a hang, and no kernel had run for long."
_BYSTANDER = (
    "A reset of the GPU over another process looks the same from within a pod. The node's kernel "
    "log tells the two apart."
)
_ROCM = (
    "The process was ended by SIGABRT, as AMD's runtime does at a fault or a hang. At a fault, a "
    'line on its stderr begins "Memory access fault by GPU".'
)


class Sign(NamedTuple):
    basis: Basis
    confidence: str
    reason: str | None = None  # in the driver's words
    evidence: str | None = None


def sign_of_fault(case: Case) -> Sign | None:
    facts = case.facts
    named = case.named
    if named and named.has("fault"):
        confidence = CONFIRMED if named.is_certain and not case.others_hit else LIKELY
        return Sign(Basis.LOG_NAMES_PROCESS_OR_HARDWARE, confidence, named.event.reason)
    if not facts.launches:
        return None
    if named and facts.device.is_gpu_of("intel") and not case.was_running:
        confidence = LIKELY if named.event.may_hide_fault else POSSIBLE
        return Sign(Basis.LOG_NAMES_PROCESS_OR_HARDWARE, confidence, evidence=_INTEL)
    for joined in case.joined:
        if joined.has("fault") and facts.on_device:
            confidence = POSSIBLE if case.others_hit else LIKELY
            return Sign(Basis.LOG_NEARBY, confidence, joined.event.reason)
    if case.is_rocm_abort:
        is_unsure = case.was_running or case.may_be_bystander
        return Sign(Basis.CIRCUMSTANCES, POSSIBLE if is_unsure else LIKELY, evidence=_ROCM)
    if case.is_dead and case.may_be_bystander:
        return Sign(Basis.CIRCUMSTANCES, POSSIBLE, evidence=_BYSTANDER)
    return Sign(Basis.CIRCUMSTANCES, LIKELY) if case.is_dead else None


def verdict_on(case: Case, sign: Sign) -> Verdict:
    facts = case.facts
    reason = explain_reason(sign.reason) or _UNKNOWN
    several = len({call.kernel for call in facts.launches}) > 1
    who = f"{'One of' if several else 'Kernel'} {phrases.unfinished_kernels(facts, 'or')}"
    who = who if facts.launches else "Work that cltrace did not see unfinished"
    verb = {CONFIRMED: "made", LIKELY: "probably made", POSSIBLE: "may have made"}[sign.confidence]
    evidence = [
        f"The driver's reason: {sign.reason}." if sign.reason else sign.evidence,
        phrases.unfinished_work(facts),
        _DEAD if case.is_dead else None,
        phrases.memory_in_use(facts),
        *phrases.others_hit(case),
    ]
    debug = phrases.debug(case, facts.launches)
    pinpoint = [phrases.PINPOINT] if several else []
    read_log = [phrases.READ_LOG] if sign.evidence == _ROCM else []
    return Verdict(
        sign.basis,
        sign.confidence,
        f"{who} {verb} {reason.meaning}.",
        [line for line in evidence if line],
        [*phrases.restart(case), *debug, *pinpoint, reason.advice, *read_log],
        suspects=facts.launches,
        blames=True,
        is_ranked=True,
        assumes_all_work_seen=True,
    )


def _rule(case: Case) -> Verdict | None:
    sign = sign_of_fault(case)
    return verdict_on(case, sign) if sign else None


CAUSE = Cause("kernel_fault", "Kernel fault", _rule, actions.RESTART, is_on_device=True)
