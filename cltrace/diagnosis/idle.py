"""Where the devices sat idle, by the line whose command they waited for.

It is sampled, also with device timing. Time while the process was stopped does not count.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from cltrace.detect.facts import IdleTime
from cltrace.recording.model import Line
from cltrace.text import format_site


@dataclass(frozen=True)
class IdleEntry:
    """Its field names are public, as JSON."""

    site: str | None
    user_site: str | None
    after: str | None  # the line of the command before: the time went between the two
    seconds: float
    share: float  # of all idle time

    @property
    def where(self) -> str | None:
        return format_site(self.site, self.user_site)


def idle(times: Iterable[IdleTime]) -> list[IdleEntry]:
    """Over all processes and devices; the longest first."""
    merged: dict[tuple[Line, str | None], float] = defaultdict(float)
    for each in times:
        merged[each.until, each.after.user_site or each.after.site] += each.seconds
    total = sum(merged.values())
    entries = [
        IdleEntry(until.site, until.user_site, after, seconds, seconds / total)
        for (until, after), seconds in merged.items()
        if seconds > 0
    ]
    return sorted(entries, key=lambda entry: (-entry.seconds, entry.where or ""))
