"""NVIDIA's Xid numbers: what each means, its kind, and the immediate action of the catalogue.

The catalogue is that of October 2025, as the gpud project tabulates it. It decides Xids 74 and 144
to 150 by register bits, which are not decoded here: the line's Fatal or Nonfatal decides, and so
does an Xid 154 that follows.
"""

import re
from typing import NamedTuple

from cltrace.driverlog.actions import Action


class Xid(NamedTuple):
    kind: str | None
    action: Action
    meaning: str
    # It only adds to another Xid's event. Its kind, if it has one, counts where it stands alone.
    follows: bool = False


_NONE, _RESTART, _INVESTIGATE = Action.NONE, Action.RESTART_PROGRAM, Action.INVESTIGATE
_RESET, _REBOOT = Action.RESET_GPU, Action.REBOOT

RECOVERY_XID = 154
NVLINK_XIDS = range(144, 151)
_COPY_ENGINES = (39, 40, 41, 70, 71, 72, 75, 76, 77, 85, *range(126, 136))
_MEDIA_ENGINES = (60, 68, 82, 83, 84, 86, 88, 89, *range(96, 106), 139)

XIDS = {
    8: Xid("hang", _RESTART, "the GPU stopped making progress"),
    11: Xid("fault", _RESTART, "the command stream was invalid or corrupt"),
    13: Xid("fault", _RESTART, "a kernel raised an exception"),
    25: Xid("fault", _RESTART, "the command stream was invalid or illegal"),
    31: Xid("fault", _RESTART, "an access to memory that is not mapped"),
    32: Xid("fault", _RESTART, "the command stream was invalid or corrupt"),
    37: Xid("unknown", _NONE, "the firmware was asked for something that it cannot do"),
    38: Xid("unknown", _NONE, "the firmware's watchdog fired"),
    43: Xid("fault", _NONE, "a program's work was stopped after its fault"),
    44: Xid("unknown", _NONE, "a fault during a context switch"),
    45: Xid(None, _NONE, "clean-up after another error or a killed program", follows=True),
    46: Xid("hardware", _RESET, "the GPU timed out and stopped working"),
    48: Xid("hardware", _RESET, "a double-bit ECC error"),
    54: Xid("hardware", _INVESTIGATE, "the board's power cable is not connected"),
    62: Xid("hardware", _RESET, "an internal micro-controller halted"),
    63: Xid("hardware", _NONE, "faulty memory was marked for remapping"),
    64: Xid("hardware", _RESET, "faulty memory could not be remapped"),
    66: Xid("unknown", _NONE, "the driver made an access that the firmware forbids"),
    67: Xid("unknown", _NONE, "the driver made an access that the firmware forbids"),
    69: Xid("fault", _RESTART, "the graphics engine refused a command"),
    74: Xid("hardware", _INVESTIGATE, "an NVLink error, here or on the peer GPU"),
    78: Xid("setup", Action.FIX_SETUP, "a virtual GPU could not start"),
    79: Xid("lost", _REBOOT, "the GPU no longer answers on the PCI bus"),
    80: Xid("fault", _RESTART, "the command stream reached the GPU corrupted"),
    92: Xid("hardware", _NONE, "single-bit ECC errors at a high rate"),
    93: Xid("unknown", _NONE, "the InfoROM is past its limit on writes"),
    94: Xid("hardware", _RESTART, "a memory error, contained to one program"),
    95: Xid("hardware", _RESET, "a memory error that could not be contained"),
    106: Xid("unknown", _NONE, "a test message from the management bus"),
    107: Xid("unknown", _NONE, "a test message from the management bus"),
    108: Xid("unknown", _NONE, "a peer GPU could not translate an address"),
    109: Xid("hang", _RESET, "a context switch timed out"),
    110: Xid("hardware", _RESET, "the GPU's security hardware found a fault"),
    119: Xid("hardware", _RESET, "the GSP firmware did not answer in time"),
    120: Xid("hardware", _RESET, "an error in the GSP firmware"),
    121: Xid("unknown", _NONE, "errors on the link to the CPU"),
    136: Xid("hardware", _RESET, "an NVLink could not be trained"),
    137: Xid("unknown", _NONE, "an access over NVLink lacked the privilege"),
    140: Xid("hardware", _RESET, "an ECC error that was not recovered"),
    141: Xid("unknown", _NONE, "an error in CUDA's fast path"),
    142: Xid("unknown", _INVESTIGATE, "an error in a video encoder"),
    143: Xid("hardware", _RESET, "the GPU could not be initialised"),
    151: Xid("hardware", _REBOOT, "the keys for confidential computing could not be rotated"),
    152: Xid("unknown", _NONE, "a memory error in the deep-learning accelerator"),
    153: Xid("unknown", _NONE, "a timeout in the deep-learning accelerator"),
    154: Xid(None, _NONE, "the driver names the recovery that the GPU now needs", follows=True),
    155: Xid("hardware", _RESET, "software took an NVLink down"),
    156: Xid("hardware", _RESET, "a faulty part of the GPU was marked for retirement"),
    157: Xid("unknown", _NONE, "a faulty part of the GPU could not be retired"),
    158: Xid("hardware", _RESET, "a fatal timeout inside the GPU"),
    159: Xid("unknown", _INVESTIGATE, "an error on the coherent link to the CPU"),
    160: Xid("unknown", _NONE, "a memory channel was marked for retirement"),
    161: Xid("unknown", _NONE, "a memory channel could not be retired"),
    171: Xid("hardware", _INVESTIGATE, "the ECC error was in DRAM", follows=True),
    172: Xid("hardware", _INVESTIGATE, "the ECC error was in SRAM", follows=True),
    # Not `fault`: no kernel runs on these engines, so none is to be blamed.
    **dict.fromkeys(_COPY_ENGINES, Xid("unknown", _RESTART, "an error in a copy engine")),
    **dict.fromkeys(_MEDIA_ENGINES, Xid("unknown", _RESTART, "an error in a media engine")),
    **dict.fromkeys(NVLINK_XIDS, Xid("hardware", _INVESTIGATE, "an NVLink error")),
}
_UNKNOWN = Xid("unknown", _INVESTIGATE, "not known to cltrace; see NVIDIA's Xid catalogue")

# By the driver's code, which Xid 154 prints and NVML returns.
RECOVERY_ACTIONS = {0: _NONE, 1: _RESET, 2: _REBOOT, 3: _RESTART, 4: _RESET, 6: _RESET, 7: _REBOOT}
_RECOVERY = re.compile(r"recovery action changed .{0,60}?\bto 0x([0-9a-f]{1,8})")
_NVLINK_GRAVITY = re.compile(r" (Fatal|Non-?fatal) ")


def describe_xid(number: int) -> str:
    return XIDS.get(number, _UNKNOWN).meaning


def read_xid(number: int, text: str = "") -> Xid:
    """The table's entry, made exact by the line where the catalogue leaves the action to that."""
    xid = XIDS.get(number, _UNKNOWN)
    if number == RECOVERY_XID and (recovery := _RECOVERY.search(text)):
        action = RECOVERY_ACTIONS.get(int(recovery[1], 16), _INVESTIGATE)
        return xid._replace(kind=None if action is _NONE else "hardware", action=action)
    if number in NVLINK_XIDS and (gravity := _NVLINK_GRAVITY.search(text)):
        if gravity[1] == "Fatal":
            return xid._replace(action=_RESET)
        return xid._replace(kind="unknown", action=_NONE)
    return xid
