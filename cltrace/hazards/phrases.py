"""Words that several kinds of hazard use."""

from cltrace.hazards.base import HazardCall
from cltrace.recording.model import Line
from cltrace.text import format_bytes

IF_MEANT = "If it is meant, make the call within cltrace.expected_errors()."


def at(line: Line | None) -> str:
    return f"at {line.where}" if line and line.where else "at an unknown line"


def named(call: HazardCall) -> str:
    return f"{f'kernel {call.kernel}' if call.kernel else call.api} {at(call.line)}"


def a_buffer(made: Line | None) -> str:
    size = f" of {format_bytes(made.bytes)}" if made else ""
    return f"a buffer{size}, made {at(made)}"


def argument(call: HazardCall) -> str:
    return f"argument {call.position + 1} (counting from 1)"
