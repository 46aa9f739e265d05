"""`--spool`: a bundle for each incident, in a folder of bounded size, for any uploader."""

import os
import re
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cltrace.detect.facts import Peers
from cltrace.errors import CltraceError
from cltrace.output import replacing, sync_folder
from cltrace.recording.reader import Recording, RecordingError
from cltrace.store import bundle, context
from cltrace.store.journal import DRAFT, INCIDENT, REVISION, Entry
from cltrace_exporter.delivery.courier import Receipt
from cltrace_exporter.delivery.dossiers import Background, Dossier, Dossiers
from cltrace_exporter.delivery.journal import Journal
from cltrace_exporter.parts.copies import Copies

MOST_BUNDLES = 10_000
# A recording is most of a bundle, and one process can have thousands of refused calls.
REFUSALS_WITH_RECORDING = 4
_WRITTEN_AT_ONCE = 8
_RECORDINGS_REMEMBERED = 10_000
# An uploader that copies leaves no sign of it, so only a young bundle's removal is a loss.
_YOUNG_SECONDS = 86_400
_OWN_NAME = re.compile(r"[0-9a-f]{16}\.zip")


@dataclass(frozen=True)
class _Order:
    key: str
    dossier: Dossier | None = None  # without one, its bundle is removed
    background: Background | None = None
    recording: Callable[[], Recording] | None = None


class Spool:
    name = "spool"
    topics: Collection[str] = (DRAFT, INCIDENT, REVISION)
    at_once = 32
    remedy = "check --spool and /tmp, and their space"

    def __init__(
        self,
        folder: Path,
        most_mb: float,
        journal: Journal,
        dossiers: Dossiers,
        copies: Copies,
    ) -> None:
        self._folder = folder
        self._most_bytes = most_mb * 2**20
        self._journal = journal
        self._dossiers = dossiers
        self._copies = copies
        self._drafted_to = 0  # a position
        self._with_recording: dict[str, list[str]] = {}  # incidents, by recording
        for left in folder.glob(".cltrace-*.part"):
            with suppress(OSError):
                left.unlink()

    def prepare(self, entries: list[Entry]) -> Callable[[], Receipt]:
        """Drafts overtake all else, since they take milliseconds. A recording can take a second."""
        position = max(self._drafted_to, entries[0].position - 1)
        if drafts := self._journal.after(position, (DRAFT,), _WRITTEN_AT_ONCE):
            latest = {entry.line["id"]: entry for _, entry in drafts if entry}
            found = filter(None, map(self._order, latest.values()))
            return partial(self._write_drafts, list(found), drafts[-1][0])
        settled = {x.line["id"]: x for x in entries if x.topic != DRAFT}  # the last of each
        orders: list[_Order | None] = []
        for passed, entry in enumerate(entries, 1):
            if settled.get(entry.line["id"]) is entry:
                orders.append(order := self._order(entry))
                if len(orders) == _WRITTEN_AT_ONCE or (order and order.recording):
                    return partial(self._write_settled, orders, passed)
        return partial(self._write_settled, orders, len(entries))

    def close(self) -> None:
        pass

    def _order(self, entry: Entry) -> _Order | None:
        key = entry.line["id"]
        if entry.line.get("withdrawn"):
            return _Order(key)
        if (dossier := self._dossiers.of(key)) is None:
            return _Order(key) if entry.may_be_withdrawn else None
        facts = dossier.facts
        facts = replace(facts, host=replace(facts.host, peers=entry.peers or Peers()))
        is_whole = entry.topic != DRAFT or self._path(key).exists()
        recording = self._copies.opener(facts) if is_whole and self._has_turn(dossier) else None
        background = self._dossiers.background(dossier, is_whole=recording is not None)
        return _Order(key, replace(dossier, facts=facts), background, recording)

    def _has_turn(self, dossier: Dossier) -> bool:
        facts = dossier.facts
        if facts.on_device:
            return True
        had = self._with_recording.setdefault(facts.recording, [])
        if facts.id not in had and len(had) < REFUSALS_WITH_RECORDING:
            had.append(facts.id)
        if len(self._with_recording) > _RECORDINGS_REMEMBERED:
            del self._with_recording[next(iter(self._with_recording))]
        return facts.id in had

    def _write_drafts(self, orders: list[_Order], position: int) -> Receipt:
        for order in orders:
            self._write(order)
        self._drafted_to = position
        return Receipt(passed=0, lost=self._make_room())

    def _write_settled(self, orders: list[_Order | None], passed: int) -> Receipt:
        """None stands for an incident that has left the store."""
        for order in filter(None, orders):
            self._write(order)
        gone = orders.count(None)
        return Receipt(passed, sent=len(orders) - gone, lost=gone + self._make_room())

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.zip"

    def _write(self, order: _Order) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if order.dossier is None or order.background is None:
                self._path(order.key).unlink(missing_ok=True)
                return
            with replacing(self._path(order.key)) as target:
                self._pack(order.dossier, order.background, order.recording, target)
                if order.recording and target.stat().st_size > self._most_bytes / 4:
                    self._pack(order.dossier, order.background, None, target)
            sync_folder(self._folder)
        except OSError as error:
            raise CltraceError(f"{error.filename or self._folder}: {error.strerror}") from error

    def _pack(
        self,
        dossier: Dossier,
        background: Background,
        open_recording: Callable[[], Recording] | None,
        target: Path,
    ) -> None:
        with bundle.writing(target) as (store, folder):
            store.put_incident(dossier.facts, dossier.incident, dossier.calls)
            store.put_events(dossier.incident.driver_events)
            store.put_hazards(background.hazards, lambda hazard: hazard.is_above_possible)
            store.put_sizes(background.sizes)
            store.put_uncounted(background.uncounted)
            store.put_blind_spots({dossier.facts.recording: background.blind_spots})
            store.put_progress("settings", {"watchdog_seconds": background.watchdog_seconds})
            context.put_origin(store, replace(self._journal.origin, wall_ns=time.time_ns()))
            if open_recording:
                # If it has gone or is damaged, the facts and the calls still explain the incident.
                with suppress(RecordingError), open_recording() as recording:
                    bundle.add_recording(folder, recording)

    def _make_room(self) -> int:
        """The oldest go, but never the newest. Returns how many of them were young."""
        bundles = []
        for each in os.scandir(self._folder) if self._folder.exists() else ():
            with suppress(FileNotFoundError):  # the uploader has just taken it
                if _OWN_NAME.fullmatch(each.name):
                    bundles.append((each.stat().st_mtime, each.stat().st_size, each.path))
        used = lost = 0
        for kept, (written, size, path) in enumerate(sorted(bundles, reverse=True)):
            used += size
            if kept and (used > self._most_bytes or kept >= MOST_BUNDLES):
                with suppress(FileNotFoundError):
                    os.unlink(path)
                    lost += time.time() - written < _YOUNG_SECONDS
        return lost
