"""Each GPU driver's messages, as tables. A new message is one entry here and one test.

NVIDIA's follow its open kernel modules 595.45.04. mali's follow kbase r54p1, and older releases for
GPUs with job slots. The others follow Linux 6.12, and the later lines in which panthor names a
process. Older and newer spellings are not all checked.
"""

import re
from dataclasses import dataclass

PCI = r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
# A GPU that is part of a chip: ff9a0000.gpu or soc:gpu by the device tree, CIXH5000:00 by ACPI.
DEVICE = r"(?:[0-9a-f]{4,16}\.[\w.,-]{1,64}|[\w@-]{1,32}(?::[\w@.-]{1,32}){1,3}|mali\.\d)"
_NAME = r"(?P<process>.{0,64}?)"
_PID = r"(?P<pid>\d{1,9})\b"
_THREAD = r"(?: .{0,64}? ?pid (?P<thread>\d{1,9})\b)?"
_VERSION = r"\d{1,5}(?:\.\d{1,5}){1,3}"
_CLIENT, _MODULE = rf"(?P<client_version>{_VERSION})", rf"(?P<module_version>{_VERSION})"


@dataclass(frozen=True)
class Message:
    # Every run of three or more digits reaches it as 100.
    pattern: re.Pattern[str]
    # Empty for a message that reads like an error, but is none for a compute program.
    kinds: frozenset[str]
    # Can be a fault's first line, ahead of the line that names the process.
    leads: bool
    # Some kernels print it without the driver's name, and no other driver prints it.
    unsigned: bool
    # Can end a record of several lines, whose first one holds the address.
    wrapped: bool
    # It only adds to another message's event. Its kinds count where it stands alone.
    follows: bool


@dataclass(frozen=True)
class Driver:
    name: str
    maker: str
    # Else the GPU is part of a chip, and its events have no address.
    is_on_pci: bool
    # How the driver's lines begin.
    signature: re.Pattern[str]
    messages: tuple[Message, ...]
    # Each group is named after the event's field that it fills.
    details: tuple[re.Pattern[str], ...]


def _message(
    pattern: str,
    *kinds: str,
    leads: bool = False,
    unsigned: bool = False,
    wrapped: bool = False,
    follows: bool = False,
) -> Message:
    leads = leads or (not follows and ("fault" in kinds or "hang" in kinds))
    return Message(re.compile(pattern), frozenset(kinds), leads, unsigned, wrapped, follows)


_ANY_DRIVER = (
    _message(r"device wedged, but recovered through reset", "reset"),
    _message(r"device wedged, needs recovery", "lost"),
)


# These hold for Mali GPUs under each of their drivers.
_MALI = (
    _message(r"Unhandled Page fault in AS|GPU Fault 0x|GPU [Ff]ault in protected mode", "fault"),
    _message(r"AS_ACTIVE bit stuck", "hang"),
)
_CS_EXCEPTION = r"^CS_FA(?:ULT|TAL)\.EXCEPTION_TYPE: \w+ \("
_CS_ECHOES = "CS_RES_TERM|CS_RESOURCE_TERMINATED|CS_INHERIT_FAULT"
_CS_FIRMWARE = "CSF_FW_INTERNAL_ERROR|FIRMWARE_INTERNAL_ERROR"
_MALI_STREAMS = (
    _message(rf"{_CS_EXCEPTION}(?!{_CS_ECHOES}|{_CS_FIRMWARE}|CS_BUS_FAULT|\w*TIMEOUT)", "fault"),
    # A page fault ends in this one.
    _message(rf"{_CS_EXCEPTION}CS_BUS_FAULT", "fault", follows=True),
    _message(rf"{_CS_EXCEPTION}\w*TIMEOUT", "hang"),
    _message(rf"{_CS_EXCEPTION}(?:{_CS_FIRMWARE})", "hardware"),
)
_MALI_REASONS = (
    r"^exception type \w+: (?P<reason>\w{1,40}(?: at level \d)?)",
    rf"{_CS_EXCEPTION}(?!{_CS_ECHOES})(?P<reason>\w{{1,40}})\)",
    r"(?:GPU Fault|job status) 0x\w+ \((?!TERMINATED|UNKNOWN)(?P<reason>\w{1,40})\)",
    r"js fault, js=\d, status=(?P<reason>\w{1,40})",
)


