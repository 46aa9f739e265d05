"""Findings and examinations as sentences, without a full stop. No I/O."""

from cltrace.capsule.model import (
    BUFFER_OVERRUN,
    CONSTANT,
    DATA_RACE,
    LOCAL,
    MISALIGNED_ACCESS,
    PRIVATE,
    UNINITIALISED_VALUE,
    Argument,
    Examination,
    Finding,
    Launch,
)
from cltrace.text import format_bytes, plural, printable

_VERBS = {"read": "reads", "write": "writes"}
_DECLARED = {LOCAL: "a local array", PRIVATE: "a private array", CONSTANT: "a constant array"}


def describe(launch: Launch, finding: Finding) -> str:
    """Such as "blur reads 4 bytes past the end of its argument `in` (64 MiB, made at a.py:31)"."""
    memory = _memory(launch, finding)
    verb = _VERBS.get(finding.access or "", "accesses")
    if finding.cause == BUFFER_OVERRUN:
        deed = _overrun(finding, verb, memory)
    elif finding.cause == MISALIGNED_ACCESS:
        deed = f"{verb} {memory or 'memory'} at an address that is not aligned for the type"
    elif finding.cause == DATA_RACE:
        deed = f"has work-items that race on {memory or 'memory'}"
        if finding.line and finding.other_line not in (None, finding.line):
            deed += f", between lines {finding.line} and {finding.other_line}"
    elif finding.cause == UNINITIALISED_VALUE:
        deed = "uses an uninitialised value"
        if memory and finding.access == "write":
            deed = f"writes an uninitialised value to {memory}"
    else:
        deed = f"has a mistake ({finding.cause})"
    return printable(f"{launch.kernel} {deed}")


def coverage(examination: Examination) -> str:
    """How much of the launch Oclgrind ran, what kept it from more, and how truly it ran it."""
    doubt = f". {printable(examination.doubt.rstrip('.'))}" if examination.doubt else ""
    return _extent(examination) + doubt


def _extent(examination: Examination) -> str:
    groups, run = examination.groups, examination.groups_run
    of_all = f"of {plural(groups, 'work-group')}"
    if run and run == groups:
        ran = "the only work-group" if groups == 1 else f"all {groups:,} work-groups"
    elif run == 2 and examination.edges_only:
        ran = f"the first and the last {of_all}"
    elif run:
        ran = f"{run:,} {of_all}"
    elif examination.obstacle:
        return printable(examination.obstacle.rstrip("."))
    elif examination.findings:
        ran = "part of the launch"
    else:
        ran = "no work-group"
    if examination.on_zeros:
        ran += ", with zeros for the contents that were not saved"
    if examination.obstacle:
        return printable(f"Oclgrind ran {ran}. {examination.obstacle.rstrip('.')}")
    stopped = examination.findings and run < groups and not (examination.edges_only and run)
    return f"Oclgrind ran {ran}" + (", and stopped at its first finding" if stopped else "")


def name_of(launch: Launch, position: int) -> str:
    """Such as "`in`", or for an argument without a name its index, as clSetKernelArg takes it."""
    name = launch.arguments[position].name
    return f"`{name}`" if name else str(position)


def _overrun(finding: Finding, verb: str, memory: str | None) -> str:
    if memory is None:
        return f"{verb} at an address outside all of its arguments"
    if finding.index is not None and finding.length is not None:
        return f"{verb} index {finding.index} of {memory} with {plural(finding.length, 'element')}"
    if not finding.bytes_outside:
        return f"{verb} outside {memory}"
    distance = abs(finding.bytes_outside)
    reach = plural(distance, "byte") if distance < 10_000 else format_bytes(distance)
    side = "past the end" if finding.bytes_outside > 0 else "before the start"
    return f"{verb} {reach} {side} of {memory}"


def _memory(launch: Launch, finding: Finding) -> str | None:
    if finding.position is None:
        return _DECLARED.get(finding.space or "")
    details = ", ".join(_details(launch.arguments[finding.position]))
    return f"its argument {name_of(launch, finding.position)}" + (details and f" ({details})")


def _details(argument: Argument) -> list[str]:
    if argument.local_bytes is not None:
        return [f"{_size(argument.local_bytes)} of local memory"]
    if (memory := argument.memory) is None:
        return ["a null pointer"] if argument.is_null else []
    size = _size(memory.size)
    if memory.image:
        width, height, depth = memory.image.region
        sides = [width, height, depth][: 3 if depth > 1 else 2 if height > 1 else 1]
        size = f"an image of {' x '.join(map(str, sides))} pixels"
    return [size, f"made at {memory.where}"] if memory.where else [size]


def _size(count: int) -> str:
    return plural(count, "byte") if count < 10_000 and count % 1024 else format_bytes(count)
