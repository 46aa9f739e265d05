"""The exporter's main loop: one thread polls the parts, saves them together, and publishes."""

import time
from collections.abc import Callable

from cltrace._version import __version__
from cltrace.evidence.casebook import Casebook
from cltrace.store.store import COPIES_FOLDER
from cltrace_exporter.cards import Cards
from cltrace_exporter.delivery.announcer import Announcer
from cltrace_exporter.delivery.courier import Destination
from cltrace_exporter.delivery.dossiers import Dossiers
from cltrace_exporter.delivery.journal import Journal
from cltrace_exporter.delivery.spool import Spool
from cltrace_exporter.ingest import Ingest
from cltrace_exporter.ledger import Ledger
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.collector import PublishedMetrics
from cltrace_exporter.metrics.owners import OwnerLabel
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.metrics.tally import LongestRuns
from cltrace_exporter.parts.base import Part
from cltrace_exporter.parts.blind_spots import BlindSpotLog
from cltrace_exporter.parts.copies import Copies
from cltrace_exporter.parts.counters import Counters
from cltrace_exporter.parts.delivery import Delivery
from cltrace_exporter.parts.driver import DriverEvents
from cltrace_exporter.parts.hazards import Hazards
from cltrace_exporter.parts.health import Health
from cltrace_exporter.parts.incidents import Incidents
from cltrace_exporter.parts.persistence import Persistence
from cltrace_exporter.parts.processes import Processes
from cltrace_exporter.parts.retention import Retention
from cltrace_exporter.parts.run_times import RunTimes
from cltrace_exporter.parts.span_export import SpanExport
from cltrace_exporter.parts.usual_times import UsualTimes
from cltrace_exporter.parts.wall_clock import WallClock
from cltrace_exporter.recordings import Recordings
from cltrace_exporter.scrapes import Scrapes
from cltrace_exporter.settings import Settings
from cltrace_exporter.sources.sysfs import Sysfs
from cltrace_exporter.sources.watch import DriverWatch
from cltrace_exporter.spans import Spans

_SECOND = 1_000_000_000
_SAVE_NS = 5 * _SECOND
_URGENT_SAVE_NS = _SECOND // 5
_CLEAN_UP_NS = 10 * _SECOND
_MOST_SAVED_FOR_A_SCRAPE = 1000  # series; about 30 ms
# A stop takes 9 s at most, with the 2 s for jobs' spans. Docker allows 10.
_LAST_READING_SECONDS = 2.0
_LAST_SENDING_SECONDS = 5.0
_ONCE_SENDING_SECONDS = 120.0
_LAST_REST_SECONDS = 0.05


