"""Has a launch that gave NaN or Inf run on a real device, to find the line that made them."""

import time
from dataclasses import replace
from typing import Any

from cltrace.capsule.file import Capsule
from cltrace.capsule.model import BY_SCALAR, MEANT, OPERATION, STORE, NonFinite, ValueTrace
from cltrace.capsule.non_finite import NOT_MADE_AGAIN
from cltrace.instrument.notes import KINDS, Note, name_of
from cltrace.instrument.options import fast_math_in
from cltrace.plain import from_plain
from cltrace.replay.child import started, untraced_environment
from cltrace.replay.examine import why_not_on_a_device
from cltrace.replay.program import prepare
from cltrace.replay.trials import SET_UP_SECONDS
from cltrace.text import format_seconds, listed


def judge(found: NonFinite, notes: dict[str, Any]) -> ValueTrace:
    counts = found.nans, found.infinities
    kinds = [kind for kind, count in zip(KINDS, counts, strict=True) if count]
    if not any(name.endswith(tuple(kinds)) for name in notes):
        kinds = list(KINDS)  # with fast math, the checks can turn the one into the other

    def first(note: Note, among: list[str] = kinds) -> Any:
        return next(filter(None, (notes.get(name_of(note, kind)) for kind in among)), None)

    def at(note: Any, how: str) -> ValueTrace:
        fields = {**note, "how": how, "has_meant_ones": bool(first(Note.MEANT))}
        return from_plain(fields, ValueTrace, "a report")

    unexplained = first(Note.UNEXPLAINED)
    made = first(Note.STORED) or (unexplained and first(Note.SHARED, list(KINDS)))
    if not (made or unexplained or first(Note.MEANT)):  # it stores structs, or through atomics
        made = first(Note.MADE)
    if made:
        return at(made, OPERATION)
    if found.source == BY_SCALAR:  # one that is only stored is a fill value
        return at(used, "") if (used := first(Note.PASSED_ON)) else ValueTrace(MEANT)
    if unexplained:
        return at(unexplained, STORE)
    return (
        ValueTrace(MEANT)
        if first(Note.MEANT) or found.may_be_meant
        else ValueTrace(obstacle=NOT_MADE_AGAIN)
    )


def trace(capsule: Capsule, found: NonFinite, place: str | None, seconds: float) -> ValueTrace:
    """`place` is the device's, if there is one."""
    launch = capsule.launch
    if launch.contents_lost:
        return ValueTrace(obstacle=f"its inputs were {launch.contents_lost}")
    if obstacle := why_not_on_a_device(capsule):
        return ValueTrace(obstacle=obstacle[0].lower() + obstacle[1:])
    if not place:
        return ValueTrace(obstacle="there is no OpenCL device to replay it on")
    program, environment, left = prepare(capsule), untraced_environment(), None
    fast_math = fast_math_in(program.options)
    job = {"place": place, "position": found.position, "fast_math": fast_math, "blank": found.blank}
    needs_unwritten = False
    deadline = time.monotonic() + seconds + SET_UP_SECONDS
    with started("cltrace.replay.tracer", job, capsule, program, environment, deadline) as child:
        for said in child.output():
            match said:
                case {"with_fast_math": before, "without_fast_math": after} if before:
                    left = int(after)
                case {"with_ordinary_numbers": count}:
                    needs_unwritten = not count
                case {"obstacle": obstacle}:
                    result = ValueTrace(obstacle=str(obstacle))
                    break
                case {"notes": dict(notes)}:
                    result = judge(found, notes)
                    break
        else:
            too_long = f"did not end within {format_seconds(seconds)}"
            result = ValueTrace(
                obstacle=f"its replay {too_long if child.timed_out else child.ending()}"
            )
    return replace(
        result, fast_math=listed(fast_math), without_fast_math=left, needs_unwritten=needs_unwritten
    )
