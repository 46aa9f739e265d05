"""Shows a recording of version 1 as one of today's. No other module knows of versions."""

import numpy as np

from cltrace.recording import apis, layout, records
from cltrace.recording.format import Format
from cltrace.recording.model import Cells
from cltrace.recording.records import RECORD_WORDS, Words

_BODY_END = 19  # in words; up to here, every field lies where it does today
_SECTION_TABLE = slice(layout.TOTALS_USED, layout.STATE)
_DROPPED_TRANSFER = 24
_STILL_WAITING_SINCE = 25
_WAIT = apis.NUMBERS["clWaitForEvents"]


class Version1(Format):
    version = 1
    record_size = 160
    note_size = 40 * 1024
    note_history_at = 10 * 1024
    sections_at = 32
    sections = layout.SECTIONS[:5]

    def records(self, stored: Words) -> Words:
        words = np.zeros((len(stored), RECORD_WORDS), np.uint64)
        words[:, :_BODY_END], words[:, -1] = stored[:, :_BODY_END], stored[:, -1]
        fields = records.view(words, records.BEGIN)
        kinds = fields["kind"].copy()
        at = np.flatnonzero((kinds == layout.BEGIN) | (kinds == layout.CARRIED))
        fields["user_site"][at] = fields["total"][at] = 0
        # The wait inside dropping a transfer's event held the GIL, which this writer needed.
        at = at[fields["api"][at] == _WAIT]
        fields["flags"][at[fields["flags"][at] & layout.IMPLICIT != 0]] |= layout.AFTERWARDS
        return words

    def cells(self, stored: tuple[int, ...]) -> Cells:
        words = list(stored)
        words[_SECTION_TABLE] = [0] * len(words[_SECTION_TABLE])
        return Cells(words)

    def awaited_transfer(self, cells: Cells) -> int:
        return 0 if cells[_STILL_WAITING_SINCE] else cells[_DROPPED_TRANSFER]
