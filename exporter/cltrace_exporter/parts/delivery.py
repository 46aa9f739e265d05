"""Has a courier for each destination, and keeps their positions."""

import time
from contextlib import suppress

from cltrace.errors import CltraceError
from cltrace.store.store import Store
from cltrace.text import plural
from cltrace_exporter.delivery.courier import Courier, Destination
from cltrace_exporter.delivery.journal import Journal
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.metrics.series import SeriesSet
from cltrace_exporter.parts.base import REST_SECONDS, Part

_BUSY_REST_SECONDS = 0.02


class Delivery(Part):
    def __init__(
        self, destinations: list[Destination], journal: Journal, store: Store, series: SeriesSet
    ) -> None:
        self._journal = journal
        positions = store.progress("delivery")
        self._couriers = [
            Courier(each, journal, series, positions.get(each.name, 0)) for each in destinations
        ]
        self.undelivered: list[str] = []  # in words, once `drain` has ended

    def poll(self, now_ns: int) -> float:
        for courier in self._couriers:
            courier.poll(now_ns)
        return _BUSY_REST_SECONDS if self._is_under_way() else REST_SECONDS

    def _is_under_way(self) -> bool:
        return any(not (each.is_done or each.failures) for each in self._couriers)

    def drain(self, seconds: float) -> None:
        """Until each has sent all or has failed once more, or the time is up."""
        deadline = time.monotonic() + seconds
        for courier in self._couriers:
            courier.try_afresh()
        while self._is_under_way() and time.monotonic() < deadline:
            self.poll(time.monotonic_ns())
            time.sleep(_BUSY_REST_SECONDS / 4)
        self.undelivered = [line for each in self._couriers for line in _shortfall(each)]

    def save(self, store: Store, everything: bool) -> None:
        store.put_progress("delivery", {x.destination.name: x.position for x in self._couriers})

    def collect(self, gauges: Gauges) -> None:
        for courier in self._couriers:
            with suppress(CltraceError):  # the store's own trouble is reported
                count, seconds = courier.waiting()
                gauges.put(metric.DELIVERY_BACKLOG, (courier.destination.name,), count)
                gauges.put(metric.DELIVERY_BACKLOG_AGE, (courier.destination.name,), seconds)

    def keep_series(self) -> None:
        for courier in self._couriers:
            courier.keep_series()

    def clean_up(self) -> None:
        self._note_removed(self._journal.shed_unsaved())

    def prune(self, oldest_ns: int, most_bytes: int) -> None:
        delivered = min((each.position for each in self._couriers), default=self._journal.last)
        self._note_removed(self._journal.prune(delivered, oldest_ns, most_bytes))

    def _note_removed(self, removed: list[tuple[int, str]]) -> None:
        for courier in self._couriers:
            courier.note_removed(removed)

    def close(self) -> None:
        for courier in self._couriers:
            courier.destination.close()


def _shortfall(courier: Courier) -> list[str]:
    name = courier.destination.name
    lines = [f"{name}: {plural(courier.lost, 'entry', 'entries')} lost"] if courier.lost else []
    with suppress(CltraceError):
        if count := courier.waiting()[0]:
            why = courier.trouble.problem or "the time was up"
            lines.append(
                f"{name}: {plural(count, 'entry', 'entries')} kept for the next run ({why})"
            )
    return lines
