"""All sources of driver events behind one interface, for the exporter's main loop."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import structlog

from cltrace.driverlog.actions import NEED_RESET
from cltrace.driverlog.event import DriverEvent
from cltrace.driverlog.this_boot import JOURNALCTL, KMSG, is_kmsg
from cltrace.driverlog.tracker import BurstTracker
from cltrace.errors import CltraceError
from cltrace.health.marks import UNKNOWN_DEVICE
from cltrace.text import listed
from cltrace_exporter.sources.base import Clock, LogSource, NoLog, Notice, saved_value
from cltrace_exporter.sources.followed_log import FollowedLog
from cltrace_exporter.sources.kernel_place import KernelPlace
from cltrace_exporter.sources.nvml import NvmlLibrary, XidListener
from cltrace_exporter.sources.nvml_memory import NAMES_HIDDEN, CardMemory, MemoryReader
from cltrace_exporter.sources.nvml_pause import NvmlPause
from cltrace_exporter.sources.nvml_survey import Survey
from cltrace_exporter.sources.system_log import SystemLog

__all__ = ["CardMemory", "DriverWatch"]

_CURSOR_VERSION = 1
_SYSTEM_LOG = "system"
_PROCESS_EVENT_LIMIT = 1000


class DriverWatch:
    """To be used from one thread. `nvml_pause` may also be used from a signal handler."""

    def __init__(
        self,
        *,
        kernel_log: Path | None,
        cursor: dict[str, Any] | None,
        nvml: bool = True,
        has_no_log: bool = False,
        kmsg_path: Path = KMSG,
        journalctl: Sequence[str] = JOURNALCTL,
        nvml_library: NvmlLibrary | None = None,
        memory_patience_seconds: float = 0.25,
        clock: Clock | None = None,
    ) -> None:
        self._clock = clock or Clock()
        if kernel_log is not None and is_kmsg(kernel_log):
            kmsg_path = kernel_log
            kernel_log = None
        self._log_name = _SYSTEM_LOG if kernel_log is None else str(kernel_log.absolute())
        if cursor is None or not _is_cursor_of(cursor, self._log_name):
            cursor = {}
        same_boot = cursor.get("boot_id") == self._clock.boot_id
        place = saved_value(cursor, "place", dict)
        self._log: LogSource
        self.has_no_log = has_no_log
        if has_no_log:
            self._log = NoLog(place)
        elif kernel_log is None:
            restored = KernelPlace.restored(place, same_boot)
            self._log = SystemLog(kmsg_path, journalctl, restored, self._clock)
        else:
            self._log = FollowedLog(kernel_log, place, same_boot, self._clock)
        self._tracker = _restored_tracker(cursor.get("bursts", []) if same_boot else [])
        # A driver may say nothing more after the boot's first lines.
        for driver in (saved_value(cursor, "other_drivers", list) or []) if same_boot else []:
            self._tracker.unmatched.add_driver(str(driver))
        # Rebuilt only after a change, so that an idle main loop can ask for the cursor freely.
        self._bursts: list[dict[str, Any]] | None = None
        library = nvml_library or NvmlLibrary()
        self.nvml_pause = pause = NvmlPause(self._clock)
        self._xids = XidListener(library, self._clock, pause) if nvml else None
        self._memory = MemoryReader(library, self._clock, pause, memory_patience_seconds)
        self._process_events: dict[str, DriverEvent] = {}
        self._paused_for: deque[str] = deque(maxlen=64)
        self._unmatched_logged = self._drivers_logged = 0
        self.has_more = False  # the last poll found something, so the next may too
        self._log_notice, self._nvml_notice = Notice("kernel_log"), Notice("nvml")
        self._names_notice = Notice("nvml_names")

    def poll(self) -> list[DriverEvent]:
        """The GPUs' events that began or changed since the last call. It never blocks."""
        # The log goes first: its lines name the process, and NVML's events then only confirm them.
        xids = self._xids.read() if self._xids else []
        lines = self._log.read()
        for line in lines:
            self._tracker.add_line(line)
        for xid in xids:
            self._tracker.add_nvml_xid(*xid)
        self.has_more = bool(lines) or (isinstance(self._log, FollowedLog) and self._log.has_more)
        if lines or xids:
            self._bursts = None
        self._log_notice.update(self._log.readable, self._log.problem)
        if self._xids:
            self._nvml_notice.update(self._xids.readable, self._xids.problem)
        sees_names = self._memory.sees_names
        self._names_notice.update(bool(sees_names), NAMES_HIDDEN if sees_names is False else None)
        self._log_unmatched()
        events = self._tracker.take_changed()
        for event in events:
            if event.is_gpu:
                self._pause_if_reset_is_needed(event)
            else:
                self._keep_process_event(event)
        return [event for event in events if event.is_gpu]

    def take_process_events(self) -> list[DriverEvent]:
        """The crashes and OOM kills that the polls since the last call found, or added to.

        The cursor is already past them, so they must be stored along with it.
        """
        taken, self._process_events = self._process_events, {}
        return list(taken.values())

    def cursor(self) -> dict[str, Any]:
        """JSON to store along with the events returned so far, and to give to the next watch."""
        if self._bursts is None:
            self._bursts = self._tracker.snapshot()
        return {
            "version": _CURSOR_VERSION,
            "log": self._log_name,
            "boot_id": self._clock.boot_id,
            "place": self._log.place(),
            "bursts": self._bursts,
            "other_drivers": list(self._tracker.unmatched.drivers),
        }

    def up(self) -> dict[str, bool]:
        sources = {} if self.has_no_log else {"kernel_log": self._log.readable}
        if self._xids and self._xids.has_driver:
            sources["nvml"] = self._xids.readable
            if self._memory.sees_names is not None:
                sources["nvml_names"] = self._memory.sees_names
        return sources

    @property
    def is_catching_up(self) -> bool:
        return not self.has_no_log and not self._log.problem and self.covered_since_ns() is None

    def covered_since_ns(self) -> int | None:
        """CLOCK_MONOTONIC since which no line was missed; None while unreadable or catching up."""
        return self._log.covered_since_ns

    @property
    def unknown_drivers(self) -> list[str]:
        return self._tracker.unmatched.drivers

    def has_unknown_error(self, first_ns: int, last_ns: int) -> bool:
        return self._tracker.unmatched.has_error_between(first_ns, last_ns)

    def lines_lost(self) -> int:
        """Records that the kernel overwrote before they were read."""
        return self._log.lines_lost

    def device_memory(self, fresh: bool = False) -> dict[str, CardMemory]:
        """By PCI address; empty where NVML cannot tell."""
        return self._memory.read(fresh) if self._xids and self._xids.has_driver else {}

    def surveys(self) -> list[Survey]:
        """What NVML said of its GPUs in the last minutes, oldest first."""
        return list(self._xids.surveys) if self._xids else []

    def blindness(self) -> str | None:
        """Why a GPU could fail unnoticed just now."""
        if drivers := self._tracker.unmatched.drivers:
            return f"cltrace does not know the messages of the GPU driver {listed(drivers)}"
        if self._log.readable:
            is_behind = self._log.covered_since_ns is None
            return "the exporter is still reading the kernel log" if is_behind else None
        if self._xids and self._xids.readable:
            return None
        if self.has_no_log:
            return "the exporter runs with --no-kernel-log"
        return "the exporter cannot read the kernel log; `cltrace doctor` has the remedy"

    def start_afresh(self, device: str, needs_no_reset: bool) -> None:
        """After a device was mended. `needs_no_reset` speaks of all of them."""
        self._tracker.end_events_on(None if device == UNKNOWN_DEVICE else device)
        self._bursts = None
        if needs_no_reset:
            self.nvml_pause.end_for_reset()

    def close(self) -> None:
        self._log.close()
        self._memory.close()
        if self._xids:
            self._xids.close()

    def _keep_process_event(self, event: DriverEvent) -> None:
        self._process_events[event.id] = event
        if len(self._process_events) > _PROCESS_EVENT_LIMIT:
            del self._process_events[next(iter(self._process_events))]

    def _pause_if_reset_is_needed(self, event: DriverEvent) -> None:
        # Only for an Xid: opening NVML can itself repeat the driver's other failures.
        needs_reset = event.xids and event.action in NEED_RESET and not event.historic
        if needs_reset and event.id not in self._paused_for:
            self._paused_for.append(event.id)
            self.nvml_pause.begin_for_reset(event.pci)

    def _log_unmatched(self) -> None:
        samples = self._tracker.unmatched.samples
        for line in samples[self._unmatched_logged :]:
            structlog.get_logger().warning("a GPU driver's error is in no table", line=line)
        self._unmatched_logged = len(samples)
        drivers = self._tracker.unmatched.drivers
        for driver in drivers[self._drivers_logged :]:
            structlog.get_logger().warning("a GPU driver's messages are not known", driver=driver)
        self._drivers_logged = len(drivers)


def _is_cursor_of(cursor: object, log_name: str) -> bool:
    return (
        isinstance(cursor, dict)
        and cursor.get("version") == _CURSOR_VERSION
        and cursor.get("log") == log_name
    )


def _restored_tracker(bursts: object) -> BurstTracker:
    tracker = BurstTracker()
    try:
        tracker.restore(bursts)
    except (CltraceError, AttributeError, KeyError, TypeError):
        structlog.get_logger().warning(
            "stored driver bursts are damaged; new lines begin new events"
        )
    return tracker
