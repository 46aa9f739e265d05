"""Shows a recording of version 1 as one of today's. No other module knows of versions.

Version 1 differs from native/file/format.h in these ways, and a copy keeps its version:

- The header has its five sections at 32, in place of the words up to the state. It has no sleeps,
  and its head is as of the heartbeat. At 192 is the transfer whose event was last dropped, and at
  200 since when that has been waiting, or 0. Such a wait is recorded only once it is over, and no
  status or heartbeat is written meanwhile.
- Records have 160 bytes, so a STATUS holds 13 calls and a list 15 values. A BEGIN has no uses,
  ranges, user's site or total, and its `use_count` counts a launch's buffer arguments.
- A note's JSON has `stack` (file, line and function) and `idle_pool_bytes`.
- A library has no reason: it is a native one that enqueues past pyopencl.
"""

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
