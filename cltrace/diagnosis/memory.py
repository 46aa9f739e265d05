"""What holds each device's memory, now and at the peak, by the line that allocated it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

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
    job: str | None = None  # if all of these buffers were allocated within it
    job_peak_bytes: int | None = None  # the most that all of that job's buffers held at once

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


def memory(uses: Iterable[MemoryUse], by_job: bool = False) -> list[DeviceMemory]:
    """The highest peak first."""
    found = [_device_memory(use, by_job) for use in uses]
    return sorted(found, key=lambda each: (-each.peak, each.app, each.pid))


def of_job(uses: Iterable[MemoryUse], job: str, by_job: bool = False) -> list[DeviceMemory]:
    """Only the entries of that job, which then do not add up to the process's figures."""
    found = []
    for use in uses:
        if job in use.job_peaks:
            own = [line for line in use.lines if line.job == job]
            entries = _entries(replace(use, job_peaks={job: use.job_peaks[job]}), own, by_job)
            found.append(replace(_device_memory(use, by_job), entries=_in_order(entries)))
    return sorted(found, key=lambda each: (-each.peak, each.app, each.pid))


def _entries(use: MemoryUse, lines: list[MemoryLine], by_job: bool) -> list[MemoryEntry]:
    groups: dict[tuple[str | None, ...], list[MemoryLine]] = defaultdict(list)
    for name in use.job_peaks if by_job else ():
        groups[None, None, name].append(MemoryLine(None, None, 0, 0, 0, 0, name))
    for line in lines:
        groups[(None, None, line.job) if by_job else (line.site, line.user_site)].append(line)
    entries = []
    for (site, user_site, *_), group in groups.items():
        job = group[0].job if all(line.job == group[0].job for line in group) else None
        entry = MemoryEntry(
            app=use.process.app,
            pid=use.process.pid,
            device=use.device.label,
            site=site,
            user_site=user_site,
            live_bytes=sum(line.live for line in group),
            bytes_at_peak=sum(line.at_peak for line in group),
            buffers=sum(line.buffers for line in group),
            pooled_bytes=sum(line.pooled for line in group),
            job=job,
            job_peak_bytes=None if job is None else use.job_peaks.get(job),
        )
        entries.append(entry)
    return entries


def _in_order(entries: list[MemoryEntry]) -> list[MemoryEntry]:
    return sorted(
        entries, key=lambda x: (-x.bytes_at_peak, -x.live_bytes, -(x.job_peak_bytes or 0), x.where)
    )


def _device_memory(use: MemoryUse, by_job: bool) -> DeviceMemory:
    whose = (use.process.app, use.process.pid, use.device.label)
    live = use.memory.live
    peak = use.memory.peak
    unused = use.memory.pool_held
    # A recording of version 1 has the device's figures alone.
    lines = use.lines or [MemoryLine(None, None, 0, max(live - unused, 0), 0, peak)]
    entries = _entries(use, lines, by_job)
    unused_at_peak = max(peak - sum(line.at_peak for line in lines), 0)
    if unused or unused_at_peak:
        entries.append(MemoryEntry(*whose, None, None, unused, unused_at_peak, 0, 0, True))
    lent = sum(line.pooled for line in lines)
    capacity = use.device.global_mem_bytes
    return DeviceMemory(
        *whose, use.is_running, capacity, live, peak, lent + unused, lent, _in_order(entries)
    )
