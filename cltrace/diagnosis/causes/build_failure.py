"""A program did not compile or link, through its source or through the driver's compiler."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.detect.facts import Error
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.compiler import GET_LINKER, GET_POCL, compiler_fault
from cltrace.recording import apis, codes

_MISSING_TOOLS = {codes.COMPILER_NOT_AVAILABLE: "compiler", codes.LINKER_NOT_AVAILABLE: "linker"}
_ASK_DOCTOR = (
    "Run cltrace doctor in the program's environment. It builds and runs a trivial kernel, and if "
    "that fails too, the driver is at fault."
)


def _rule(case: Case) -> Verdict | None:
    error = case.error
    if error is None or error.dead or error.code in codes.MEMORY_CODES:
        return None
    return _refused_build(error) if error.role == apis.BUILD else _unfinished_build(error)


def _refused_build(error: Error) -> Verdict:
    if tool := _MISSING_TOOLS.get(error.code):
        summary = f"The device's driver has no {tool}, so no source can be built on it."
        return Verdict(
            Basis.THE_CALL_ITSELF,
            CONFIRMED,
            summary,
            [],
            [_mend_driver(error)],
            action=actions.INVESTIGATE,
        )
    quoted = error.note.compiler_error
    if not quoted:
        return Verdict(
            Basis.THE_CALL_ITSELF,
            CONFIRMED,
            "The program did not build.",
            [],
            ["Check the build options, and read the whole build log and stderr.", _ASK_DOCTOR],
            unseen=["The build log held no error line."],
        )
    evidence = [f"The compiler's first error: {quoted}"]
    if fault := compiler_fault(quoted):
        summary = f"The driver's compiler {fault}, so it can build no source: {quoted}"
        advice = [_mend_driver(error), _ASK_DOCTOR]
        return Verdict(
            Basis.THE_CALL_ITSELF, LIKELY, summary, evidence, advice, action=actions.INVESTIGATE
        )
    return Verdict(
        Basis.THE_CALL_ITSELF,
        CONFIRMED,
        f"The program did not build: {quoted}",
        evidence,
        ["Fix the source or the build options; a retry will fail the same way."],
    )


def _unfinished_build(error: Error) -> Verdict | None:
    """PoCL makes a kernel's machine code at its first launch, which fails if that does."""
    failed = (call for call in error.work.unfinished if call.status == "failed")
    # A launch whose dependency has failed gets the same status, so only the first one tells.
    first = error.work.chain[-1] if error.work.chain else next(failed, None)
    if not (error.device.is_pocl and first and first.kernel):
        return None
    if first.status_code != -1 or None in first.wait_for:
        return None
    return Verdict(
        Basis.CIRCUMSTANCES,
        LIKELY,
        f"The driver could not finish building kernel {first.kernel}. PoCL links a kernel at its "
        "first launch, and needs the linker `ld` for that.",
        [f"The launch of {first.kernel} ended with status -1, and waited for nothing that failed."],
        [
            "Read the program's stderr, which has the linker's error.",
            f"If the linker is missing, {GET_LINKER}; or, {GET_POCL}.",
            _ASK_DOCTOR,
        ],
        action=actions.INVESTIGATE,
    )


def _mend_driver(error: Error) -> str:
    other = "" if error.device.is_gpu else f"; or, {GET_POCL}"
    return f"Upgrade or reinstall the driver{other}."


CAUSE = Cause("build_failure", "Build failure", _rule, actions.FIX)
