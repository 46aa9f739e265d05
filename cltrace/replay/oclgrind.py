"""One run of a launch on Oclgrind.

Each argument gets a buffer of exactly its size, unless it overlaps another. Looking for races and
uninitialised values takes about 50 bytes for each byte of a buffer, so it covers only their start.
"""

import math
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cltrace.capsule.file import Capsule
from cltrace.capsule.model import Argument, Finding, Launch
from cltrace.instrument.program import Program, file_named
from cltrace.recording.codes import code_name
from cltrace.replay import images, probes
from cltrace.replay.child import Child, started, untraced_environment
from cltrace.replay.findings import BLOCK_BITS, INVALID_ACCESS, Findings
from cltrace.replay.memory import Allocation, blocks_of
from cltrace.replay.messages import OclgrindMessage, Parser

# After the first finding it runs on for this long, to see how far the accesses reach.
_GRACE_SECONDS = {False: 3.0, True: 0.5}
_LIMIT = str(2**32 - 1)  # it reads its settings as 32-bit numbers
_FAIR_GROUP = 256


def fair_local_size(global_size: list[int]) -> list[int]:
    """For a launch that left it to the driver. Oclgrind's own choice is one work-item."""
    sizes: list[int] = []
    for axis, size in enumerate(global_size):
        room = _FAIR_GROUP // math.prod(sizes)
        if math.prod(global_size[axis + 1 :]) > 1:
            room = math.isqrt(room)
        sizes.append(next(each for each in range(room, 0, -1) if size % each == 0))
    return sizes


