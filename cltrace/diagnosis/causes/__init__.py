"""Every cause is a module with a `CAUSE`. The verdict with the firmest basis wins.

To add a cause:

1. Write its module. The `CAUSE` has a name, a title, and a rule that takes a `Case` and gives a
   `Verdict` or None. If the rule needs a new fact, give that field in detect/facts.py a default, so
   that stored incidents still open.
2. List it here, by its gravity. The filters, pages and metrics take it from this list.
3. Test it in tests/diagnosis on a real program, beside a healthy twin.
4. Add it to docs/diagnosis.md, to an alert in dashboards/rules/failures.py and to that alert's
   section of the runbook. Run `make dashboards`.
"""

from cltrace.diagnosis.case import Case, Cause, Verdict
from cltrace.diagnosis.causes import (
    buffer_overrun,
    buffer_too_large,
    build_failure,
    compiler_crash,
    device_reset,
    double_release,
    failed_dependency,
    hardware_error,
    host_memory_exhausted,
    invalid_call,
    kernel_fault,
    launch_limits,
    long_build,
    long_running,
    memory_exhausted,
    misaligned_access,
    no_device,
    process_died,
    released_buffer,
    undetermined,
    unset_user_event,
    used_after_fork,
    watchdog_timeout,
)

# A stall comes before a death, which is often only someone ending the stall.
_GRAVEST_FIRST = (
    hardware_error,
    released_buffer,
    double_release,
    misaligned_access,
    buffer_overrun,
    kernel_fault,
    watchdog_timeout,
    device_reset,
    memory_exhausted,
    buffer_too_large,
    host_memory_exhausted,
    undetermined,
    long_running,
    compiler_crash,
    process_died,
    long_build,
    used_after_fork,
    unset_user_event,
    launch_limits,
    build_failure,
    failed_dependency,
    no_device,
    invalid_call,
)
CAUSES: dict[str, Cause] = {module.CAUSE.name: module.CAUSE for module in _GRAVEST_FIRST}
TITLES = {name: cause.title for name, cause in CAUSES.items()}


def weigh(case: Case) -> tuple[Cause, Verdict]:
    found = ((cause, verdict) for cause in CAUSES.values() if (verdict := cause.rule(case)))
    return min(found, key=lambda pair: pair[1].basis)
