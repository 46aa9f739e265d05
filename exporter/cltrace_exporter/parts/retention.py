"""Removes what is too old or takes too much room: series, recordings, copies, stored facts."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from cltrace.errors import CltraceError
from cltrace_exporter.ledger import Ledger
from cltrace_exporter.metrics.series import SeriesSet
from cltrace_exporter.parts.base import Part
from cltrace_exporter.parts.blind_spots import BlindSpotLog
from cltrace_exporter.parts.copies import Copies
from cltrace_exporter.parts.delivery import Delivery
from cltrace_exporter.parts.persistence import Persistence
from cltrace_exporter.recordings import Recordings
from cltrace_exporter.settings import Settings

_DAY_SECONDS = 86400
_SERIES_DAYS = 7
_EXPIRY_SECONDS = 3600


@dataclass
class Retention(Part):
    settings: Settings
    now: Callable[[], float]
    series: SeriesSet
    recordings: Recordings
    copies: Copies
    blind_spots: BlindSpotLog
    ledger: Ledger
    persistence: Persistence
    delivery: Delivery
    _expired_at: float = field(default_factory=time.monotonic, init=False)

    def clean_up(self) -> None:
        if time.monotonic() - self._expired_at > _EXPIRY_SECONDS:
            self._expired_at = time.monotonic()
            self._expire_series()
        self.recordings.prune(self.now)
        try:
            self._prune_state()
        except (CltraceError, OSError) as error:
            self.persistence.trouble.report(str(error), "check the state folder and its space")

    def _expire_series(self) -> None:
        for process in self.recordings.followed.values():
            process.count_devices(self.series)  # a running process keeps its series
        self.delivery.keep_series()
        self.series.expire(self.now() - _SERIES_DAYS * _DAY_SECONDS)

    def _prune_state(self) -> None:
        """The copies and the store have half of the room each; the journal, a quarter of that."""
        days = self.settings.state_days
        half_mb = self.settings.state_mb / 2
        self.copies.prune(days, half_mb, self.now)
        if not self.persistence.is_writable:
            return
        self.persistence.replace_store_if_deleted()
        oldest = max(0, int((self.now() - days * _DAY_SECONDS) * 1e9))
        self.blind_spots.expire(oldest)
        self.delivery.prune(oldest, int(half_mb / 4 * 2**20))
        for key in self.persistence.store.prune(oldest, int(half_mb * 2**20)):
            self.ledger.forget(key)
