"""A kernel's access that its checks, the driver or a replay put down to alignment."""

from cltrace import actions
from cltrace.capsule.model import MISALIGNED_ACCESS
from cltrace.capsule.saved import culprit
from cltrace.diagnosis.case import Case, Cause, Verdict
from cltrace.diagnosis.causes import buffer_overrun
from cltrace.diagnosis.causes.kernel_fault import sign_of_fault, verdict_on
from cltrace.driverlog.reasons import explain_reason


def _rule(case: Case) -> Verdict | None:
    finding = culprit(case.saved.launch) if case.saved else None
    if case.saved and finding and finding.cause == MISALIGNED_ACCESS:
        return buffer_overrun.verdict_on(case, case.saved, finding)
    if not finding and (verdict := buffer_overrun.without_capsule(case, MISALIGNED_ACCESS)):
        return verdict
    sign = sign_of_fault(case)
    reason = explain_reason(sign.reason) if sign else None
    return verdict_on(case, sign) if sign and reason and reason.name == "misaligned" else None


CAUSE = Cause(MISALIGNED_ACCESS, "Misaligned access", _rule, actions.FIX, is_on_device=True)
