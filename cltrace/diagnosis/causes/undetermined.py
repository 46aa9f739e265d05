"""Several causes fit. The advice names the experiment that decides."""

from cltrace import actions
from cltrace.confidence import POSSIBLE
from cltrace.diagnosis import phrases
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict


def _rule(case: Case) -> Verdict:
    facts = case.facts
    if facts.on_device:
        suspects = facts.launches
        summary = "Work on the device failed; a fault, a timeout and a reset from outside all fit."
        advice = [*phrases.restart(case), phrases.READ_LOG]
        advice += [phrases.PINPOINT] if suspects else []
    else:
        suspects = phrases.refused_launch(facts)
        summary = f"{facts.api} was refused, and no limit that cltrace can see was exceeded."
        advice = [
            "Retry once with half the batch: if that works, memory is short, perhaps through "
            "another process.",
        ]
        if suspects:
            advice.append("Retry with a smaller local size: if that works, registers are short.")
    advice += phrases.debug(case, suspects or facts.launches)
    evidence = [phrases.unfinished_work(facts), phrases.memory_in_use(facts)]
    if case.is_dead:
        evidence.insert(1, "The context stayed dead.")
    elif facts.context:
        evidence.insert(1, "The context still answered afterwards.")
    return Verdict(
        Basis.NOTHING,
        POSSIBLE,
        summary,
        evidence,
        advice,
        suspects,
        blames=facts.on_device,
        is_ranked=facts.on_device,
        action=_action(case),
    )


def _action(case: Case) -> str | None:
    if case.facts.on_device:
        return actions.RESTART if case.error else None
    return actions.SHRINK if case.refused_memory else None


CAUSE = Cause("undetermined", "Undetermined", _rule, actions.INVESTIGATE, is_about_memory=True)
