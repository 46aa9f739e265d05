"""Each GPU driver's messages, as tables. A new message is one entry here and one test."""

import re
from dataclasses import dataclass

_PCI = r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_NAME = r"(?P<name>.{0,64}?)"
_PID = r"(?P<pid>\d{1,9})\b"


@dataclass(frozen=True)
class Message:
    pattern: re.Pattern[str]
    kinds: frozenset[str]
    # Can be a fault's first line, ahead of the line that names the process.
    leads: bool
    # Some kernels print it without the driver's name, and no other driver prints it.
    unsigned: bool
    # Can end a record of several lines, whose first one holds the address.
    wrapped: bool


@dataclass(frozen=True)
class Driver:
    name: str
    # How the driver's lines begin.
    signature: re.Pattern[str]
    messages: tuple[Message, ...]
    processes: tuple[re.Pattern[str], ...]


def _message(
    pattern: str, *kinds: str, leads: bool = False, unsigned: bool = False, wrapped: bool = False
) -> Message:
    leads = leads or "fault" in kinds or "hang" in kinds
    return Message(re.compile(pattern), frozenset(kinds), leads, unsigned, wrapped)


_ANY_DRIVER = (
    _message(r"device wedged, but recovered through reset", "reset"),
    _message(r"device wedged, needs recovery", "lost"),
)


def _driver(
    name: str, *, also_signs: str = "", messages: list[Message], processes: tuple[str, ...] = ()
) -> Driver:
    signatures = [rf"{name}(?: {_PCI})?:", rf"\[drm:(?:{name}_|[\w.]{{1,80}} \[{name}\])"]
    if also_signs:
        signatures.append(also_signs)
    return Driver(
        name,
        re.compile("|".join(signatures)),
        (*messages, *_ANY_DRIVER),
        tuple(re.compile(pattern) for pattern in processes),
    )


DRIVERS = (
    _driver(
        "nvidia",
        also_signs=r"NVRM:",
        messages=[
            _message(r"RC watchdog: GPU is probably locked", "hang"),
            _message(r"fallen off the bus", "lost", wrapped=True),
        ],
        processes=(rf"Xid \(.{{0,60}}?\): \d+, pid='?{_PID}'?(?:, name={_NAME}(?:, |$))?",),
    ),
    _driver(
        "amdgpu",
        also_signs=r"(?:amd)?kfd(?: kfd)?:",
        messages=[
            _message(r"page fault \(src_id|GPU fault detected", "fault"),
            _message(r"ring \S{1,40} timeout,", "hang", unsigned=True),
            _message(r"qcm fence wait loop timeout expired", "hang", unsigned=True),
            _message(r"unsuccessful queues preemption", "hang", unsigned=True),
            _message(r"MES.{0,40} failed to respon[ds]", "hang"),
            _message(r"Starting \S{1,40} ring reset", "reset"),
            _message(r"Ring \S{1,40} reset (?:succeeded|fail)", "reset"),
            _message(r"GPU reset begin|GPU reset.{0,20} succeeded", "reset"),
            _message(r"VRAM is lost", "reset", unsigned=True),
            _message(r"GPU reset(?:\(\d+\))? failed|ASIC reset failed", "lost"),
            _message(r"GPU reset end with ret = -|GPU Recovery Failed", "lost"),
            _message(r"device lost from bus", "lost"),
            # The driver also reports that it counted none.
            _message(r"(?<!\b0 )(?<!no )uncorrectable hardware error", "hardware"),
            _message(r"GPU over temperature range", "hardware"),
        ],
        processes=(rf"[Pp]rocess (?!information:){_NAME} ?pid {_PID} thread",),
    ),
    _driver(
        "radeon",
        messages=[
            _message(r"GPU fault detected", "fault"),
            _message(r"ring \S{1,40} stalled for more than|GPU lockup", "hang"),
            _message(r"GPU softreset|GPU reset succeeded", "reset"),
            _message(r"GPU reset failed", "lost"),
        ],
    ),
    _driver(
        "i915",
        also_signs=r"drm/i915:|Fence expiration time out i915",
        messages=[
            _message(r"GPU HANG|stuck on .{1,40} ring", "hang", unsigned=True),
            _message(r"Hangcheck timer elapsed", "hang", unsigned=True),
            _message(r"Fence expiration time out", "hang"),
            _message(r"context reset due to GPU hang", "hang", "reset", unsigned=True),
            _message(r"Resetting .{1,40} after gpu hang", "hang", "reset", unsigned=True),
            _message(
                r"Resetting .{1,40} for (?:hang on|preemption time out|stopped heartbeat)",
                "hang",
                "reset",
            ),
            _message(r"Resetting .{1,40} for ", "reset"),
            _message(r"GUC: Engine reset failed", "reset", leads=True),
            _message(r"Failed to reset chip|declaring (?:it )?wedged", "lost", unsigned=True),
        ],
        processes=(
            rf"GPU HANG: .{{0,60}}? in {_NAME} \[{_PID}\]",
            rf"^(?:i915 {_PCI}: )?(?:\[drm\] )?(?:GT\d: )?{_NAME}\[{_PID}\] context reset",
            rf"time out i915[-:](?:{_PCI}:)?{_NAME}\[{_PID}\]",
        ),
    ),
    _driver(
        "xe",
        messages=[
            _message(r"Fault response: Unsuccessful|Engine memory (?:CAT|cat) error", "fault"),
            _message(r"Timedout job|Schedule disable failed to respond", "hang"),
            _message(r"Engine reset:", "reset", leads=True),
            _message(r"GuC engine reset request failed|trying reset from", "reset"),
            _message(r"reset (?:queued|started|done)", "reset"),
            _message(r"reset failed \(|declared device \S{1,40} as wedged", "lost"),
        ],
        processes=(rf"(?:Timedout job|Engine ).{{0,200}}? in {_NAME} \[{_PID}\]",),
    ),
)

# How a line with no driver's name begins, if it is one of the `unsigned` messages.
UNSIGNED_STARTS = ("[drm", "qcm ", "The cp ")
# Found somewhere in every line of the drivers above; a quick test before the slow ones.
MENTIONS_GPU = re.compile(
    "|".join(map(re.escape, (*(each.name for each in DRIVERS), "NVRM", "kfd", *UNSIGNED_STARTS)))
)
