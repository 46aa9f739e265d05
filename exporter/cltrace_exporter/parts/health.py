"""Keeps each device's marks until what they ask for is seen done, or an operator clears them."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import structlog

from cltrace.driverlog.actions import NEED_RESET, Action
from cltrace.driverlog.boot import current_boot_id, same_boot
from cltrace.driverlog.event import DriverEvent
from cltrace.driverlog.line import SECOND
from cltrace.health import files
from cltrace.health.marks import (
    OK,
    STATES,
    UNKNOWN_DEVICE,
    UNUSABLE,
    Boot,
    Mark,
    gravest_first,
    mark_of,
)
from cltrace.health.status import Card, Status
from cltrace.plain import from_plain, to_plain
from cltrace.recording.model import UNNAMED, Device
from cltrace.store.store import Store
from cltrace_exporter.cards import Cards
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.metrics.series import SeriesSet
from cltrace_exporter.parts.base import REST_SECONDS, Part
from cltrace_exporter.sources.nvml_survey import Survey
from cltrace_exporter.sources.watch import DriverWatch
from cltrace_exporter.trouble import Trouble

_MOST_MARKS = 256
_STORED_EVENTS_READ = 1000
_PUBLISH_NS = SECOND // 5


class Health(Part):
    def __init__(
        self, store: Store, folder: Path, watch: DriverWatch, cards: Cards, series: SeriesSet
    ) -> None:
        self._folder = folder
        self._watch = watch
        self._cards = cards
        self._series = series
        self._publisher = files.Publisher(folder)
        self._trouble = Trouble(files.FILE_NAME)
        stored = store.progress("health").get("status")
        before = from_plain(
            stored or {"boot_id": None}, Status, f"{store.path}: the devices' health"
        )
        boot_id = current_boot_id()
        is_same_boot = same_boot(before.boot_id, boot_id)
        booted_wall_ns = time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        self._boot = Boot(boot_id, booted_wall_ns, was_watched=bool(is_same_boot))
        self._marks = self._saving = self._saved = before.marks
        self._marked_ns = self._published_ns = 0
        self._survey: Survey | None = None
        cards.known = dict(before.cards)
        self._drop_cleared()
        if is_same_boot is False:
            self._take_reboot()
        cards.take_stock()
        if stored is None:  # a store of version 1 has the events, but no marks
            events = store.events(newest=_STORED_EVENTS_READ)
            self.take_events(replace(event, historic=True) for event in events)

    def poll(self, now_ns: int) -> float:
        self._drop_cleared()
        for survey in self._watch.surveys()[-1:]:
            if survey is not self._survey:
                self._take_survey(survey)
        if now_ns - self._published_ns > _PUBLISH_NS:
            self._published_ns = now_ns
            self._publish()
        return REST_SECONDS

    def take_events(self, events: Iterable[DriverEvent]) -> None:
        before = self._marks
        for event in events:
            if mark := mark_of(event, self._boot, time.time_ns()):
                self._add(mark)
        if self._marks != before:
            self._marked_ns = time.monotonic_ns()
            self._publish()

    def _add(self, mark: Mark) -> None:
        """A device has one mark for each state and action, which keeps the first event's reason."""
        same = None
        others = []
        for each in self._marks:
            if (each.device, each.state, each.action) == (mark.device, mark.state, mark.action):
                same = each
            elif mark.event is None or each.event != mark.event:  # else the event has grown
                others.append(each)
        if same is None:
            _log("device marked", mark)
        else:
            first = mark if mark.event and same.event in (None, mark.event) else same
            follows_driver = same.follows_driver or mark.follows_driver
            new_id = mark.id if mark.event else same.id
            mark = replace(first, id=new_id, follows_driver=follows_driver)
        mark = replace(mark, was_on_bus=mark.was_on_bus or self._cards.sysfs.has(mark.device))
        self._marks = gravest_first([*others, mark])[:_MOST_MARKS]
        if mark.device != UNKNOWN_DEVICE and len(self._cards.known) < _MOST_MARKS:
            self._cards.known.setdefault(mark.device, Card())  # so that it reads `ok` afterwards

    def _drop(self, why: str, is_over: Callable[[Mark], bool]) -> None:
        over = [mark for mark in self._marks if is_over(mark)]
        self._marks = [mark for mark in self._marks if mark not in over]
        for mark in over:
            _log("device's mark ended", mark, why=why)
            self._watch.start_afresh(mark.device, needs_no_reset=not self._needs_reset())

    def _needs_reset(self) -> bool:
        return any(mark.action in NEED_RESET for mark in self._marks)

    def _drop_cleared(self) -> None:
        self._drop("an operator cleared it", lambda mark: files.is_cleared(self._folder, mark))

    def _take_reboot(self) -> None:
        cards = self._cards
        lost = [mark for mark in self._marks if mark.state == UNUSABLE and mark.was_on_bus]
        self._drop("the host was rebooted", lambda mark: mark.ends_with_reboot)
        for mark in lost:
            if not cards.sysfs.has(mark.device):
                reason = "the device is not on the PCI bus after a reboot"
                self._add(replace(mark, action=Action.REBOOT, reason=reason, follows_driver=False))
        marked = {mark.device for mark in self._marks}
        cards.known = {at: replace(c, index=None) for at, c in cards.known.items() if at in marked}

    def _take_survey(self, survey: Survey) -> None:
        self._survey = survey
        replaced = self._cards.learn({at: gpu.card for at, gpu in survey.gpus.items()})
        self._drop("the card was replaced", lambda mark: mark.device in replaced)
        fit = [at for at, gpu in survey.gpus.items() if gpu.recovery is Action.NONE]
        if survey.began_ns > self._marked_ns:  # an older one may not have seen the trouble
            self._drop("the driver needs no reset", lambda m: m.follows_driver and m.device in fit)
        for address, gpu in survey.gpus.items():
            if gpu.recovery is not None and gpu.recovery in NEED_RESET:
                is_reset = gpu.recovery is Action.RESET_GPU
                reason = f"the driver asks for a {'reset' if is_reset else 'reboot'}"
                given = (f"nvml+{survey.began_ns}", address, UNUSABLE, gpu.recovery, reason)
                self._add(Mark(*given, time.time_ns(), follows_driver=is_reset))

    def _status(self) -> Status:
        """With the devices that only traced programs have named."""
        cards = dict(self._cards.known)
        for label, name, *_ in self._series.values[metric.DEVICE_INFO]:
            # AMD's runtime leaves the domain out of an address.
            alias = Device(pci=label, pci_is_partial=label.startswith("0000:"))
            fitting = [label] if label in cards else list(filter(alias.is_at, self._cards.known))
            for device in () if label in (UNKNOWN_DEVICE, UNNAMED) else fitting or [label]:
                card = cards.get(device, Card())
                cards[device] = replace(card, name=card.name or name or None)
        return Status(self._boot.id, cards, self._marks, self._watch.blindness())

    def _publish(self) -> Status:
        status = self._status()
        try:
            self._publisher.publish(status)
        except OSError as error:
            remedy = "check the state folder and its space; till then `cltrace health` cannot tell"
            self._trouble.report(str(error), remedy)
        else:
            self._trouble.clear()
        return status

    def collect(self, gauges: Gauges) -> None:
        for each in self._publish().devices():
            for state in STATES:
                gauges.put(metric.DEVICE_HEALTH, (each.device, state), state == each.state, max)
            if each.state != OK:
                labels = (each.device, each.state, each.action.value, each.reason or "")
                gauges.put(metric.DEVICE_HEALTH_INFO, labels, 1, max)
            if each.uuid:
                index = "" if each.index is None else str(each.index)
                gauges.put(metric.DEVICE_IDENTITY, (each.device, each.uuid, index), 1, max)

    def save(self, store: Store, everything: bool) -> None:
        self._drop_cleared()
        self._saving = self._marks
        status = Status(self._boot.id, self._cards.known, self._marks)
        store.put_progress("health", {"status": to_plain(status)})

    def mark_saved(self) -> None:
        self._saved = self._saving

    def clean_up(self) -> None:
        self._cards.take_stock()
        with suppress(OSError):
            self._publisher.touch()
            # A clearing must outlast its mark, in the file and in the store.
            self._publish()
            if self._trouble.problem is None:
                files.forget_clearings(self._folder, [*self._marks, *self._saved])

    def close(self) -> None:
        self._publish()
        self._publisher.close()


def _log(event: str, mark: Mark, **more: str) -> None:
    facts = {"state": mark.state, "action": mark.action.value, "reason": mark.reason}
    structlog.get_logger().warning(event, device=mark.device, **facts, **more)
