"""Oclgrind's messages as findings: of which argument, and only where they can be trusted."""

import math
import re
from dataclasses import replace

from cltrace.capsule.model import (
    BARRIER_DIVERGENCE,
    BUFFER_OVERRUN,
    COMPLETED,
    CONSTANT,
    DATA_RACE,
    GLOBAL,
    GUARD_BYTES,
    LOCAL,
    MISALIGNED_ACCESS,
    OVERRUN,
    PRIVATE,
    UNINITIALISED_VALUE,
    Argument,
    Finding,
    Launch,
)
from cltrace.capsule.words import name_of
from cltrace.instrument.program import Program
from cltrace.replay.memory import Allocation
from cltrace.replay.messages import DIVERGENCE, Actor, OclgrindMessage
from cltrace.replay.probes import READ_PIXEL

INVALID_ACCESS = re.compile(r"Invalid (read|write) of size (\d+) at (\w+) memory address 0x(\w+)")
_BAD_INDEX = re.compile(r"Index \((-?\d+)\) exceeds static array size \((\d+)\)")
_MISALIGNED = re.compile(r"Invalid memory (load|store) - .* not aligned|Unaligned address on ")
_RACE = re.compile(r"\w+-write data race at (\w+) memory address 0x(\w+)")
_UNINITIALISED_USE = re.compile(r"Uninitialized address|(Controlflow|Instruction) depends on ")
_UNINITIALISED_WRITE = re.compile(r"Uninitialized value written to global memory address 0x(\w+)")
_REACHED = re.compile(r"Only (\d+) out of (\d+) ")
_WIDEST_WARP = 64
_SPACES = {"1": GLOBAL, "2": CONSTANT, "3": LOCAL}
_GRAVITY = (BUFFER_OVERRUN, MISALIGNED_ACCESS, BARRIER_DIVERGENCE, DATA_RACE, UNINITIALISED_VALUE)
_MOST = 20
BLOCK_BITS = 48  # of an address in global memory; the rest number the buffers from 1
_OF_A_HOST = range(2**44, 2**47)
_OTHER_MEMORY = (
    "The kernel may have followed a pointer to memory of its process that the capsule lacks."
)


