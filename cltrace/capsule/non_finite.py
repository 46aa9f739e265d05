"""What a launch's NaN or Inf amounts to, in words. No I/O."""

from dataclasses import replace

from cltrace.capsule.model import (
    BY_KERNEL,
    BY_SCALAR,
    BY_UNTYPED,
    BY_UPLOAD,
    MEANT,
    NON_FINITE,
    OPERATION,
    STORE,
    Finding,
    Launch,
    NonFinite,
)
from cltrace.confidence import LIKELY, POSSIBLE
from cltrace.text import plural

NOT_MADE_AGAIN = "its replay was not seen to make them"


def confidence_of(found: NonFinite) -> str | None:
    """None if there is nothing to report."""
    how = found.trace and found.trace.how
    is_only_stored = how == STORE and found.source in (BY_KERNEL, BY_UNTYPED)
    if how == MEANT or (is_only_stored and found.may_be_meant):
        return None
    if how == OPERATION or (found.source == BY_KERNEL and not found.may_be_meant):
        # A replay that stores no such float may have stored an integer with the same bits.
        at = found.trace
        is_unseen = at and at.obstacle == NOT_MADE_AGAIN and not at.fast_math
        return POSSIBLE if _may_be_garbage(found) or is_unseen else LIKELY
    return POSSIBLE if found.source in (BY_KERNEL, BY_SCALAR, BY_UNTYPED, BY_UPLOAD) else None


def _may_be_garbage(found: NonFinite) -> bool:
    return found.reads_unwritten or bool(found.trace and found.trace.needs_unwritten)


def _is_made_here(found: NonFinite) -> bool:
    return found.source == BY_KERNEL or bool(found.trace and found.trace.how == OPERATION)


def findings_in(launch: Launch) -> list[Finding]:
    found = launch.non_finite
    if not (found and confidence_of(found)):
        return []
    at = found.trace
    if not (at and at.line):
        return [Finding(NON_FINITE, found.position)]
    placed = Finding(NON_FINITE, found.position, file=at.file, line=at.line, place=at.place)
    return [replace(placed, work_item=at.work_item)]


def _name(launch: Launch, position: int) -> str:
    name = launch.arguments[position].name
    return f"`{name}`" if name else f"argument {position}"


def _values(found: NonFinite) -> str:
    counts = (("NaN", found.nans), ("Inf", found.infinities))
    return " and ".join(plural(count, f"{kind} value") for kind, count in counts if count)


def summary(launch: Launch, found: NonFinite) -> str:
    values, name = _values(found), _name(launch, found.position)
    if found.source == BY_UPLOAD:
        upload = f"the upload at {found.where}" if found.where else "an upload"
        return f"{launch.kernel} was given {values} in {name}, by {upload}"
    if not _is_made_here(found):
        wrote, carrier = f"{launch.kernel} wrote {values} to {name}", _name(launch, found.carrier)
        if found.source == BY_UNTYPED:
            return f"{wrote}, which may have come in with {carrier}, whose type is not a number's"
        return f"{wrote}, and its scalar {carrier} is not finite"
    if found.source != BY_KERNEL or (found.trace and found.trace.has_meant_ones):
        return f"{launch.kernel} left {values} in {name}, and made some from finite operands"
    return f"{launch.kernel} made {values} in {name}, from finite inputs"


def evidence(found: NonFinite) -> list[str]:
    at, lines = found.trace, []
    if at and at.how == STORE:
        lines.append("That is the line of the store: no operation there was seen to make them.")
    if at and at.obstacle:
        lines.append(f"No line was found, since {at.obstacle.rstrip('.')}.")
    elif not at and found.source != BY_UPLOAD:
        lines.append("The launch has not been replayed yet, so there is no line.")
    if _may_be_garbage(found) and _is_made_here(found):
        lines.append("Some of its memory had never been written, so they may come from there.")
    return lines


def advice(found: NonFinite) -> str:
    at = found.trace
    if at and at.without_fast_math == 0:
        return (
            f"They go without {at.fast_math}, which lets the compiler assume that no value is NaN "
            "or Inf, and drop the tests for them. Build without it, or test the operands first."
        )
    stays = f" They stay without {at.fast_math}." if at and at.without_fast_math else ""
    if found.source == BY_UPLOAD:
        return "Unless they are a mask, find where the host's array got them."
    if found.source == BY_UNTYPED and not _is_made_here(found):
        return "Unless that is meant, look for them in that argument, and then in the kernel."
    if not _is_made_here(found):
        return "Unless that is meant, find where the host computed the scalar."
    return (
        "Check the operands there: a division by zero, a root or logarithm of a negative number, "
        f"or an overflow.{stays}"
    )
