"""Findings and examinations as sentences, without a full stop. No I/O."""

from cltrace.capsule import non_finite
from cltrace.capsule.model import (
    BARRIER_DIVERGENCE,
    BUFFER_OVERRUN,
    CONSTANT,
    DATA_RACE,
    LOCAL,
    MISALIGNED_ACCESS,
    NON_FINITE,
    NULL,
    PRIVATE,
    SVM,
    UNINITIALISED_VALUE,
    Argument,
    Examination,
    Finding,
    Launch,
)
from cltrace.text import format_bytes, listed, plural, printable

_VERBS = {"read": "reads", "write": "writes"}
_UNNAMED = {
    LOCAL: "a local array",
    PRIVATE: "a private array",
    CONSTANT: "a constant array",
    SVM: "an allocation of SVM",
}


def describe(launch: Launch, finding: Finding) -> str:
    """Such as "blur reads 4 bytes past the end of its argument `in` (64 MiB, made at a.py:31)"."""
    if finding.cause == NON_FINITE and launch.non_finite:
        return printable(non_finite.summary(launch, launch.non_finite))
    if finding.position is None:
        return describe_in(launch.kernel, finding, None)
    if finding.aliases:
        names = listed([name_of(launch, each) for each in finding.aliases])
        details = ", ".join(_details(launch.arguments[finding.aliases[0]]))
        memory = f"one buffer ({details}), which it was given as both {names}"
        return describe_in(launch.kernel, finding, memory)
    details = ", ".join(_details(launch.arguments[finding.position]))
    memory = f"its argument {name_of(launch, finding.position)}" + (details and f" ({details})")
    return describe_in(launch.kernel, finding, memory)


def describe_in(kernel: str, finding: Finding, argument: str | None) -> str:
    """`argument` has the words for the memory, if that is an argument."""
    memory = argument or _UNNAMED.get(finding.space or "")
    if finding.variable:
        memory = f"the {finding.space} variable `{finding.variable}`"
    verb = _VERBS.get(finding.access or "", "accesses")
    if finding.cause == BUFFER_OVERRUN:
        deed = _overrun(finding, verb, memory)
    elif finding.cause == MISALIGNED_ACCESS:
        deed = f"{verb} {memory or 'memory'} at an address that is not aligned for the type"
    elif finding.cause == BARRIER_DIVERGENCE and finding.reached:
        count = f"{finding.reached:,} of {finding.group_size or 0:,}"
        deed = f"has a barrier that only {count} work-items of a group reach"
    elif finding.cause == BARRIER_DIVERGENCE:
        deed = "has work-items of one group that wait at different barriers"
    elif finding.cause == DATA_RACE:
        deed = f"has work-items that race on {memory or 'memory'}"
        deed += ", unless they run in lockstep" * finding.assumes_lockstep
    elif finding.cause == UNINITIALISED_VALUE:
        deed = "uses an uninitialised value"
        if memory and finding.access == "write":
            deed = f"writes an uninitialised value to {memory}"
    else:
        deed = f"has a mistake ({finding.cause})"
    return printable(f"{kernel} {deed}")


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
    if finding.space == NULL:
        return f"{verb} through a null pointer"
    if memory is None:
        return f"{verb} at an address outside all of its arguments"
    elements = plural(finding.length or 0, "element")
    if not finding.bytes_outside:
        has_index = finding.index is not None and finding.length is not None
        if has_index:
            return f"{verb} index {finding.index} of {memory} with {elements}"
        return f"{verb} outside {memory}"
    distance = abs(finding.bytes_outside)
    reach = plural(distance, "byte") if distance < 10_000 else format_bytes(distance)
    side = "past the end" if finding.bytes_outside > 0 else "before the start"
    index = f": index {finding.index:,} of {elements}" if finding.length else ""
    return f"{verb} {reach} {side} of {memory}{index}"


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
