"""Which apps are failing, where, and how often against their launches."""

from collections.abc import Container, Iterator
from dataclasses import replace

from cltrace.confidence import SUREST_FIRST
from cltrace.detect.workload import BYTES, UNSIZED, WORK_ITEMS, Counts
from cltrace.recording.codes import OUT_OF_RESOURCES
from cltrace.recording.model import UNNAMED
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics import latest
from cltrace_exporter.metrics.latest import Judged
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.metrics.series import Labels, SeriesSet
from cltrace_exporter.recent.episodes import MOST_CASES, Case, Episodes
from cltrace_exporter.recent.window import Window

HOLD_SECONDS = 30 * 60
_HOUR = 3600
_SPIKE_SECONDS = 600
_SPIKE_WINDOWS = {"1m": 60, "10m": _SPIKE_SECONDS}
IGNORED = "(ignored)"
_PAGED_FOR_THE_DEVICE = ("watchdog_timeout", "device_reset", "hardware_error")
# A bystander of a reset, a misuse and a slow kernel tell of neither the code nor the card.
_NO_FAILURE = ("device_reset", "invalid_call", "long_running", "unset_user_event")


class Apps:
    """A place is an app, a device and an owner, as they are served."""

    def __init__(self, series: SeriesSet) -> None:
        self._series = series
        now = series.now
        self.failures = Episodes(now, HOLD_SECONDS)  # by place and cause
        self.error_causes = Episodes(now, _HOUR)  # by place: the incidents behind the errors
        self.errors = Window(now, HOLD_SECONDS, 10)  # by place
        self.launches = Window(now, _SPIKE_SECONDS, 10)  # by app and owner
        self.places = Window(now, _HOUR, 300)
        self.hazards = Window(now, _HOUR, 60)  # by place and cause
        self.sized_launches = Window(now, _HOUR, 300)  # by place, kernel and size
        self.sized_failures = Window(now, _HOUR, 300)

    def place(self, app: str, device: str, owner: str) -> Labels:
        served = self._series.labels(metric.OWNER_INCIDENTS, (app, device, "", owner))
        return served[0], served[1], served[3]

    def note_launches(self, counts: Counts, owner: str) -> None:
        places = {at: self.place(*at, owner) for at in {(k.app, k.device) for k, _ in counts}}
        for place in places.values():
            self.places.add(place, 1)
        for key, bucket in counts:
            place = places[key.app, key.device]
            if key.is_kernel and key.dimension in (BYTES, UNSIZED):
                self.launches.add((place[0], place[2]), bucket.launches)
            elif key.is_kernel and key.dimension == WORK_ITEMS:
                self.sized_launches.add((*place, key.kernel, str(key.size_class)), bucket.launches)

    def note_failures(self, counts: Counts, owner: str) -> None:
        for key, bucket in counts:
            if key.is_kernel and key.dimension == WORK_ITEMS and bucket.failures:
                place = self.place(key.app, key.device, owner)
                self.sized_failures.add((*place, key.kernel, str(key.size_class)), bucket.failures)

    def explain_errors(self, judged: Judged, place: Labels, cause: str, at: float) -> None:
        is_fatal = latest.is_fatal(judged)
        if is_fatal or judged.incident.code == OUT_OF_RESOURCES:
            told = (cause, str(is_fatal).lower())
            case = Case(judged.incident.id, at, told, is_fatal, cause != IGNORED)
            self.error_causes.note(place, case)

    def note_incident(self, judged: Judged, place: Labels, at: float | None) -> None:
        incident = judged.incident
        key = (*place, incident.cause)
        if at is not None:
            self.explain_errors(judged, place, incident.cause, at)
        elif known := self.failures.case(key, incident.id):
            at = known.at
        else:
            return
        gravity = len(SUREST_FIRST) * latest.is_fatal(judged) - SUREST_FIRST.index(
            incident.confidence
        )
        case = Case(incident.id, at, latest.describe(judged), gravity, not incident.recovered)
        self.failures.note(key, case)
        cases = self.failures.by_key[key].cases.values()
        if sum(not each.alerts and each.at >= at - _SPIKE_SECONDS for each in cases) >= MOST_CASES:
            self.failures.note(key, replace(case, id="many recovered", alerts=True))

    def withdraw(self, judged: Judged, place: Labels) -> None:
        self.failures.withdraw((*place, judged.incident.cause), judged.incident.id)
        self.error_causes.withdraw(place, judged.incident.id)

    def collect_errors(
        self, gauges: Gauges, awaiting_verdict: Container[Labels], broken: Container[str]
    ) -> None:
        """`broken` devices have a page of their own, which explains whatever fails there."""
        for window, seconds in (*_SPIKE_WINDOWS.items(), ("30m", HOLD_SECONDS)):
            for place, count in self.errors.totals(seconds).items():
                app, device, owner = place
                cause, fatal = self._cause_of_errors(place)
                if device in broken or cause in (IGNORED, *_PAGED_FOR_THE_DEVICE):
                    continue
                if not cause and place in awaiting_verdict:
                    continue  # the page would be sent again, with its cause
                gauges.put(metric.RECENT_OUT_OF_RESOURCES, (*place, cause, fatal, window), count)
                if window in _SPIKE_WINDOWS:
                    gauges.put(metric.RECENT_LAUNCHES, (app, owner, window), 0)
        for window, seconds in _SPIKE_WINDOWS.items():
            for labels, count in self.launches.totals(seconds).items():
                gauges.put(metric.RECENT_LAUNCHES, (*labels, window), count)

    def collect(self, gauges: Gauges) -> None:
        gauges.put_info(metric.FAILING, self.failures.active())
        gauges.values[metric.RECENT_HAZARDS].update(self.hazards.totals())
        for labels, has_failed in self._outcomes():
            gauges.put(metric.APP_FAILED, labels, has_failed, max)
        for sized, failures in self.sized_failures.totals().items():
            launches = max(failures, self.sized_launches.total(sized))
            gauges.put(metric.RECENT_SIZED_FAILURES, sized, failures)
            gauges.put(metric.RECENT_SIZED_LAUNCHES, sized, launches)

    def _cause_of_errors(self, place: Labels) -> Labels:
        """A dead context can give errors for long after its incident."""
        episode = self.error_causes.by_key.get(place)
        if episode is None:
            return "", "false"
        newest = max(case.at for case in episode.cases.values())
        recent = [case for case in episode.cases.values() if case.at >= newest - _SPIKE_SECONDS]
        return max(recent, key=lambda case: (case.rank, case.at)).facts

    def _outcomes(self) -> Iterator[tuple[Labels, bool]]:
        versions = {info[0]: info[4] for info in self._series.values[metric.DEVICE_INFO]}
        since = self._series.now() - _HOUR
        failed = {
            key[:3]
            for key, episode in self.failures.by_key.items()
            if key[3] not in _NO_FAILURE and episode.has_alerted_since(since)
        }
        for place in failed.union(self.places.totals()):
            if place[1] != UNNAMED:
                yield (*place, versions.get(place[1], "")), place in failed
