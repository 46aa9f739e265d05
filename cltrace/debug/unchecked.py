"""What a run under `cltrace debug` did not check, so that its silence claims no more."""

from collections import defaultdict
from typing import NamedTuple

from cltrace.debug.coverage import Coverage
from cltrace.detect.hazards import UNCHECKED, noted_in
from cltrace.evidence.evidence import Evidence
from cltrace.recording.reader import Recording
from cltrace.text import listed

_WORDS = {
    "sub_buffer": "no guard zones around sub-buffers, made at",
    "host_memory": "no guard zones around USE_HOST_PTR buffers, made at",
    "image": "no guard zones around images or pipes, made at",
    "svm": "no guard zones around SVM, made at",
    "buffer": "no guard zones around buffers that had no room for them, or came earlier, made at",
    "held_back": "no check of launches while a user event held work back, at",
    "in_callback": "no check of launches from a callback, at",
    "summaries": "no summaries, for `diff` and NaN, where the device could not scan, at",
    "non_finite": "no capsules of NaN or Inf beyond the first 32, at",
    "not_kept": "no room to keep more launches, at",
    "first_launch": "no replay of first launches beyond the first 4,096, at",
}
_ON_THE_SIMULATOR = (
    "the command itself ran on Oclgrind, which comes first among the platforms where it is "
    "installed; choose the real device, as with PYOPENCL_CTX"
)


class Unchecked(NamedTuple):
    lines: list[str]
    missed_all_wanted: bool


def find_unchecked(evidence: Evidence, wanted_kernels: list[str], item: str | None) -> Unchecked:
    places: dict[str, dict[str, None]] = defaultdict(dict)
    kernels: set[str] = set()
    platforms: set[str] = set()
    coverage = Coverage()

    def read(recording: Recording) -> None:
        kernels.update(recording.names.kernels.values())
        platforms.update(device.platform for device in recording.names.devices.values())
        notes = [each for each in noted_in(recording) if each.entry.cause == UNCHECKED]
        coverage.add(recording, notes)
        for each in notes:
            if calls := each.common.calls:
                places[each.entry.what][calls[0].line.where or "an unknown line"] = None

    evidence.each_recording(read)
    lines = coverage.lines()
    lines += [
        f"{text} {listed([*places[what]])}" for what, text in _WORDS.items() if what in places
    ]
    if "Oclgrind" in platforms:
        lines.append(_ON_THE_SIMULATOR)
    known = f"; it has {listed(sorted(kernels), most=12)}" if kernels else ""
    missed = [
        x for x in wanted_kernels if x.partition(":")[0].lower() not in map(str.lower, kernels)
    ]
    lines += [f"the command has no kernel {name.partition(':')[0]}{known}" for name in missed]
    chose_none = bool(wanted_kernels or item) and coverage.chose_none
    if chose_none and item:
        lines.append(f"no launch was for an item with {item!r}; cltrace.job() names items")
    elif chose_none and (numbered := [x for x in wanted_kernels if ":" in x and x not in missed]):
        lines.append(f"no process had so many launches: {listed(numbered)}")
    return Unchecked(lines, chose_none or (bool(missed) and missed == wanted_kernels))
