"""Adds this host's kernel log to the evidence of this boot, if the user may read it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from cltrace.detect.facts import Facts
from cltrace.diagnosis.join import EventIndex, log_window
from cltrace.driverlog import this_boot
from cltrace.driverlog.boot import current_boot_id, same_boot
from cltrace.driverlog.event import DriverEvent
from cltrace.driverlog.this_boot import BootLog
from cltrace.recording.model import Identity

# The clock of the kernel's stamps drifts from the recording's, by less than one part in this many.
_DRIFT = 1000


class HostLog:
    """Nothing is read until it is needed. What concerns no recording is never handed out."""

    def __init__(self, kmsg: Path, journalctl: Sequence[str]) -> None:
        self._kmsg = kmsg
        self._journalctl = journalctl
        self._boot_id = current_boot_id()
        self._indexes: dict[int, EventIndex] = {}
        self.was_read = False

    @classmethod
    def of_this_host(cls) -> "HostLog":
        if named := os.environ.get("CLTRACE_KMSG"):
            return cls(Path(named), journalctl=())
        return cls(this_boot.KMSG, this_boot.JOURNALCTL)

    @cached_property
    def _ring(self) -> BootLog | None:
        return this_boot.read_kmsg(self._kmsg)

    @cached_property
    def _journal(self) -> BootLog | None:
        return this_boot.read_journal(self._journalctl) if self._journalctl else None

    def _log_for(self, process: Identity) -> BootLog | None:
        if not same_boot(process.boot_id, self._boot_id):
            return None
        log = self._ring
        if log is None or log.first_ns > process.started_ns:
            both = filter(None, (log, self._journal))
            log = min(both, key=lambda each: each.first_ns, default=None)
        self.was_read |= log is not None
        return log

    def gpu_events_during(self, process: Identity, last_ns: int) -> list[DriverEvent]:
        log = self._log_for(process)
        return _between(log.events, process.started_ns, last_ns) if log else []

    def events_about(self, facts: Facts) -> list[DriverEvent]:
        log = self._log_for(facts.process) if facts.may_involve_driver else None
        if log is None:
            return []
        if id(log) not in self._indexes:
            self._indexes[id(log)] = EventIndex(log.events)
        return [joined.event for joined in self._indexes[id(log)].join(facts)]

    def with_coverage(self, facts: Facts) -> Facts:
        """The facts, saying so if the log's silence about them means something."""
        log = self._log_for(facts.process) if facts.may_involve_driver else None
        if log is None:
            return facts
        first_ns, last_ns = log_window(facts)
        drift_ns = last_ns // _DRIFT
        near = _between(log.events, first_ns - drift_ns, last_ns + drift_ns)
        view = replace(
            facts.host,
            kernel_log_seen=(
                log.first_ns <= facts.work.healthy_ns
                and facts.time_ns <= log.last_ns
                and near == _between(near, first_ns, last_ns)
            ),
            kernel_log_unclear=facts.host.kernel_log_unclear
            or log.unmatched.has_error_between(first_ns - drift_ns, last_ns + drift_ns),
        )
        return replace(facts, host=view)


def _between(events: Iterable[DriverEvent], first_ns: int, last_ns: int) -> list[DriverEvent]:
    return [
        event
        for event in events
        if event.is_gpu and first_ns - event.duration_ns <= (event.uptime_ns or 0) <= last_ns
    ]