def _driver(
    name: str,
    maker: str,
    *,
    is_on_pci: bool = True,
    also_signs: str = "",
    messages: list[Message],
    details: tuple[str, ...] = (),
) -> Driver:
    device = f"(?: {PCI})?" if is_on_pci else f" {DEVICE}"
    signatures = [f"{name}{device}:", rf"\[drm:(?:{name}_|[\w.]{{1,80}} \[{name}\])"]
    if also_signs:
        signatures.append(also_signs)
    return Driver(
        name,
        maker,
        is_on_pci,
        re.compile("|".join(signatures)),
        (*messages, *_ANY_DRIVER),
        tuple(re.compile(pattern) for pattern in details),
    )


DRIVERS = (
    _driver(
        "nvidia",
        "nvidia",
        also_signs=r"NVRM:|nvidia-(?:modeset|uvm|nvlink|nvswitch\d{0,3}):",
        messages=[
            _message(r"RC watchdog: GPU is probably locked", "hang"),
            _message(r"fallen off the bus", "lost", wrapped=True),
            _message(r"RmInitAdapter failed|rm_init_adapter failed", "lost"),
            _message(r"API mismatch: the client|Version mismatch: nvidia\.ko", "setup"),
            _message(r"installed in this system is not supported", "setup", wrapped=True),
            _message(r"No NVIDIA GPU found|probe routine was not called", "setup"),
            _message(r"probe routine failed", "setup", follows=True),
        ],
        details=(
            rf"Xid \(.{{0,60}}?\): \d+, pid='?{_PID}'?(?:, name={_NAME}(?:, |$))?",
            r"Warp Exception on \([^)]{0,40}\): (?P<reason>[A-Za-z][A-Za-z ]{0,60}[A-Za-z])",
            r"Fault is of type (?P<reason>FAULT_\w{1,40}(?: ACCESS_TYPE_\w{1,40})?)",
            # A mismatch is one record of several lines, which drivers break in different places.
            rf"API mismatch: the client '{_NAME}' \(pid {_PID}",
            rf"has the version {_CLIENT}, but",
            rf"^NVRM: the version {_MODULE}",
            rf"module has the version {_MODULE}",
            rf"nvidia\.ko\({_MODULE}\) nvidia-modeset\.ko\({_CLIENT}\)",
        ),
    ),
    _driver(
        "nouveau",
        "nvidia",
        messages=[
            _message(r"\bfault [0-9a-f]{2} \[|(?:read|write) fault at|mmu fault queued", "fault"),
            _message(r"(?:TRAP|ILLEGAL_MTHD|ILLEGAL_CLASS) ch |DATA_ERROR |MP trap:", "fault"),
            _message(r"\[CTXSW_TIMEOUT\]|job timeout|failed to idle channel", "hang"),
            _message(r"channel \d+:? killed|errored - disabling channel", "reset"),
            _message(r"scheduled for recovery|rc scheduled|rc engn:", "reset"),
            _message(r"unknown chipset", "setup"),
        ],
        details=(
            rf"(?:\[(?:[0-9a-f]{{10}} )?|{PCI}: )(?P<process>[^\[\]]{{1,32}})\[{_PID}\][\]:]",
            r"(?:reason [0-9a-f]{2}|warp [0-9a-f]{4,8}) \[(?P<reason>\w{1,40})\]",
        ),
    ),
    _driver(
        "amdgpu",
        "amd",
        also_signs=r"(?:amd)?kfd(?: kfd)?:",
        messages=[
            _message(r"page fault \(src_id|GPU fault detected", "fault"),
            _message(r"Illegal (?:opcode|instruction|register access) in .{0,5}command", "fault"),
            # Types 1 and 2 are an illegal instruction and a memory violation; 0 and 3 are ECC's.
            _message(r"sq_intr: error.{0,160}?type [12]\b", "fault"),
            _message(r"sq_intr: error.{0,160}?type [03]\b", "hardware"),
            _message(r"ring \S{1,40} timeout,", "hang", unsigned=True),
            _message(r"qcm fence wait loop timeout expired", "hang", unsigned=True),
            _message(r"unsuccessful queues preemption", "hang", unsigned=True),
            _message(r"Queue preemption failed", "hang"),
            _message(r"MES.{0,40} failed to respon[ds]|MES might be in unrecoverable", "hang"),
            _message(r"queue id \w{1,12} at pasid \w{1,12} is reset", "reset", leads=True),
            # Printed only for a process whose own queue was found hung.
            _message(r"Queues reset on process", "hang", "reset"),
            _message(r"Starting \S{1,40} ring reset", "reset"),
            _message(r"Ring \S{1,40} reset (?:succeeded|fail)", "reset"),
            _message(r"GPU reset begin|GPU reset.{0,20} succeeded", "reset"),
            _message(r"VRAM is lost", "reset", unsigned=True),
            _message(r"GPU reset(?:\(\d+\))? failed|ASIC reset failed", "lost"),
            _message(r"GPU reset end with ret = -|GPU Recovery Failed", "lost"),
            _message(r"device lost from bus", "lost"),
            # The driver also reports that it counted none.
            _message(r"(?<!\b0 )(?<!no )(?<!\b0 new )uncorrectable hardware error", "hardware"),
            _message(r"\bcorrectable hardware error|\b(?:0|no|0 new) uncorrectable hardware"),
            _message(r"poison is consumed|RAS poison consumption", "hardware"),
            _message(r"GPU (?:over|under) temperature range", "hardware"),
            _message(r"Critical Temperature Fault|shutdown due to GPU [HS]W CTF", "hardware"),
            _message(r"Fatal error during GPU init", "setup"),
        ],
        details=(
            rf"[Pp]rocess (?!information:){_NAME} ?pid {_PID} thread{_THREAD}",
            # The labels are swapped here: `tid` is the process, and `pid` the thread.
            rf"Queues reset on process {_NAME} tid {_PID} thread{_THREAD}",
            r"(?P<reason>Illegal (?:opcode|instruction|register access)) in ",
        ),
    ),
    _driver(
        "radeon",
        "amd",
        messages=[
            _message(r"GPU fault detected", "fault"),
            _message(r"ring \S{1,40} stalled for more than|GPU lockup", "hang"),
            _message(r"GPU softreset|GPU reset succeeded", "reset"),
            _message(r"GPU reset failed", "lost"),
        ],
    ),
    _driver(
        "i915",
        "intel",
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
            _message(r"Lost access to MMIO BAR", "lost"),
            _message(r"Atomic update failure on pipe|FIFO underrun"),
        ],
        details=(
            rf"GPU HANG: .{{0,60}}? in {_NAME} \[{_PID}\]",
            rf"^(?:i915 {PCI}: )?(?:\[drm\] )?(?:GT\d: )?{_NAME}\[{_PID}\] context reset",
            rf"time out i915[-:](?:{PCI}:)?{_NAME}\[{_PID}\]",
        ),
    ),
    _driver(
        "xe",
        "intel",
        messages=[
            _message(r"Fault response: Unsuccessful|Engine memory (?:CAT|cat) error", "fault"),
            _message(r"Timedout job|Schedule disable failed to respond", "hang"),
            _message(r"Engine reset:", "reset", leads=True),
            _message(r"GuC engine reset request failed|trying reset from", "reset"),
            _message(r"reset (?:queued|started|done)", "reset"),
            _message(r"reset failed \(|declared device \S{1,40} as wedged", "lost"),
        ],
        details=(rf"(?:Timedout job|Engine ).{{0,200}}? in {_NAME} \[{_PID}\]",),
    ),
    _driver(
        "panfrost",
        "arm",
        is_on_pci=False,
        messages=[
            *_MALI,
            _message(r"js fault, js=\d, status=(?!STOPPED|TERMINATED)", "fault"),
            _message(r"gpu sched timeout|Soft-stop failed", "hang"),
            _message(r"gpu soft reset timed out", "reset"),
            _message(r"gpu hard reset timed out", "lost"),
        ],
        details=_MALI_REASONS,
    ),
    _driver(
        "panthor",
        "arm",
        is_on_pci=False,
        messages=[
            *_MALI,
            *_MALI_STREAMS,
            _message(r"CS_FA(?:ULT|TAL): pid=", "fault", follows=True),
            _message(r"job timeout|progress timeout|CSG_PROGRESS_TIMER_EVENT", "hang"),
            _message(r"CSG \d+ update request timedout|CSG suspend failed", "hang"),
            _message(r"FW ping timeout", "hang", "reset"),
            _message(r"FW (?:fast|slow) reset failed|Soft reset timeout", "reset"),
            _message(r"Failed to boot MCU after reset", "lost"),
            _message(r"Failed to load firmware image", "setup"),
        ],
        details=(rf": pid={_PID}, comm={_NAME}(?:, seqno=\d+)?$", *_MALI_REASONS),
    ),
    _driver(
        "mali",  # Arm's kbase
        "arm",
        is_on_pci=False,
        messages=[
            *_MALI,
            *_MALI_STREAMS,
            _message(r"GPU bus fault in AS", "fault"),
            # The other states are those of a job that the driver itself stopped or cancelled.
            _message(r"job status 0x\w+ \(\w*(?:FAULT|INSTR_|OUT_OF_MEMORY)", "fault"),
            _message(r"GPU fault 0x[4-9a-f][0-9a-f] from job slot", "fault"),
            _message(r"Job Hard-Stopped|PROGRESS_TIMER timeout|forward progress timeout", "hang"),
            _message(r"Possible GPU hang", "hang"),
            _message(r"Preparing to soft-reset GPU|Resetting GPU \(|Reset complete", "reset"),
            _message(r"Sending reset to GPU|Failed to soft-reset GPU", "reset"),
            _message(r"Reset failed to complete|Failed to hard-reset the GPU", "lost"),
            _message(r"MCU encountered unrecoverable error", "hardware"),
            _message(r"Unexpected Page fault in firmware address space", "hardware"),
        ],
        details=(
            rf"^pid: {_PID}$",
            r"(?:: Ctx |notified, CSG_| of ctx )(?P<pid>\d{1,9})_\d",
            *_MALI_REASONS,
        ),
    ),
    _driver(
        "msm",
        "qualcomm",
        is_on_pci=False,
        also_signs=(
            rf"(?:adreno|msm[-_](?:dpu|mdp|mdss)|mdp4) {DEVICE}:|\w{{1,16}} [0-9a-f]{{4,16}}\.gmu:"
            r"|\[drm:(?:adreno|a[2-8]xx)_|\*\*\* (?:gpu )?fault:"
        ),
        messages=[
            _message(r"\*\*\* gpu fault:|UCHE \| Out of bounds access", "fault"),
            _message(r"CP \| (?:opcode|protected mode) error|CP illegal instruction", "fault"),
            # Despite its words, this is the interrupt of the GPU's own detector of hangs.
            _message(r"gpu fault ring -?\d+ fence", "hang"),
            _message(r"hangcheck detected gpu lockup", "hang"),
            _message(r"timeout waiting (?:for GPU to idle|to drain ringbuffer)", "hang"),
            _message(r"Timeout waiting for GMU OOB set|GMU watchdog expired", "hang"),
            _message(r"hangcheck recover!|offending task:", "reset"),
            _message(r"GMU firmware fault", "hardware"),
        ],
        details=(
            rf"offending task: {_NAME} \(",
            r"^\*\*\* gpu fault: .{0,60} (?P<reason>dir=\w{1,8} type=\w{1,16})",
        ),
    ),
    _driver(
        "v3d",
        "broadcom",
        is_on_pci=False,
        messages=[
            _message(r"MMU error from client|GMP [Vv]iolation", "fault"),
            _message(r"Resetting GPU for hang", "hang", "reset"),
        ],
        details=(r"MMU error from client .{0,60}? at 0x\w+, (?P<reason>[a-z, ]{0,60}[a-z])",),
    ),
)

# How a line with no driver's name begins, if it is one of the `unsigned` messages.
UNSIGNED_STARTS = ("[drm", "qcm ", "The cp ")
# A Mali's fault is one record of several lines. These begin all but its first.
FURTHER_STARTS = (
    *("Reason: ", "raw fault status", "decoded fault status", "exception type ", "access type "),
    *("source id ", "pid: ", "PA_VALID: ", "ASID_VALID: ", "CS_FAULT", "CS_FATAL"),
)
# One of these is in every line of the drivers above.
DRIVER_WORDS = (
    *(each.name for each in DRIVERS),
    *("NVRM", "kfd", "adreno", ".gmu:", "mdp4", "*** gpu fault", "*** fault"),
    *UNSIGNED_STARTS,
    *FURTHER_STARTS,
)
