"""A thread waits for work that a user event holds back, and nobody sets the event."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.detect.facts import FINISHED, Stall
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.phrases import RAISE_STALL_LIMIT, at
from cltrace.text import format_seconds


def _rule(case: Case) -> Verdict | None:
    stall = case.facts
    if not isinstance(stall, Stall) or stall.gate is None:
        return None
    made = stall.gate.where or "an unknown line"
    seconds = format_seconds(stall.seconds)
    outcome = {
        None: f"has waited {seconds} for a user event, made at {made}, that is not set",
        FINISHED: f"waited {seconds} for a user event, made at {made}, before it was set",
    }.get(stall.ended, f"waited {seconds} for a user event, made at {made}, that was never set")
    evidence = ["The device is not at fault: the work had not been allowed to start."]
    advice = ["Set the event on every path, exceptions included, before anything waits for it."]
    if stall.gil_held:
        evidence.append(
            "Dropping a transfer's event waits with the GIL held: no Python thread ran."
        )
        advice.insert(0, "Keep the event of that transfer until the user event has been set.")
    return Verdict(
        Basis.THE_CALL_ITSELF,
        # Another thread may yet set it.
        CONFIRMED if stall.gil_held or stall.ended else LIKELY,
        f"{stall.api or 'A call'}{at(stall.call)} {outcome}.",
        evidence,
        [*advice, f"If it is meant to take this long, {RAISE_STALL_LIMIT}."],
    )


CAUSE = Cause("unset_user_event", "Unset user event", _rule, actions.FIX)
