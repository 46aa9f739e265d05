"""Whether each device can build and run a kernel. A driver may list one that cannot."""

from collections.abc import Iterator, Mapping

from cltrace.diagnosis.compiler import GET_LINKER, GET_POCL, NO_LINKER, compiler_fault
from cltrace.doctor.child import plain_environment, run_module
from cltrace.doctor.devices import ListedDevice
from cltrace.doctor.finding import FAILED, OK, WARNING, CheckResult


def why_no_kernel_runs(device: ListedDevice) -> str | None:
    """Tries one untraced, so that cltrace is not what fails."""
    environment = plain_environment() | {"CLTRACE_DISABLE": "1"}
    outcome = run_module("cltrace.doctor.trial_kernel", device.place, environment=environment)
    said = {"step": "make a context"} | {k: v for line in outcome.said for k, v in line.items()}
    if not (outcome.trouble or "error" in said):
        return None
    # A compiler's errors are in the build log, and those of PoCL's linker on stderr.
    raised = said.get("error", "").splitlines()
    errors = [line for line in (*raised, *outcome.complaints) if "error:" in line.lower()]
    problem = f"{device.name} cannot {said['step']}"
    for line in errors:
        if fault := compiler_fault(line):
            return f"{problem}, because its driver's compiler {fault} ({line})"
    if not raised:
        return f"{problem}: the trial {outcome.trouble}"
    return f"{problem}: {'; '.join(dict.fromkeys([raised[0], *errors[:1]]))}"


def check_kernels(problems: Mapping[ListedDevice, str | None]) -> Iterator[CheckResult]:
    """A broken device beside one that works is a warning."""
    status = FAILED if all(problems.values()) else WARNING
    for device, problem in problems.items():
        if problem is None:
            yield CheckResult("kernel", OK, f"{device.name} builds and runs a kernel")
        else:
            yield CheckResult("kernel", status, problem, _remedy(device, problem))


def _remedy(device: ListedDevice, problem: str) -> str:
    if device.is_gpu:
        return "see whether the GPU is free and well, and else upgrade or reinstall its driver"
    mend = GET_LINKER if NO_LINKER in problem else "upgrade or remove that driver"
    return f"{mend}; or, {GET_POCL}"
