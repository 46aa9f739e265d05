"""A call broke one of OpenCL's rules."""

import re

from cltrace import actions
from cltrace.confidence import CONFIRMED
from cltrace.detect.facts import Error
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.mistakes import usual_mistake
from cltrace.diagnosis.phrases import refused_launch
from cltrace.recording import codes

_ARGUMENT = re.compile(r"arg#(\d+) \(1-based\)")


def _subject(error: Error) -> str:
    position = _ARGUMENT.search(error.note.message)
    kernel = error.note.kernel
    if not position and not kernel:
        return f"{error.api} was called wrongly"
    argument = f"Argument {position[1]} (counting from 1)" if position else "An argument"
    return f"{argument} of {f'kernel {kernel}' if kernel else 'a kernel'} was refused"


def _rule(case: Case) -> Verdict | None:
    error = case.error
    if error is None or error.on_device or not codes.is_misuse(error.code):
        return None
    mistake = usual_mistake(error.api or "", error.code)
    _, _, detail = error.note.message.partition(": ")
    return Verdict(
        Basis.ERROR_CODE,
        CONFIRMED,
        f"{_subject(error)}: {codes.describe_code(error.code)}.",
        [f"pyopencl adds: {detail}"] if detail else [],
        [
            f"Fix the call{f'; the usual mistake is {mistake}' if mistake else ''}. A retry "
            "will fail.",
            "If it is a deliberate probe, make it within cltrace.expected_errors().",
        ],
        suspects=refused_launch(error),
    )


CAUSE = Cause("invalid_call", "Invalid call", _rule, actions.FIX)
