"""What the main loop asks of each part."""

from cltrace.store.store import Store
from cltrace_exporter.metrics.present import Gauges

REST_SECONDS = 0.2


class Part:
    """A part overrides the steps that it needs. All run on the main loop, and none may block."""

    def poll(self, now_ns: int) -> float:
        """Do a bounded share of what is new. Returns how many seconds the loop may then rest."""
        return REST_SECONDS

    @property
    def is_behind(self) -> bool:
        """Whether further rounds would finish something that is already there."""
        return False

    def hurry(self) -> None:
        """The end is near: look at everything in the next round, whether it is due or not."""

    def save(self, store: Store, everything: bool) -> None:
        """Write what has changed, within the transaction that all parts share. It may yet fail."""

    def mark_saved(self) -> None:
        """That transaction was committed."""

    def collect(self, gauges: Gauges) -> None:
        """Describe this moment, for a scrape."""

    def clean_up(self) -> None:
        """Slow upkeep, every few seconds."""

    def flush(self) -> None:
        """End any background work: the last save follows."""

    def close(self) -> None:
        """After the last save."""
