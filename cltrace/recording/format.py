"""How a file stores what readers see. An older version is a subclass that converts as it reads."""

from cltrace.recording import layout
from cltrace.recording.model import Cells
from cltrace.recording.records import Words


class Format:
    version = layout.VERSION
    record_size = layout.RECORD_SIZE
    note_size = layout.NOTE_SIZE
    note_history_at = layout.NOTE_HISTORY_AT
    sections_at = layout.SECTIONS_AT
    sections: tuple[str, ...] = layout.SECTIONS

    def records(self, stored: Words) -> Words:
        return stored

    def cells(self, stored: tuple[int, ...]) -> Cells:
        return Cells(stored)

    def awaited_transfer(self, cells: Cells) -> int:
        """The call of a transfer that has ended, though no record may say so; or 0."""
        return 0
