"""The kernel killed the process for want of host memory."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.phrases import memory_in_use, unfinished_work


def _rule(case: Case) -> Verdict | None:
    kill = next((joined for joined in case.joined if joined.has("oom_kill")), None)
    if kill is None:
        return None
    advice = [
        "Raise the job's memory limit, or find what grows: a transfer's event that is kept keeps "
        "its host array too.",
    ]
    if not case.facts.device.is_gpu:
        advice.append("Shrink the batch: on a CPU device, buffers are host memory.")
    return Verdict(
        Basis.LOG_NAMES_PROCESS_OR_HARDWARE,
        CONFIRMED if kill.is_certain else LIKELY,
        "The kernel killed the process because the host, or its cgroup, ran out of memory.",
        [memory_in_use(case.facts), unfinished_work(case.facts)],
        advice,
    )


CAUSE = Cause(
    "host_memory_exhausted", "Host memory exhausted", _rule, actions.SHRINK, is_about_memory=True
)