class Findings:
    """Keeps one for each mistake: the access that reaches furthest."""

    def __init__(self, launch: Launch, program: Program, blocks: list[Allocation]) -> None:
        self.declares_local = False
        self.local_size = [1]
        self.doubt: str | None = None  # why Oclgrind may not be running what the device ran
        self._launch = launch
        self._program = program
        self._blocks = blocks
        self._saw_race = False
        self._intact = _with_intact_guards(launch, blocks)
        self._disproved: set[int] = set()  # arguments that the device did not write outside of
        self._kept: dict[Finding, Finding] = {}
        # Oclgrind gives an array's length in a second message, just after the bad access.
        self._waiting: dict[str, Finding] = {}

    def __bool__(self) -> bool:
        return bool(self._kept or self._waiting)

    def add(self, message: OclgrindMessage) -> None:
        if not message.actors:
            return
        message.actors.sort(key=lambda each: (each.file, each.line or 0))
        actor, headline = message.actors[0], message.headline
        group = repr(actor.group)  # the messages of different groups are interleaved
        earlier = self._waiting.pop(group, None)
        if (
            earlier
            and (index := _BAD_INDEX.match(headline))
            and self._at(earlier, actor) == earlier
        ):
            earlier = self._in_declared_array(earlier, int(index[1]), int(index[2]))
        if earlier:
            self._keep(earlier)
        if access := INVALID_ACCESS.match(headline):
            overrun = self._overrun(actor, access[1], int(access[2]), access[3], int(access[4], 16))
            if overrun.space == GLOBAL and int(access[4], 16) in _OF_A_HOST:
                self.doubt = _OTHER_MEMORY
            self._waiting[group] = self._at(overrun, actor)
        elif finding := self._other(message):
            self._keep(self._at(finding, actor))

    def is_in_unsaved_svm(self, space: str, address: int) -> bool:
        """Whether an access that Oclgrind finds invalid had memory to go to on the device."""
        if space in (LOCAL, PRIVATE):
            return False
        number, offset = _split(address, space)
        if number and number <= len(self._blocks):
            block = self._blocks[number - 1]
            if block.address is not None and -block.origin <= offset < 0:
                return True  # the argument points into the middle of its allocation
        return any(0 <= address - each.address < each.size for each in self._launch.svm)

    def gravest_first(self) -> list[Finding]:
        while self._waiting:
            self._keep(self._waiting.popitem()[1])
        kept = {
            key: finding
            for key, finding in self._kept.items()
            if not (_is_stray_write(finding) and finding.position in self._disproved)
        }
        found = [
            finding
            for key, finding in kept.items()
            # `a[i] += 1` is one mistake.
            if key.access != "read" or replace(key, access="write") not in kept
        ]
        # A race reads what is not yet written. And Oclgrind takes every pixel for uninitialised.
        if self._saw_race or any(block.image for block in self._blocks):
            found = [each for each in found if each.cause != UNINITIALISED_VALUE]
        # After the first, the work-items are out of step at every barrier.
        uneven = [each for each in found if each.cause == BARRIER_DIVERGENCE]
        found = [each for each in found if each not in uneven[1:]]
        found.sort(
            key=lambda each: (
                _GRAVITY.index(each.cause),
                each.line is None,
                each.access != "write",
                each.file,
                each.line or 0,
                each.position or 0,
            )
        )
        return found[:_MOST]

    def _keep(self, finding: Finding) -> None:
        position, reach = finding.position, abs(finding.bytes_outside or 0)
        if _is_stray_write(finding) and position in self._intact and 0 < reach <= GUARD_BYTES:
            self._disproved.add(position)
            self.doubt = (
                f"On Oclgrind the kernel writes just outside {name_of(self._launch, position)}, "
                "but on the device the guard zones there stayed intact."
            )
        is_before = (finding.bytes_outside or finding.index or 0) < 0
        key = replace(finding, bytes_outside=is_before, index=None, work_item=None)
        self._kept[key] = max(self._kept.get(key, finding), finding, key=_reach)

    def _at(self, finding: Finding, actor: Actor) -> Finding:
        work_item = actor.work_item and actor.work_item[: len(self._launch.global_size)]
        return replace(finding, file=actor.file, line=actor.line, work_item=work_item)

    def _in_declared_array(self, finding: Finding, index: int, length: int) -> Finding:
        if finding.space == GLOBAL or (finding.space == LOCAL and not self.declares_local):
            return finding  # an array within an argument's element
        if finding.space == CONSTANT and finding.position is not None:
            return finding
        return replace(finding, position=None, bytes_outside=None, index=index, length=length)

    def _overrun(self, actor: Actor, access: str, size: int, space: str, address: int) -> Finding:
        finding = Finding(BUFFER_OVERRUN, space=space, access=access)
        number, offset = _split(address, space)
        if number is None and space in (GLOBAL, CONSTANT):  # only the line can tell whose it is
            arguments = enumerate(self._launch.arguments)
            named = [at for at, each in arguments if each.memory and self._is_named(at, actor)]
            return replace(finding, space=GLOBAL, position=self._choose(named, actor, access))
        if number is None:
            return finding
        if space == PRIVATE:
            return finding
        if space == LOCAL:
            position = self._local_argument(number, actor)
            length = None if position is None else self._launch.arguments[position].local_bytes
            return replace(finding, position=position, bytes_outside=_beyond(offset, size, length))
        if number == 0:
            arguments = enumerate(self._launch.arguments)
            nulls = [position for position, each in arguments if each.is_null]
            return replace(finding, position=self._choose(nulls, actor, access))
        if number > len(self._blocks):
            is_table = _space_of(actor) == CONSTANT
            return replace(finding, space=CONSTANT) if is_table else finding
        block = self._blocks[number - 1]
        if block.image:
            access = "read" if offset == READ_PIXEL * size else access
            return replace(finding, position=block.parts[0].position, access=access)
        at_edge = [
            part.position
            for part in block.parts
            if (part.start == 0 if offset < 0 else part.end == block.size)
        ]
        position = self._choose(at_edge, actor, access)
        return replace(
            finding,
            position=at_edge[0] if position is None else position,
            bytes_outside=_beyond(offset, size, block.size),
        )

    def _other(self, message: OclgrindMessage) -> Finding | None:
        actor, headline = message.actors[0], message.headline
        if misaligned := _MISALIGNED.match(headline):
            # The message has no address.
            access, space = "read" if misaligned[1] == "load" else "write", _space_of(actor)
            if space == PRIVATE or (space == LOCAL and self.declares_local):
                return Finding(MISALIGNED_ACCESS, None, space, access)
            arguments = enumerate(self._launch.arguments)
            pointers = [position for position, each in arguments if _points_into(each, space)]
            return Finding(MISALIGNED_ACCESS, self._choose(pointers, actor, access), space, access)
        if (race := _RACE.match(headline)) and len(message.actors) == 2:
            self._saw_race = True
            return self._race(headline, race[1], int(race[2], 16), *message.actors)
        if headline == DIVERGENCE:
            if reached := _REACHED.search(" ".join(message.details)):
                count, size = map(int, reached.groups())
                return Finding(BARRIER_DIVERGENCE, reached=count, group_size=size)
            other = message.actors[-1]
            return Finding(BARRIER_DIVERGENCE, other_file=other.file, other_line=other.line)
        if _UNINITIALISED_USE.match(headline):
            return Finding(UNINITIALISED_VALUE)
        # Structs have padding, and so have vectors of three, which nothing initialises.
        if (write := _UNINITIALISED_WRITE.match(headline)) and re.match(
            r"store (volatile )?(i\d+|half|float|double) ", actor.instruction
        ):
            position = self._owner(GLOBAL, int(write[1], 16), actor)
            return Finding(UNINITIALISED_VALUE, position, GLOBAL, "write")
        return None

    def _race(
        self, headline: str, space: str, address: int, actor: Actor, other: Actor
    ) -> Finding | None:
        instructions = f"{actor.instruction} {other.instruction}"
        is_volatile = " volatile " in instructions
        in_lockstep = is_volatile and space == LOCAL and self._warp(actor) == self._warp(other)
        # A retry loop around an atomic, or a flag that is polled, means its race.
        if re.search(r"@_Z\d+atom", instructions) or (is_volatile and not in_lockstep):
            return None
        holders = self._holders(space, address) if headline.startswith("Read") else []
        return Finding(
            DATA_RACE,
            holders[0] if holders[1:] else self._owner(space, address, actor),
            space,
            other_file=other.file,
            other_line=other.line,
            aliases=tuple(holders) if holders[1:] else (),
            assumes_lockstep=in_lockstep,
        )

    def _warp(self, actor: Actor) -> int:
        ids = zip(actor.local_id or [], range(len(self.local_size)), strict=False)
        return sum(at * math.prod(self.local_size[:axis]) for at, axis in ids) // _WIDEST_WARP

    def _holders(self, space: str, address: int) -> list[int]:
        """The arguments in global memory that hold a valid address."""
        number, offset = _split(address, space)
        if space == LOCAL or not number or number > len(self._blocks):
            return []
        parts = self._blocks[number - 1].parts
        return sorted(part.position for part in parts if part.start <= offset < part.end)

    def _owner(self, space: str, address: int, actor: Actor) -> int | None:
        if space == LOCAL and (number := _split(address, space)[0]):
            return self._local_argument(number, actor)
        return self._choose(self._holders(space, address), actor, "write")

    def _local_argument(self, number: int, actor: Actor) -> int | None:
        """Oclgrind numbers them in order, but puts any declared array before or after them all."""
        arguments = enumerate(self._launch.arguments)
        positions = [position for position, each in arguments if each.local_bytes is not None]
        if not self.declares_local:
            return positions[number - 1] if 1 <= number <= len(positions) else None
        return next((each for each in positions[:number] if self._is_named(each, actor)), None)

    def _choose(self, positions: list[int], actor: Actor, access: str) -> int | None:
        """The only one of these arguments that fits the access."""
        if access == "write":
            writable = [each for each in positions if not self._launch.arguments[each].is_const]
            positions = writable or positions
        if len(positions) > 1:
            positions = [each for each in positions if self._is_named(each, actor)]
        return positions[0] if len(positions) == 1 else None

    def _is_named(self, position: int, actor: Actor) -> bool:
        """A load's column is that of its pointer, a store's of its `=`, a call's of its name."""
        if not (name := self._launch.arguments[position].name):
            return False
        name = re.escape(name)
        line = self._program.line(actor.file, actor.line)[:2000]
        before, after = line[: actor.column - 1], line[actor.column - 1 :]
        if re.match(r"[-+*/%&|^<>]*=|\+\+|--", after):
            subscript = r"\[(?:[^][]|\[[^][]*\])*\]"
            return bool(re.search(rf"(?<![\w.>]){name}\s*{subscript}[\w.]*\s*$", before))
        return bool(re.match(rf"(atom\w+\s*\(\s*&?)?{name}\b", after))


