"""The rules, one for each cause. The first that finds its evidence gives the verdict."""

from collections.abc import Callable

from cltrace.diagnosis.causes import device, memory, misuse, silence
from cltrace.diagnosis.causes.case import Case, Verdict

# Hard evidence comes before inference, and a figure above a limit before an error code.
_RULES: tuple[Callable[[Case], Verdict | None], ...] = (
    misuse.inherited_queue,
    misuse.build_failure,
    misuse.launch_limits,
    misuse.failed_user_event,
    device.hardware_error,
    device.named_by_driver,
    memory.buffer_too_large,
    device.unnamed_driver_event,
    memory.device_full,
    device.ran_into_limit,
    misuse.initialised_before_fork,
    silence.long_running,
    silence.process_died,
    device.ran_long,
    device.dead_with_kernels,
    misuse.failed_dependency,
    memory.allocation_failed,
    misuse.invalid_call,
)


def weigh(case: Case) -> Verdict:
    for rule in _RULES:
        verdict = rule(case)
        if verdict is not None:
            return verdict
    return device.undetermined(case)
