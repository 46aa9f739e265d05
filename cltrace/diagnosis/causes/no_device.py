"""The program asked for an OpenCL platform or device, and there was none."""

from cltrace import actions
from cltrace.confidence import CONFIRMED
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.recording import codes

_SUMMARIES = {
    codes.PLATFORM_NOT_FOUND: "OpenCL found no platform.",
    codes.DEVICE_NOT_FOUND: "OpenCL found no device of the kind that the program asked for.",
    codes.DEVICE_NOT_AVAILABLE: "The device that the program asked for is not available.",
}
_ADVICE = [
    "Check that /etc/OpenCL/vendors, or OCL_ICD_VENDORS, has the driver's .icd file. Run in the "
    "program's environment, cltrace doctor says which driver cannot be loaded, and why.",
    "In a container, pass the devices in (--gpus, /dev/dri, /dev/kfd); elsewhere, check that this "
    "user may open them, and that the driver is loaded (nvidia-smi, rocminfo).",
    "If the program falls back on purpose, make the probe within cltrace.expected_errors().",
]


def _rule(case: Case) -> Verdict | None:
    error = case.error
    if error is None or error.code not in _SUMMARIES or error.on_device:
        return None
    summary = _SUMMARIES[error.code]
    evidence = []
    advice = _ADVICE
    for event in (joined.event for joined in case.joined if joined.has("setup", "lost")):
        if event.client_version and event.module_version:
            evidence.append(
                f"The driver's libraries are version {event.client_version}, and its kernel "
                f"module is version {event.module_version}."
            )
            advice = ["Reboot after a driver's upgrade, or install the module's version.", *advice]
        elif event.action:
            advice = [event.action.words, *advice]
    # A forked child's driver may refuse it, and that is the better explanation.
    basis = Basis.ERROR_CODE if error.process.opencl_in_parent else Basis.THE_CALL_ITSELF
    return Verdict(basis, CONFIRMED, summary, evidence, list(dict.fromkeys(advice)))


CAUSE = Cause("no_device", "No device", _rule, actions.INVESTIGATE)