def group_counts(launch: Launch, local_size: list[int]) -> list[int]:
    pairs = zip(launch.global_size, local_size, strict=True)
    return [-(-whole // max(part, 1)) for whole, part in pairs]


@dataclass(frozen=True)
class Mode:
    all_groups: bool = False
    optimised: bool = False
    # Races and uninitialised values take 50 bytes for each byte of a buffer. So with this, they
    # are looked for in buffers cut to that size, until the first access beyond the cut.
    cut_to: int | None = None
    scribbled: bool = False  # private variables begin as a pattern, and not as zeros


@dataclass
class Outcome:
    local_size: list[int]
    findings: list[Finding] = field(default_factory=list)
    groups_run: int = 0
    obstacle: str | None = None
    timed_out: bool = False
    gave_up: bool = False  # Oclgrind, on the compiled code
    build_error: str | None = None
    doubt: str | None = None
    checksum: int | None = None  # of the cut buffers, after the launch


@dataclass
class Run:
    library: Path
    capsule: Capsule
    program: Program
    mode: Mode
    on_progress: Callable[[int, int], None]

    def __post_init__(self) -> None:
        self._launch = launch = self.capsule.launch
        self._blocks = blocks_of(launch)
        self._findings = Findings(launch, self.program, self._blocks)
        self._outcome = Outcome(launch.local_size or fair_local_size(launch.global_size))
        self._is_misled = False  # what Oclgrind says from here on may not be true of the launch
        cores = len(os.sched_getaffinity(0))
        self._threads = 1 if self.mode.cut_to else cores if self.mode.all_groups else 2

    def until(self, deadline: float) -> Outcome:
        job, environment = self._job(), self._environment()
        with started(
            "cltrace.replay.simulator", job, self.capsule, self.program, environment, deadline
        ) as child:
            self._follow(child)
        self._outcome.findings = self._findings.gravest_first()
        self._outcome.doubt = self._findings.doubt
        return self._outcome

    def _follow(self, child: Child) -> None:
        parser, outcome = Parser(), self._outcome
        for said in child.output():
            if isinstance(said, dict):
                if self._take_news(said):
                    return
            elif (message := parser.feed(said)) and self._take_message(message):
                return
            if self._findings:
                grace = _GRACE_SECONDS[self.mode.all_groups]
                child.deadline = min(child.deadline, time.monotonic() + grace)
        outcome.timed_out = child.timed_out
        if not child.timed_out:
            outcome.obstacle, outcome.gave_up = f"Oclgrind {child.ending()}.", True

    def _take_news(self, news: dict[str, Any]) -> bool:
        """Says whether the run is over."""
        outcome = self._outcome
        match news:
            case {"local_size": local_size, "declares_local": declares_local}:
                outcome.local_size = self._findings.local_size = local_size
                self._findings.declares_local = declares_local
                return False
            case {"finished": checksum}:
                outcome.checksum = checksum
                groups = math.prod(group_counts(self._launch, outcome.local_size))
                outcome.groups_run = groups if self.mode.all_groups else min(groups, 2)
            case {"build_error": error}:
                outcome.build_error = self._in_users_terms(error)
                outcome.obstacle = (
                    "Oclgrind, which has OpenCL 1.2 and no vendor's extensions, cannot build "
                    f"the kernel ({outcome.build_error})."
                )
            case {"refused": [function, code]}:
                outcome.obstacle = f"Oclgrind refuses the launch ({function}: {code_name(code)})."
            case {"failed": reason}:
                outcome.obstacle = f"Oclgrind could not be set up ({reason})."
        return True

    def _take_message(self, message: OclgrindMessage) -> bool:
        """Says whether the run is over."""
        headline = message.headline
        if headline.startswith("OCLGRIND FATAL ERROR"):
            detail = "".join(message.details[:1])[:200]
            self._outcome.obstacle = f"Oclgrind cannot run the kernel ({detail})."
            self._outcome.gave_up = True
            return True
        access = INVALID_ACCESS.match(headline)
        if self.mode.cut_to and (access or headline.startswith("Work-group divergence")):
            self._is_misled = True
        if self._is_misled:
            return not (self._findings or self.mode.scribbled)  # or else its checksum is needed
        if access and self._findings.is_in_unsaved_svm(access[3], int(access[4], 16)):
            self._outcome.obstacle = (
                "The kernel follows a pointer into SVM that the capsule lacks, since no argument "
                "points to it or before it."
            )
            return True
        if self.mode.all_groups and message.actors and message.actors[0].group:
            self._note_begun(message.actors[0].group)
        if not (access and int(access[4], 16) == probes.PROGRESS_ADDRESS):
            self._findings.add(message)
        return False

    def _note_begun(self, group: list[int]) -> None:
        """Groups begin in order, so all before this one have ended, but for one a thread."""
        counts = group_counts(self._launch, self._outcome.local_size)
        before = sum(group[axis] * math.prod(counts[:axis]) for axis in range(len(counts)))
        if (ended := before - self._threads + 1) > self._outcome.groups_run:
            self._outcome.groups_run = ended
            self.on_progress(ended, math.prod(counts))

    def _in_users_terms(self, error: str) -> str:
        if not (found := re.match(r"(.*?):(\d+):\d+: (?:fatal )?error: (.*)", error)):
            return error or "it gives no reason"
        file = file_named(found[1])
        name = f" of {self._launch.files[file].name}" if file else ""
        # Its errors pay no heed to the #line that follows cltrace's own lines.
        before = self.program.text().count("\n") - self.program.source.count("\n")
        line = int(found[2]) - (0 if file else before)
        return f"line {line}{name}: {found[3]}" if line > 0 else found[3]

    def _environment(self) -> dict[str, str]:
        settings = {
            **dict.fromkeys(("MAX_ERRORS", "MAX_WGSIZE"), _LIMIT),
            **{f"{space}_MEM_SIZE": _LIMIT for space in ("GLOBAL", "CONSTANT", "LOCAL")},
            "NUM_THREADS": str(self._threads),
            "QUICK": str(int(not self.mode.all_groups)),
            **dict.fromkeys(("DATA_RACES", "UNINITIALIZED"), str(int(bool(self.mode.cut_to)))),
        }
        inherited = untraced_environment().items()
        kept = {name: value for name, value in inherited if not name.startswith("OCLGRIND_")}
        return kept | {f"OCLGRIND_{name}": value for name, value in settings.items()}

    def _job(self) -> dict[str, object]:
        launch, program = self._launch, self.program
        preludes = [probes.image_checks(launch, program)]
        preludes += [probes.progress(launch)] if self.mode.all_groups else []
        preludes += [probes.WHOLE_BARRIERS] if self.mode.cut_to else []
        # The launch's own flags are left out. It has no use for them, and refuses some.
        flags = ["-I .", "-w"] + ([] if self.mode.optimised else ["-cl-opt-disable"])
        flags += ["-ftrivial-auto-var-init=pattern"] if self.mode.scribbled else []
        arguments = [_plain_argument(each) for each in launch.arguments]
        for number, block in enumerate(self._blocks):
            size = self._size_of(block)
            for part in block.parts:
                region = [part.start, min(part.end, size) - part.start]
                is_whole = region == [0, size]
                arguments[part.position] = {"block": number, "region": None if is_whole else region}
        return {
            "library": str(self.library),
            # A program may clash with the probes, for one by declaring a built-in function.
            "texts": list(
                dict.fromkeys([program.text("\n".join(preludes).strip()), program.text()])
            ),
            "options": " ".join(flags),
            "kernel": launch.kernel,
            "blocks": [self._plain_block(block) for block in self._blocks],
            "moves": [
                [block.address, block.size, number << BLOCK_BITS]
                for number, block in enumerate(self._blocks, 1)
                if block.address is not None
            ],
            "copy": bool(self.mode.cut_to),  # only a copy counts as initialised
            "arguments": arguments,
            "global_size": launch.global_size,
            "global_offset": launch.global_offset,
            "local_size": launch.local_size,
            "fair_size": self._outcome.local_size,
        }

    def _size_of(self, block: Allocation) -> int:
        return min(block.size, self.mode.cut_to or block.size)

    def _plain_block(self, block: Allocation) -> dict[str, object]:
        form = None
        if image := block.image:
            kind, *sides = images.descriptor(image)
            # A kernel cannot tell that the image had a buffer behind it.
            kind = images.IMAGE_1D if kind == images.IMAGE_1D_BUFFER else kind
            form = [image.channel_order, image.channel_type, kind, *sides]
        saved = [[start, extent.offset, extent.size] for start, extent in block.saved]
        return {"size": self._size_of(block), "saved": saved, "image": form}


def _plain_argument(argument: Argument) -> dict[str, object]:
    if argument.value is not None:
        return {"value": argument.value}
    if argument.local_bytes is not None:
        return {"local_bytes": argument.local_bytes}
    if sampler := argument.sampler:
        return {"sampler": [sampler.normalized, sampler.addressing, sampler.filter]}
    return {}
