"""OpenCL was set up in a parent process."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.causes.launch_limits import limits_exceeded
from cltrace.recording import apis

_SPAWN = (
    "Start workers with multiprocessing's 'spawn' method, or fork before the first OpenCL call, "
    "and let each worker make its own context."
)


def _rule(case: Case) -> Verdict | None:
    facts = case.facts
    parent = f"pid {facts.process.forked_from}"
    summary = f"OpenCL was set up in the parent process ({parent}), and does not survive a fork."
    is_inherited = any(call and call.inherited for call in (facts.call, *facts.work.unfinished))
    has_own_fault = facts.role == apis.BUILD or (case.error and any(limits_exceeded(case.error)))
    if is_inherited and not has_own_fault:
        evidence = "The queue or context was made before the fork."
        return Verdict(Basis.THE_CALL_ITSELF, CONFIRMED, summary, [evidence], [_SPAWN])
    sets_up = facts.api in ("clCreateContext", "clCreateCommandQueue") or not facts.context
    has_not_worked = facts.process.opencl_in_parent and not facts.work.worked_before
    if has_not_worked and (facts.may_involve_driver or sets_up):
        evidence = "No command of this process had completed since the fork."
        return Verdict(Basis.FORK, LIKELY, summary, [evidence], [_SPAWN])
    return None


CAUSE = Cause("used_after_fork", "Used after fork", _rule, actions.FIX)
