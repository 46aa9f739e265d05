"""The one rule for an all-clear: nothing that could hide a failure was dropped, skipped or not
understood. Every command and page takes its last line, and its gate, from here."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from cltrace.recording.blind_spots import BlindSpots
from cltrace.text import listed, plural

_APPS_NAMED = 3
_LOST = {"refusal": "a refused call", "stall": "a stall", "device": "a failure on the device"}


class Weight(Enum):
    REMARK = auto()  # all was read, and leaves a question open
    DOUBT = auto()  # a failure could be hidden, but nothing says that there was one
    OBSTACLE = auto()  # evidence of a failure is lost, or input was not read: no gate passes


@dataclass(frozen=True)
class Caveat:
    weight: Weight
    clause: str
    hides_hazards: bool = True  # else only incidents
    is_told_in_full: bool = False  # by whoever opens the evidence, with each file or library


@dataclass(frozen=True)
class Silence:
    """What finding nothing would be worth."""

    caveats: Sequence[Caveat] = ()
    is_empty: bool = False  # there is neither a recording nor a store

    @property
    def is_all_clear(self) -> bool:
        return not self.caveats and not self.is_empty

    @property
    def is_partial(self) -> bool:
        return any(each.weight is not Weight.REMARK for each in self.caveats)

    @property
    def obstacle(self) -> str | None:
        """Why no gate may pass."""
        if self.is_empty:
            return "there is no recording"
        return "; ".join(self._clauses(Weight.OBSTACLE)) or None

    @property
    def sentences(self) -> list[str]:
        return [f"{each.clause}." for each in self.caveats]

    @property
    def further_sentences(self) -> list[str]:
        return [f"{each.clause}." for each in self.caveats if not each.is_told_in_full]

    def about_hazards(self) -> "Silence":
        return replace(self, caveats=[each for each in self.caveats if each.hides_hazards])

    def adding(self, caveats: Iterable[Caveat]) -> "Silence":
        return replace(self, caveats=[*self.caveats, *caveats])

    def last_line(self, count: str) -> str:
        """`count` is what was found, such as "No incidents"."""
        if self.is_empty:
            return "There is no recording to read."
        limits = self._clauses(Weight.OBSTACLE) + self._clauses(Weight.DOUBT)
        if limits:
            limits[0] = limits[0].replace("could not be read", "could not be", 1)
            count = "; ".join([f"{count} in what could be read", *limits])
        return " ".join(f"{each}." for each in (count, *self._clauses(Weight.REMARK)))

    def _clauses(self, weight: Weight) -> list[str]:
        return [each.clause for each in self.caveats if each.weight is weight]


def silence_of(
    processes: Iterable[BlindSpots] = (),
    *,
    incidents: Container[str] = (),
    unreadable_files: int = 0,
    unknown_drivers: Sequence[str] = (),
    is_empty: bool = False,
) -> Silence:
    """`incidents` has the ids of those that were found."""
    caveats = []
    if unreadable_files:
        files = plural(unreadable_files, "file")
        caveats.append(Caveat(Weight.OBSTACLE, f"{files} could not be read", is_told_in_full=True))
    spots = list(processes)
    caveats += _lost_failures(spots)
    caveats += _lost_hazards(spots)
    if cut := _apps(spots, lambda each: each.is_cut):
        caveats.append(
            Caveat(
                Weight.OBSTACLE,
                f"the recording of {cut} ended before its process",
                is_told_in_full=True,
            )
        )
    if unseen := _apps(spots, lambda x: (x.libraries or x.unrecorded_calls) and not x.is_cut):
        caveats.append(
            Caveat(Weight.DOUBT, f"some calls of {unseen} were not seen", is_told_in_full=True)
        )
    if unknown_drivers:
        clause = f"the kernel log's lines from {listed([*unknown_drivers])} are not understood"
        caveats.append(Caveat(Weight.DOUBT, clause, hides_hazards=False))
    caveats += _unknown_endings(
        [each for each in spots if each.unknown_ending and each.unknown_ending not in incidents]
    )
    return Silence(caveats, is_empty)


def _apps(spots: Iterable[BlindSpots], has_it: Callable[[BlindSpots], object]) -> str:
    return listed(sorted({each.app for each in spots if has_it(each)}), most=_APPS_NAMED)


def _lost_failures(spots: list[BlindSpots]) -> Iterator[Caveat]:
    by_gravity = defaultdict(list)
    for each in spots:
        by_gravity[each.lost_gravity].append(each)
    for gravity, what in _LOST.items():
        if apps := _apps(by_gravity[gravity], bool):
            clause = f"{apps} had {what}, whose records have been overwritten"
            yield Caveat(Weight.OBSTACLE, clause, hides_hazards=False)
    if count := sum(each.lost_errors for each in spots):
        apps = _apps(spots, lambda each: each.lost_errors)
        clause = f"the records of {plural(count, 'error')} in {apps} have been overwritten"
        yield Caveat(Weight.OBSTACLE, clause, hides_hazards=False)
    if count := sum(each.lost_repeats for each in spots):
        apps = _apps(spots, lambda each: each.lost_repeats)
        clause = f"the counts for {apps} lack {plural(count, 'overwritten repeat')}"
        yield Caveat(Weight.DOUBT, clause, hides_hazards=False)
    if apps := _apps(spots, lambda each: each.may_hide_stall):
        clause = f"older calls of {apps} are no longer kept, and may have held a stall"
        yield Caveat(Weight.DOUBT, clause, hides_hazards=False)


def _lost_hazards(spots: list[BlindSpots]) -> Iterator[Caveat]:
    if count := sum(each.unknown_hazards for each in spots):
        apps = _apps(spots, lambda each: each.unknown_hazards)
        hazards = plural(count, "hazard")
        yield Caveat(Weight.OBSTACLE, f"this cltrace does not understand {hazards} in {apps}")
    if apps := _apps(spots, lambda each: each.hazards_are_full or each.lost_hazards):
        count = sum(each.lost_hazards for each in spots)
        cases = f" ({plural(count, 'case')})" if count else ""
        yield Caveat(Weight.OBSTACLE, f"{apps} had no room to note further hazards{cases}")
    if count := sum(each.lost_possible_hazards for each in spots):
        apps = _apps(spots, lambda each: each.lost_possible_hazards)
        clause = f"{apps} had no room to note further possible hazards ({plural(count, 'case')})"
        yield Caveat(Weight.DOUBT, clause)
    if count := sum(each.lost_names for each in spots):
        apps = _apps(spots, lambda each: each.lost_names)
        times = plural(count, "time")
        clause = f"{apps} had no room to name a line, a kernel or a hazard ({times})"
        yield Caveat(Weight.DOUBT, clause)


def _unknown_endings(ended: list[BlindSpots]) -> Iterator[Caveat]:
    if ended:
        latest = max(ended, key=lambda each: each.wall_ns)
        which = f"{'the latest is ' if ended[1:] else ''}{latest.app}, pid {latest.pid}"
        count = plural(len(ended), "process", "processes")
        clause = f"{count} ended without a clean exit, as after SIGTERM or SIGKILL ({which})"
        yield Caveat(Weight.REMARK, clause, hides_hazards=False)
