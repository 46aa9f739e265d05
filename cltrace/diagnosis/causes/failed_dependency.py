"""A command failed through another. A mere wait on a failed command says nothing."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.recording import codes
from cltrace.recording.calls import Call


def _step(call: Call) -> str:
    return f"{call.kernel or call.api} at {call.where or 'an unknown line'}"


def _rule(case: Case) -> Verdict | None:
    error = case.error
    chain = case.facts.work.chain
    if error is None or error.dead or not chain:
        return None
    first = chain[-1]
    evidence = [f"The chain of waits: {' -> '.join(map(_step, chain))}."]
    if first.status_code:
        evidence.append(f"The first one's status is {codes.describe_code(first.status_code)}.")
    if error.by_user_event:
        return Verdict(
            Basis.THE_CALL_ITSELF,
            CONFIRMED,
            f"A command waited for a user event, made at {first.site}, that was set to an error.",
            evidence,
            [
                "Find out why the application failed that event; the device is not at fault. If it "
                "cancels work on purpose, enqueue and wait within cltrace.expected_errors()."
            ],
        )
    if sum(call.status == "failed" for call in chain) < 2:
        return None
    return Verdict(
        Basis.CIRCUMSTANCES,
        LIKELY,
        f"A command waited for {_step(first)}, which had failed.",
        evidence,
        ["Rerun with CLTRACE_PINPOINT=1 and read the kernel log, to see why the first one failed."],
        suspects=[first] if first.kernel else [],
        blames=True,
    )


CAUSE = Cause("failed_dependency", "Failed dependency", _rule, actions.INVESTIGATE)