class Daemon:
    def __init__(self, settings: Settings, wall_clock: Callable[[], float] = time.time) -> None:
        self.settings = settings
        self.metrics = PublishedMetrics()
        self.last_round = time.monotonic()
        self._scrapes = Scrapes()
        self._stopping = False
        self._cleaned_up_at = -_CLEAN_UP_NS
        self._checkpointed_at = 0
        self._patience_seconds = _LAST_SENDING_SECONDS
        self._persistence = Persistence(settings.state_folder)
        store = self._persistence.store
        self._counters = Counters(store, wall_clock, settings.max_series)
        self._clock = WallClock(wall_clock, self._counters.series)
        cursor = store.progress("sources").get("cursor")
        watch = DriverWatch(
            kernel_log=settings.kernel_log,
            cursor=cursor,
            nvml=settings.nvml,
            has_no_log=settings.has_no_kernel_log,
        )
        self.nvml_pause = watch.nvml_pause
        self._spans = spans = Spans(settings.trace_share)
        self._journal = Journal(self._persistence, settings.node, self._clock.now)
        announcer = Announcer(self._journal, self._persistence, spans)
        casebook = Casebook(settings.watchdog_seconds)
        cards = Cards(watch, Sysfs(settings.sysfs))
        series = self._counters.series
        owner_label = OwnerLabel(series, settings.owner_label)
        self._ledger = Ledger(
            casebook, store, series, watch, announcer, cards, owner_label, settings.ignored
        )
        self._parts = self._make_parts(watch, spans, cards)
        self._publish()

    def _make_parts(self, watch: DriverWatch, spans: Spans, cards: Cards) -> list[Part]:
        """Each step takes them in this order, so evidence is read before it is judged."""
        settings = self.settings
        persistence = self._persistence
        clock = self._clock
        ledger = self._ledger
        counters = self._counters
        series = self._counters.series
        counters.follow(metric.LOG_LINES_LOST, watch.lines_lost)
        counters.follow(metric.SPANS_SENT, lambda: spans.sent)
        counters.follow(metric.SPANS_DROPPED, lambda: spans.dropped)
        recordings = Recordings(
            settings,
            persistence.store.progress("recordings"),
            lambda recording: ledger.stored_incidents(persistence.store, recording),
        )
        longest = LongestRuns(settings.max_series)
        blind_spots = BlindSpotLog(persistence.store.blind_spots())
        copies = Copies(settings.folder, settings.state_folder / COPIES_FOLDER, recordings)
        hazards = Hazards(ledger, series)
        ingest = Ingest(
            recordings, series, longest, spans, ledger, hazards, blind_spots, copies, clock.now
        )
        destinations = self._destinations(Dossiers(ledger, persistence, blind_spots), copies)
        self._delivery = Delivery(destinations, self._journal, persistence.store, series)
        retention = Retention(
            settings,
            clock.cautious_now,
            series,
            recordings,
            copies,
            blind_spots,
            ledger,
            persistence,
            self._delivery,
        )
        health = Health(persistence.store, settings.state_folder, watch, cards, series)
        return [
            clock,
            health,
            DriverEvents(watch, ledger, recordings, health, copies),
            Processes(recordings, ingest, after_each=self._checkpoint_if_urgent),
            Incidents(ledger, series, settings.watchdog_seconds),
            ledger.announcer,
            self._journal,
            self._delivery,
            hazards,
            RunTimes(longest, ledger.casebook),
            UsualTimes(recordings, ledger),
            ledger.recent,
            SpanExport(spans),
            blind_spots,
            copies,
            counters,
            retention,
            persistence,
        ]

    def _destinations(self, dossiers: Dossiers, copies: Copies) -> list[Destination]:
        settings = self.settings
        spans = self._spans
        found: list[Destination] = []
        if settings.spool:
            found.append(Spool(settings.spool, settings.spool_mb, self._journal, dossiers, copies))
        if spans.for_logs or spans.for_incidents:
            from cltrace_exporter.delivery import otlp

            if spans.for_logs:
                found.append(otlp.Logs(spans.for_logs))
            if spans.for_incidents:
                found.append(otlp.IncidentSpans(spans.for_incidents, dossiers, spans.count))
        return found

    def run(self, after_round: Callable[[], None]) -> None:
        while not self._stopping:
            rest = self.round()
            after_round()
            deadline = time.monotonic() + rest
            while not self._stopping and self._scrapes.wait_for_one(deadline - time.monotonic()):
                if self._scrapes.are_waiting:
                    self._checkpoint()

    def run_once(self) -> None:
        """Until all that is there has been read and judged, or until a stop."""
        self._catch_up(lambda: self._stopping)
        if not self._stopping:
            self._patience_seconds = _ONCE_SENDING_SECONDS

    def read_the_rest(self) -> None:
        """After a stop: a process that was ended along with the exporter has only just failed."""
        deadline = time.monotonic() + _LAST_READING_SECONDS
        self._catch_up(lambda: time.monotonic() > deadline, (Processes,))

    def _catch_up(
        self, is_over: Callable[[], bool], kinds: tuple[type[Part], ...] = (Part,)
    ) -> None:
        for part in self._parts:
            part.hurry()
        waited_for = [part for part in self._parts if isinstance(part, kinds)]
        rest = self.round()
        while any(part.is_behind for part in waited_for) and not is_over():
            time.sleep(min(rest, _LAST_REST_SECONDS))
            rest = self.round()

    @property
    def shortfalls(self) -> list[str]:
        """After `close`: what was asked for and has not been done."""
        store = self._persistence.trouble.problem
        return [*self._spans.problems, *self._delivery.undelivered, *([store] if store else [])]

    def round(self) -> float:
        """Returns how long to rest before the next."""
        began = time.monotonic_ns()
        rest = min(part.poll(began) for part in self._parts)
        self.last_round = time.monotonic()
        now = time.monotonic_ns()
        if self._is_urgent() or now - self._persistence.tried_at_ns > _SAVE_NS:
            self._checkpoint()
        if now - self._cleaned_up_at > _CLEAN_UP_NS:
            self._cleaned_up_at = now
            for part in self._parts:
                part.clean_up()
        return rest

    def freshen(self, patience: float = 1.0) -> None:
        """From a scrape's thread: have the latest counts stored and published."""
        self._scrapes.wait_for_answer(patience)

    def stop(self) -> None:
        """Safe in a signal handler: it takes no lock, and the loop never rests long."""
        self._stopping = True

    def close(self) -> None:
        for part in self._parts:
            part.flush()
        self._ledger.has_news = True
        self._save()
        self._delivery.drain(self._patience_seconds)
        self._save()
        for part in self._parts:
            part.close()

    def _is_urgent(self) -> bool:
        return self._scrapes.are_waiting or self._ledger.has_news

    def _checkpoint_if_urgent(self, now_ns: int) -> None:
        if self._is_urgent() and now_ns - self._checkpointed_at > _URGENT_SAVE_NS:
            self._checkpoint()

    def _checkpoint(self) -> None:
        """Scrapes see only what was saved, so that no counter is lower after a restart."""
        with self._scrapes.answering():
            self._ledger.judge(time.monotonic_ns())
            self._checkpointed_at = time.monotonic_ns()
            is_put_off = self._can_put_off_saving()
            if not is_put_off:
                self._save()
            if self._scrapes.are_waiting:
                self._publish(as_saved=is_put_off)

    def _can_put_off_saving(self) -> bool:
        """Rather than wait for a long save, a scrape takes the counts of a few seconds ago."""
        return (
            self._counters.series.unsaved > _MOST_SAVED_FOR_A_SCRAPE
            and not self._ledger.has_news
            and time.monotonic_ns() - self._persistence.tried_at_ns < _SAVE_NS
            and self._persistence.trouble.problem is None
        )

    def _save(self) -> None:
        self._counters.catch_up()
        durable = self._ledger.has_news
        self._ledger.has_news = False
        self._persistence.commit(self._parts, durable)
        self._ledger.trim()

    def _publish(self, as_saved: bool = False) -> None:
        gauges = Gauges(self._counters.series)
        for part in self._parts:
            part.collect(gauges)
        gauges.put(metric.LAST_ROUND, (), self._clock.now() - (time.monotonic() - self.last_round))
        gauges.put(metric.EXPORTER_INFO, (__version__,), 1)
        gauges.put_info(metric.LINK_INFO, [(self.settings.external_url,)])
        self.metrics.publish(self._counters.series, gauges.values, as_saved)
