"""The series of launches that have only just appeared."""

from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.series import Labels, SeriesSet

_NEW_SECONDS = 300
# More at once is a whole busy node starting. Its first minute matters less than a doubled page.
MOST_NEW = 800


class Births:
    def __init__(self, series: SeriesSet) -> None:
        self._series = series
        # A rule takes a copy's first value for a birth, so none may appear late or twice.
        self._copied_from = series.now()

    def counts(self) -> dict[Labels, float]:
        now = self._series.now()
        launches = self._series.values[metric.LAUNCHES]
        new = {key: each for key, each in launches.items() if each.created > now - _NEW_SECONDS}
        if len(new) > MOST_NEW:
            self._copied_from = now
        return {
            key: each.numbers[0] for key, each in new.items() if each.created > self._copied_from
        }
