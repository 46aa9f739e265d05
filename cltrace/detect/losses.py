"""Compares the failures that were read with the header's exact figures, once records are lost."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from cltrace.detect.counting import count_lost_refusals
from cltrace.detect.workload import Counts
from cltrace.recording import codes, layout
from cltrace.recording.blind_spots import BlindSpots
from cltrace.recording.reader import Recording
from cltrace.recording.records import Table

_REFUSAL, _STALL, _DEVICE = (layout.GRAVITIES.index(n) for n in ("refusal", "stall", "device"))
_SIZE_CODES = {*codes.MEMORY_CODES, codes.INVALID_BUFFER_SIZE}


@dataclass
class FailuresRead:
    """The exporter stores it with its position in the ring."""

    records_lost: int = 0
    gravest: int = 0  # an index into layout.GRAVITIES
    # Their keys are numbers as text, as JSON has them.
    by_code: dict[str, int] = field(default_factory=dict)
    by_total: dict[str, int] = field(default_factory=dict)


class Losses:
    def __init__(self, recording: Recording, read: FailuresRead) -> None:
        self._recording = recording
        self.read = read

    def note_failures(self, failures: Table, rows: Table) -> None:
        """`rows` has each failure's call."""
        may_be_on_device = (failures["flags"] != 0) | (rows["flags"] & layout.BLOCKING != 0)
        may_be_on_device &= (failures["flags"] != 0) | ~_are_misuse(failures["code"])
        self._note_gravity(_DEVICE if may_be_on_device.any() else _REFUSAL)
        were_counted = (failures["flags"] & layout.PROBED == 0) & (rows["expected"] == 0)
        _add(self.read.by_code, failures["code"][were_counted])
        _add(self.read.by_total, rows["total"][were_counted])

    def note_stall(self) -> None:
        self._note_gravity(_STALL)

    def note_violation(self) -> None:
        self._note_gravity(_DEVICE)

    def _note_gravity(self, gravity: int) -> None:
        self.read.gravest = max(self.read.gravest, gravity)

    def lost_errors(self) -> dict[int, int]:
        """By code."""
        if not self.read.records_lost:
            return {}
        counted = Counter[int]()
        for key, count in self._recording.error_counts().items():
            counted[key.code] += 0 if key.expected else count
        return dict(counted - _by_number(self.read.by_code))

    def are_repeats(self, code: int) -> bool:
        """Whether the lost errors with this code can only be of calls that were read too.

        The first failure of each call and line has a note, which keeps its records.
        """
        recording = self._recording
        has_every_note = recording.cells[layout.NOTES_WRITTEN] <= recording.note_slots()
        return has_every_note and str(code) in self.read.by_code

    def settle(self, code: int, count: int) -> None:
        """These lost errors have been counted with an incident."""
        self.read.by_code[str(code)] += count

    def lost_refusals(self) -> Counts:
        """By size. The totals count every failure alike, so only if none was on the device."""
        lost = self.lost_errors()
        if not lost or self._recording.cells[layout.GRAVEST] != _REFUSAL:
            return []
        totals = self._recording.totals()
        missing = Counter(dict(enumerate(totals["failed"].tolist()))) - _by_number(
            self.read.by_total
        )
        app = self._recording.identity.app
        names = self._recording.names
        return count_lost_refusals(app, names, totals, missing, lost.keys() <= _SIZE_CODES)

    def describe(self, spots: BlindSpots, stall_limit_ratio: float) -> BlindSpots:
        """`stall_limit_ratio` is the reader's limit for a stall over the recorder's."""
        if not self.read.records_lost:
            return spots
        gravest = self._recording.cells[layout.GRAVEST]
        lost = self.lost_errors()
        is_lost = self.read.gravest < gravest < len(layout.GRAVITIES)
        may_be_no_stall = gravest == _STALL and stall_limit_ratio > 1
        # The recorder notes no stall that is shorter than its own limit, and version 1 none at all.
        is_stall_unnoted = stall_limit_ratio < 1 or self._recording.format.version == 1
        return replace(
            spots,
            lost_gravity=layout.GRAVITIES[gravest] if is_lost and not may_be_no_stall else None,
            may_hide_stall=(is_lost and may_be_no_stall) or is_stall_unnoted,
            lost_errors=sum(count for code, count in lost.items() if not self.are_repeats(code)),
            lost_repeats=sum(count for code, count in lost.items() if self.are_repeats(code)),
        )


def _are_misuse(found: Table) -> Table:
    return np.asarray(np.isin(found, [code for code in np.unique(found) if codes.is_misuse(code)]))


def _add(counts: dict[str, int], keys: Table) -> None:
    for key, count in Counter(keys.tolist()).items():
        counts[str(key)] = counts.get(str(key), 0) + count


def _by_number(counts: dict[str, int]) -> Counter[int]:
    return Counter({int(key): count for key, count in counts.items()})
