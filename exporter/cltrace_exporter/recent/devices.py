"""What the drivers have reported lately, and who brought each reset about."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace

from cltrace.confidence import POSSIBLE
from cltrace.driverlog.event import DriverEvent
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics import latest
from cltrace_exporter.metrics.latest import Judged
from cltrace_exporter.metrics.series import Labels, SeriesSet
from cltrace_exporter.recent.apps import HOLD_SECONDS
from cltrace_exporter.recent.episodes import Case, Episodes

# Longer than a failure's alert, so that a device's alert outlasts those that it mutes.
_HOLD_SECONDS = HOLD_SECONDS + 5 * 60
_MUTED_SECONDS = 5 * 60  # a fault's ticket must end before the page that mutes it
_MUTED_KINDS = ("fault", "setup", "unknown")
_RESET_KINDS = {"hang", "reset"}
_SAME_RESET_SECONDS = 60
_NO_CULPRIT = ("", "", "")  # app, owner and cause
_NO_INCIDENT = ("", "", "", "")  # id, confidence, kernel and size
_UNLOGGED = "unlogged "  # begins the id of a reset that only an incident tells of


class Devices:
    def __init__(self, series: SeriesSet) -> None:
        self._series = series
        self.events = Episodes(series.now, _HOLD_SECONDS)  # by device, kind and action
        self.resets = Episodes(series.now, _HOLD_SECONDS)  # by device, app, owner and cause
        self._blamed: dict[str, dict[str, tuple[Judged, Labels]]] = defaultdict(dict)

    def _device(self, name: str | None) -> str:
        return self._series.labels(metric.RESETS, (name or "unknown",))[0]

    def _find(self, episodes: Episodes, device: str, case_id: str) -> list[tuple[Labels, Case]]:
        cases = ((key, episodes.case(key, case_id)) for key in episodes.by_key if key[0] == device)
        return [(key, case) for key, case in cases if case]

    def note_event(self, event: DriverEvent, new_kinds: Container[str]) -> None:
        """Again whenever further lines have added to it."""
        device = self._device(event.pci)
        xid, reason, action, process = latest.describe_event(event)
        facts = (xid, reason, process)
        known = self._find(self.events, device, event.id)
        if not known and not any(kind in new_kinds for kind in event.kinds):
            return
        case = Case(event.id, self._series.now(), facts, gravity=sum(map(bool, facts)))
        for key, _ in known:
            if key[2] != action:
                self.events.withdraw(key, event.id)
        for kind in event.kinds:
            self.events.note((device, kind, action), case)
        if _is_reset(event) and _RESET_KINDS.isdisjoint(key[1] for key, _ in known):
            reset = replace(case, facts=(*_NO_INCIDENT, xid, process))
            self._note_reset(device, _NO_CULPRIT, reset, is_logged=True)

    def _note_reset(self, device: str, culprit: Labels, case: Case, is_logged: bool) -> None:
        """It takes the place of a reset that has just been seen with less evidence."""
        same = [
            (key, each.id)
            for key, episode in self.resets.by_key.items()
            if key[0] == device and (is_logged or key[1:] == _NO_CULPRIT)
            for each in episode.cases.values()
            if each.id.startswith(_UNLOGGED) and each.at >= case.at - _SAME_RESET_SECONDS
        ]
        for key, case_id in same:
            self.resets.withdraw(key, case_id)
        if not same:
            self._series.add(metric.RESETS, (device,))
        self.resets.note((device, *culprit), case)

    def note_incident(self, judged: Judged, place: Labels, at: float | None) -> None:
        incident = judged.incident
        is_logged = False
        for event in filter(_is_reset, incident.driver_events):
            for key, case in self._find(self.resets, self._device(event.pci), event.id):
                is_logged = True
                self._blamed[event.id][incident.id] = judged, place
                self._name_culprit(key, case)
        case_id = _UNLOGGED + incident.id
        known = self._find(self.resets, place[1], case_id)
        if is_logged or incident.cause not in ("watchdog_timeout", "device_reset"):
            for key, _ in known:
                self.resets.withdraw(key, case_id)
        elif at is not None and not known:
            self._note_unlogged(judged, place, Case(case_id, at, ()))

    def _note_unlogged(self, judged: Judged, place: Labels, case: Case) -> None:
        incident = judged.incident
        app, device, owner = place
        if incident.cause == "watchdog_timeout" and incident.confidence != POSSIBLE:
            case = replace(case, facts=(*latest.describe(judged)[:4], "", ""))
            self._note_reset(device, (app, owner, incident.cause), case, is_logged=False)
            return
        case = replace(case, facts=(*_NO_INCIDENT, "", ""), gravity=-1)
        active = [key for key in self.resets.by_key if key[0] == device]
        if key := next(filter(self.resets.is_active, reversed(active)), None):
            self.resets.note(key, case)  # a process may notice a reset minutes later
        else:
            self._note_reset(device, _NO_CULPRIT, case, is_logged=False)

    def _name_culprit(self, known_key: Labels, reset: Case) -> None:
        blamed = self._blamed[reset.id]
        if known_key[1:] != _NO_CULPRIT and reset.facts[0] not in blamed:
            return  # it was named before the exporter's restart
        key = (known_key[0], *_NO_CULPRIT)
        told: Labels = _NO_INCIDENT
        if culprit := latest.culprit([judged.incident for judged, _ in blamed.values()]):
            judged, (app, _, owner) = blamed[culprit.id]
            key = (known_key[0], app, owner, culprit.cause)
            told = latest.describe(judged)[:4]
        if key != known_key:
            self.resets.withdraw(known_key, reset.id)
            self.resets.note(key, replace(reset, facts=(*told, *reset.facts[4:])))

    def troubles(self, unusable: Container[str]) -> Iterator[Labels]:
        muted_since = self._series.now() - _MUTED_SECONDS
        for key, episode in self.events.by_key.items():
            if key[1] in _MUTED_KINDS:
                is_active = episode.has_alerted_since(muted_since)
            else:
                is_active = self.events.is_active(key) or _stays_lost(key, unusable)
            if is_active:
                yield (*key, *episode.example.facts)

    def expire(self, unusable: Container[str]) -> None:
        self.events.expire(is_kept=lambda key: _stays_lost(key, unusable))
        held = {case for episode in self.resets.by_key.values() for case in episode.cases}
        for event_id in self._blamed.keys() - held:
            del self._blamed[event_id]


def _is_reset(event: DriverEvent) -> bool:
    return not _RESET_KINDS.isdisjoint(event.kinds)


def _stays_lost(key: Labels, unusable: Container[str]) -> bool:
    return key[1] == "lost" and key[0] in unusable
