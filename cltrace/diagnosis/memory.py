"""What holds each device's memory, now and at the peak, by the line that allocated it."""

from collections.abc import Iterable
from dataclasses import dataclass

from cltrace.detect.facts import MemoryLine, MemoryUse
from cltrace.text import format_site


@dataclass(frozen=True)
class MemoryEntry:
    """Its field names are public, as JSON."""

    app: str
    pid: int
    device: str
    site: str | None
    user_site: str | None
    live_bytes: int
    bytes_at_peak: int
    buffers: int
    pooled_bytes: int  # of `live_bytes`, those that a pool handed out
    unused_in_pools: bool = False  # the entry for what pools hold and no line uses

    @property
    def where(self) -> str:
        if self.unused_in_pools:
            return "held by pools, unused"
        return format_site(self.site, self.user_site) or "an unknown line"


@dataclass(frozen=True)
class DeviceMemory:
    """Of one process, since the peaks of two need not coincide. Its entries add up to it."""

    app: str
    pid: int
    device: str
    is_running: bool
    capacity: int | None
    live: int
    peak: int
    pools_hold: int
    pools_lend: int  # of `pools_hold`
    entries: list[MemoryEntry]  # the largest at the peak first


def memory(uses: Iterable[MemoryUse]) -> list[DeviceMemory]:
    """The highest peak first."""
    return sorted(map(_device_memory, uses), key=lambda each: (-each.peak, each.app, each.pid))


def _device_memory(use: MemoryUse) -> DeviceMemory:
    whose = (use.process.app, use.process.pid, use.device.label)
    live = use.memory.live
    peak = use.memory.peak
    unused = use.memory.pool_held
    # A recording of version 1 has the device's figures alone.
    lines = use.lines or [MemoryLine(None, None, 0, max(live - unused, 0), 0, peak)]
    entries = [
        MemoryEntry(*whose, x.site, x.user_site, x.live, x.at_peak, x.buffers, x.pooled)
        for x in lines
    ]
    unused_at_peak = max(peak - sum(line.at_peak for line in lines), 0)
    if unused or unused_at_peak:
        entries.append(MemoryEntry(*whose, None, None, unused, unused_at_peak, 0, 0, True))
    entries.sort(key=lambda entry: (-entry.bytes_at_peak, -entry.live_bytes, entry.where))
    lent = sum(line.pooled for line in lines)
    capacity = use.device.global_mem_bytes
    return DeviceMemory(*whose, use.is_running, capacity, live, peak, lent + unused, lent, entries)