def _with_intact_guards(launch: Launch, blocks: list[Allocation]) -> set[int]:
    """The arguments whose guard zones were read after the launch, and found unchanged."""
    if launch.outcome not in (COMPLETED, OVERRUN):
        return set()
    damaged = {each.position for each in launch.overruns}
    arguments = enumerate(launch.arguments)
    guarded = {at for at, each in arguments if each.memory and each.memory.is_guarded}
    sharing = [{part.position for part in block.parts} for block in blocks]
    return {at for each in sharing if each & guarded and not each & damaged for at in each}


def _is_stray_write(finding: Finding) -> bool:
    return finding.cause == BUFFER_OVERRUN and finding.access == "write"


def _split(address: int, space: str) -> tuple[int | None, int]:
    """A buffer's number, which is in the top bits, and the signed offset from that buffer."""
    bits = 32 if space == PRIVATE else BLOCK_BITS
    number = (address + 2 ** (bits - 1)) >> bits
    offset = address - (number << bits)
    # From further than any 32-bit index reaches, it may as well have come from a neighbour.
    return number % 2 ** (64 - bits) if abs(offset) < 2**44 else None, offset


def _beyond(offset: int, size: int, length: int | None) -> int | None:
    if offset < 0:
        return offset
    return offset + size - length if length is not None and offset + size > length else None


def _reach(finding: Finding) -> int:
    return abs(finding.bytes_outside or finding.index or 0)


def _space_of(actor: Actor) -> str:
    spaces = re.findall(r"(?:addrspace\((\d)\))?\* ", actor.instruction)
    return _SPACES.get(spaces[-1], PRIVATE) if spaces else PRIVATE


def _points_into(argument: Argument, space: str) -> bool:
    if space == LOCAL:
        return argument.local_bytes is not None
    return bool(argument.memory and not argument.memory.image and argument.space in (space, None))
