"""NVIDIA's Xid numbers: what each means, and which kind of trouble it is."""

from typing import NamedTuple


class Xid(NamedTuple):
    # None marks a follow-up, which only ever adds to an event that another line began.
    kind: str | None
    meaning: str


XIDS = {
    8: Xid("hang", "the GPU stopped making progress"),
    13: Xid("fault", "a kernel raised an exception, such as an out-of-range address"),
    31: Xid("fault", "an access to memory that is not mapped"),
    32: Xid("fault", "the command stream was invalid or corrupt"),
    43: Xid("fault", "a program's work was stopped after its fault"),
    45: Xid(None, "clean-up after another error or a killed program"),
    48: Xid("hardware", "a double-bit ECC error"),
    62: Xid("hardware", "an internal micro-controller halted"),
    63: Xid("hardware", "faulty memory was marked for remapping"),
    64: Xid("hardware", "faulty memory could not be remapped"),
    69: Xid("fault", "the graphics engine refused a command"),
    74: Xid("hardware", "an NVLink error, here or on the peer GPU"),
    79: Xid("lost", "the GPU no longer answers on the PCI bus"),
    92: Xid("hardware", "single-bit ECC errors at a high rate"),
    94: Xid("hardware", "a memory error, contained to one program"),
    95: Xid("hardware", "a memory error that could not be contained"),
    109: Xid("hang", "a context switch timed out"),
    119: Xid("hardware", "the GSP firmware did not answer in time"),
    120: Xid("hardware", "an error in the GSP firmware"),
    140: Xid("hardware", "an ECC error that was not recovered"),
    154: Xid(None, "names the reset or reboot that the GPU now needs"),
}
_UNKNOWN = Xid("unknown", "not known to cltrace; see NVIDIA's Xid catalogue")


def describe_xid(number: int) -> str:
    return XIDS.get(number, _UNKNOWN).meaning


def kinds_of_xid(number: int) -> frozenset[str]:
    kind = XIDS.get(number, _UNKNOWN).kind
    return frozenset([kind] if kind else [])
