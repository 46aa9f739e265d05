"""How many launches were checked at every access, which were not, and why."""

from collections import Counter, defaultdict

from cltrace.hazards.base import Noted
from cltrace.recording import records, signals
from cltrace.recording.reader import Recording
from cltrace.text import listed, plural

# What a launch was not checked for, as native/debug/coverage.c notes it.
_NOTHING, _PART, _ALL, _NOT_CHOSEN = "nothing", "part", "all", "not_chosen"
_REASONS_SHOWN = 8


def _launches(count: int) -> str:
    return plural(count, "launch", "launches")


class Coverage:
    def __init__(self) -> None:
        self._total = 0
        self._being_built: dict[str, None] = {}
        self._counts: Counter[tuple[str, str]] = Counter()  # by what was not checked, and why
        self._kernels: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)

    def add(self, recording: Recording, notes: list[Noted]) -> None:
        totals = recording.totals()
        self._total += int(totals["completed"][totals["api"] == records.LAUNCH].sum())
        ending = recording.cells.ending
        has_crashed = ending.how == "signal" and ending.code in signals.CRASHES
        for note in notes:
            if note.entry.what == "build" and has_crashed:
                self._being_built[note.names.kernel(note.tally.amount) or "a kernel"] = None
            if note.entry.what in (_NOTHING, _PART, _ALL, _NOT_CHOSEN):
                key = note.entry.what, note.entry.type
                self._counts[key] += note.common.count
                self._kernels[key].update(dict.fromkeys(note.common.kernels))

    @property
    def chose_none(self) -> bool:
        return set(self._counts) == {(_NOT_CHOSEN, "")}

    def lines(self) -> list[str]:
        return self._of_launches() + [
            f"the process crashed while the driver compiled or first ran {kernel} with its checks. "
            "That may be no fault of the program: to leave it out, name the others with --kernel"
            for kernel in self._being_built
        ]

    def _of_launches(self) -> list[str]:
        counts = self._counts.copy()
        total = max(self._total, counts.total())
        if not total:
            return []
        full = counts.pop((_NOTHING, ""), 0)
        share = _launches(total) if full == total else f"{full:,} of {_launches(total)}"
        shown = counts.most_common(_REASONS_SHOWN)
        lines = [f"checked every access of {share}", *(self._line(*each) for each in shown)]
        if others := counts.total() - sum(count for _, count in shown):
            lines.append(f"{_launches(others)} not checked in full, for other reasons")
        return lines

    def _line(self, key: tuple[str, str], count: int) -> str:
        what, why = key
        kernels = listed([*self._kernels[key]], most=6) or "other kernels"
        if what == _NOT_CHOSEN:
            return f"{_launches(count)} had only guard zones, as --kernel or --item chose others"
        if what == _PART:
            return f"{_launches(count)} of {kernels} checked, but for {why or 'some accesses'}"
        return f"{_launches(count)} of {kernels} had only guard zones{why and f': {why}'}"
