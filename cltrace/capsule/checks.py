"""What a manifest must keep to, so that its readers need no checks of their own."""

import math
import re
from collections.abc import Iterator

from cltrace.capsule.model import Argument, Extent, Finding, Launch
from cltrace.capsule.saved import findings_of
from cltrace.errors import CltraceError
from cltrace.text import format_bytes

MAX_ARGUMENTS = 4096
MAX_FILES = 4096
MAX_FINDINGS = 4096
MAX_SOURCE_BYTES = 64 * 2**20
MAX_VALUE_BYTES = 2**20
MAX_MEMORY_BYTES = 2**48

_HEXADECIMAL = re.compile(r"[0-9a-fA-F]+")


def extents_of(launch: Launch) -> list[Extent]:
    memories = [each.memory for each in launch.arguments if each.memory]
    texts = [file.text for file in launch.files]
    return texts + [memory.contents for memory in memories if memory.contents]


def check(launch: Launch, what: str) -> None:
    if excess := next(_excesses(launch), None):
        raise CltraceError(f"{what} is oversized ({excess})")
    if flaw := next(_flaws(launch), None):
        raise CltraceError(f"{what} is damaged ({flaw})")


def _findings(launch: Launch) -> list[Finding]:
    return launch.overruns + findings_of(launch)


def _excesses(launch: Launch) -> Iterator[str]:
    for things, count, limit in (
        ("arguments", len(launch.arguments), MAX_ARGUMENTS),
        ("source files", len(launch.files), MAX_FILES),
        ("findings", len(_findings(launch)), MAX_FINDINGS),
    ):
        if count > limit:
            yield f"it has {count:,} {things}, and the limit is {limit:,}"
    sizes = [("its source", sum(file.text.size for file in launch.files), MAX_SOURCE_BYTES)]
    for position, argument in enumerate(launch.arguments):
        sizes.append((f"argument {position}", len(argument.value or "") // 2, MAX_VALUE_BYTES))
        if argument.memory:
            sizes.append((f"argument {position}", argument.memory.size, MAX_MEMORY_BYTES))
    for thing, size, limit in sizes:
        if size > limit:
            yield f"{thing} has {format_bytes(size)}, and the limit is {format_bytes(limit)}"


def _are_sizes(*numbers: int) -> bool:
    return all(0 <= number < 2**64 for number in numbers)


def _flaws(launch: Launch) -> Iterator[str]:
    dimensions = len(launch.global_size)
    for name in ("global_size", "local_size", "global_offset"):
        sizes = getattr(launch, name)
        if sizes is not None and not (1 <= len(sizes) == dimensions <= 3 and _are_sizes(*sizes)):
            yield f"its {name} is impossible"
    if not all(_are_sizes(each.offset, each.size) for each in extents_of(launch)):
        yield "an extent is impossible"
    if not all(
        _are_sizes(each.address, each.size, each.address + each.size) for each in launch.svm
    ):
        yield "an address is impossible"
    yield from _flaws_of_includes(launch)
    for position, argument in enumerate(launch.arguments):
        for flaw in _flaws_of_argument(argument):
            yield f"argument {position} {flaw}"
    if (found := launch.non_finite) and not (
        0
        <= min(found.position, found.carrier)
        <= max(found.position, found.carrier)
        < len(launch.arguments)
        and launch.arguments[found.position].memory
    ):
        yield "its values that are not finite are in an argument that is not there"
    for finding in _findings(launch):
        if finding.position is not None and not 0 <= finding.position < len(launch.arguments):
            yield "a finding names an argument that is not there"
        if not 0 <= finding.file < max(len(launch.files), finding.line is None):
            yield "a finding names a file that is not there"
        if not all(0 <= each < len(launch.arguments) for each in finding.aliases):
            yield "a finding names an argument that is not there"
        if finding.other_line and not 0 <= (finding.other_file or 0) < len(launch.files):
            yield "a finding names a file that is not there"
        if any(line is not None and line < 1 for line in (finding.line, finding.other_line)):
            yield "a finding's line is impossible"
    if (examination := launch.examination) and not (
        0 <= examination.groups_run <= examination.groups
    ):
        yield "its counts of work-groups are impossible"


def _flaws_of_includes(launch: Launch) -> Iterator[str]:
    for file in launch.files:
        if not all(0 <= each.file < len(launch.files) for each in file.includes):
            yield "an #include names a file that is not there"
        if not all(1 <= each.line <= file.text.size for each in file.includes):
            yield "an #include is on a line that is not there"
        if len({each.line for each in file.includes}) < len(file.includes):
            yield "two #includes are on one line"


def _flaws_of_argument(argument: Argument) -> Iterator[str]:
    value, sampler, memory = argument.value, argument.sampler, argument.memory
    if sum(each is not None for each in (value, argument.local_bytes, sampler, memory)) > 1:
        yield "is of several kinds"
    if value is not None and (len(value) % 2 or not _HEXADECIMAL.fullmatch(value)):
        yield "is not hexadecimal"
    if not _are_sizes(argument.local_bytes or 0):
        yield "has an impossible size"
    if sampler and not _are_sizes(sampler.normalized, sampler.addressing, sampler.filter):
        yield "is an impossible sampler"
    if memory is None:
        return
    if not _are_sizes(memory.size, memory.origin, memory.flags):
        yield "has an impossible size"
    if memory.address is not None and not _are_sizes(memory.address, memory.address + memory.size):
        yield "has an impossible address"
    if memory.contents and memory.contents.size != memory.size:
        yield "has contents of another size than its own"
    if (image := memory.image) and not (
        len(image.region) == 3
        and _are_sizes(image.type, image.channel_order, image.channel_type, *image.region)
        and 0 < math.prod(image.region) <= memory.size
    ):
        yield "is an impossible image"
