"""Takes the journal's entries to one destination, in order, and keeps its position."""

import threading
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import takewhile
from typing import Protocol

from cltrace.errors import CltraceError
from cltrace.store.journal import DRAFT, Entry
from cltrace_exporter.delivery.journal import Journal
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.series import SeriesSet
from cltrace_exporter.trouble import Trouble

_SECOND = 1_000_000_000
_LONGEST_PAUSE_NS = 10 * _SECOND
_DOUBTED_REFUSAL_NS = 3600 * _SECOND


class Refused(CltraceError):
    """The destination calls the data bad or too large, so the same request cannot succeed."""


@dataclass(frozen=True)
class Receipt:
    passed: int  # how many of the entries, from the first on, need no further try
    sent: int = 0
    lost: int = 0


class Destination(Protocol):
    name: str
    topics: Collection[str]
    at_once: int
    remedy: str

    def prepare(self, entries: list[Entry]) -> Callable[[], Receipt]:
        """On the main loop. What it returns runs on another thread, and raises if it fails."""

    def close(self) -> None: ...


class Courier:
    def __init__(
        self, destination: Destination, journal: Journal, series: SeriesSet, position: int
    ) -> None:
        self.destination = destination
        self.position = position
        self.lost = 0  # in this run
        self.failures = 0  # in a row
        self.trouble = Trouble(f"the delivery of {destination.name}")
        self._journal = journal
        self._series = series
        self._entries: list[Entry] = []
        self._sending: Future[Receipt] | None = None
        self._retry_at_ns = 0
        self._singly_until = 0  # a position: one of those up to it was refused
        self._has_worked = False
        self.keep_series()

    @property
    def is_done(self) -> bool:
        return self.position >= self._journal.last

    def waiting(self) -> tuple[int, float]:
        return self._journal.waiting(self.position, self.destination.topics)

    def try_afresh(self) -> None:
        self._retry_at_ns = self.failures = 0

    def poll(self, now_ns: int) -> None:
        try:
            if self._sending and self._sending.done():
                sending, self._sending = self._sending, None
                self._take(sending.result())
            if not self._sending and not self.is_done and now_ns >= self._retry_at_ns:
                self._send_next()
        except Refused as error:
            self._take_refusal(error, now_ns)
        except Exception as error:  # whatever it is, the entries are still in the journal
            self._pause(error, now_ns)

    def _send_next(self) -> None:
        at_once = 1 if self.position < self._singly_until else self.destination.at_once
        found = self._journal.after(self.position, self.destination.topics, at_once)
        self._entries = list(filter(None, takewhile(bool, (entry for _, entry in found))))
        if self._entries:
            self._sending = _in_background(self.destination.prepare(self._entries))
        elif found:  # it is damaged
            self.position = found[0][0]
            self._count(0, 1)
        else:
            self.position = self._journal.last

    def _take(self, receipt: Receipt) -> None:
        if receipt.passed:
            self.position = self._entries[receipt.passed - 1].position
        self._count(receipt.sent, receipt.lost)
        self._has_worked = True
        self.failures = 0
        self.trouble.clear()

    def _take_refusal(self, error: Refused, now_ns: int) -> None:
        """One bad entry must not hold up the rest. But a wrong address can refuse them all."""
        first, last = self._entries[0], self._entries[-1]
        if first is not last:
            self._singly_until = last.position
        elif self._has_worked or self._journal.now_ns() - first.wall_ns > _DOUBTED_REFUSAL_NS:
            self.position = first.position
            self._count(0, 1)
            self.trouble.report(str(error), "what it refuses is left out, and counted as lost")
        else:
            self._pause(error, now_ns)

    def _pause(self, error: Exception, now_ns: int) -> None:
        self._retry_at_ns = now_ns + min(_SECOND << min(self.failures, 8), _LONGEST_PAUSE_NS)
        self.failures += 1
        if self.trouble.problem is None:  # its wording changes from try to try
            problem = str(error) if isinstance(error, CltraceError) else repr(error)
            self.trouble.report(problem, f"{self.destination.remedy}; it all waits in the store")

    def note_removed(self, removed: Iterable[tuple[int, str]]) -> None:
        """Takes the positions and topics of entries that have left the journal."""
        topics = set(self.destination.topics) - {DRAFT}
        if lost := sum(at > self.position and topic in topics for at, topic in removed):
            self._count(0, lost)

    def keep_series(self) -> None:
        """A series that nothing touches expires."""
        self._count(0, 0)

    def _count(self, sent: int, lost: int) -> None:
        self.lost += lost
        self._series.add(metric.DELIVERY_SENT, (self.destination.name,), sent)
        self._series.add(metric.DELIVERY_LOST, (self.destination.name,), lost)


def _in_background(send: Callable[[], Receipt]) -> Future[Receipt]:
    """Not in a pool, whose threads Python waits for at its exit, however stuck they are."""
    future = Future[Receipt]()

    def run() -> None:
        try:
            future.set_result(send())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="delivery", daemon=True).start()
    return future
