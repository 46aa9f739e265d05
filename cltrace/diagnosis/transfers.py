"""Transfers by the line that asked for them."""

from collections import defaultdict
from dataclasses import dataclass

from cltrace.detect.figures import Cost, Costs
from cltrace.recording import apis
from cltrace.recording.model import Line
from cltrace.text import format_site


@dataclass(frozen=True)
class TransferEntry:
    """Its field names are public, as JSON."""

    api: str
    site: str | None
    user_site: str | None
    calls: int
    waits: int  # calls that blocked
    bytes: int
    smallest_bytes: int
    largest_bytes: int
    seconds: float  # on the device
    host_seconds: float  # inside the calls, which includes waiting for earlier commands

    @property
    def where(self) -> str:
        return format_site(self.site, self.user_site) or "an unknown line"


def transfers_by_line(costs: Costs) -> list[TransferEntry]:
    """The costliest first."""
    merged: dict[tuple[str, Line], Cost] = defaultdict(Cost)
    for key, cost in costs.items():
        if key.role == apis.TRANSFER:
            merged[key.name, key.line].add(cost)
    entries = [
        TransferEntry(
            api=api,
            site=line.site,
            user_site=line.user_site,
            calls=cost.calls,
            waits=cost.waits,
            bytes=cost.bytes,
            smallest_bytes=cost.smallest,
            largest_bytes=cost.largest,
            seconds=cost.seconds,
            host_seconds=cost.host_seconds,
        )
        for (api, line), cost in merged.items()
    ]
    return sorted(entries, key=lambda each: (-each.seconds, -each.bytes, each.where))
