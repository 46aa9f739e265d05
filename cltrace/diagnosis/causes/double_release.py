"""A buffer was released twice, and that release failed, or the process crashed."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.detect.facts import Death
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.hazards.double_release import DoubleRelease
from cltrace.recording.calls import Call


def _rule(case: Case) -> Verdict | None:
    facts = case.facts
    hazards = [each for each in case.hazards if isinstance(each, DoubleRelease)]
    if not hazards or not case.shows_fault:
        return None
    if own := next((each for each in hazards if _is_case_of(each, facts.call)), None):
        words = own.words(None)
        outcome = "The driver refused" if case.error else "The process crashed inside"
        evidence = [*words.evidence, f"{outcome} the second release."]
        return Verdict(Basis.THE_CALL_ITSELF, CONFIRMED, words.summary, evidence, words.advice)
    # A kernel that was running within the process may as well have crashed it.
    if not isinstance(facts, Death) or (facts.launches and not facts.device.is_gpu):
        return None
    words = max(hazards, key=lambda each: each.last_ns).words(None)
    return Verdict(
        Basis.CIRCUMSTANCES,
        LIKELY,
        f"{words.summary} The process crashed later.",
        [*words.evidence, "A second release can damage the heap, and the crash then comes later."],
        words.advice,
        unseen=["Whether the handle had become that of a buffer which cltrace did not see made."],
    )


def _is_case_of(hazard: DoubleRelease, call: Call | None) -> bool:
    first = hazard.calls[0]
    return call is not None and (call.api, call.where) == (first.api, first.line.where)


CAUSE = Cause("double_release", "Double release", _rule, actions.FIX)
