"""The bounded queue, and the thread that builds and sends healthy jobs' spans from it.

The SDK's batch processor takes only finished spans, has no priorities and counts no drops.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, NamedTuple

from opentelemetry.sdk.trace import ReadableSpan

from cltrace_exporter.spans.backend import Answer, Backend
from cltrace_exporter.spans.config import OtlpConfig
from cltrace_exporter.trouble import Trouble

Build = Callable[[Any], Iterable[ReadableSpan]]

_CLOSING_SECONDS = 2.0
# Building spans holds the GIL, so the thread leaves the main loop three quarters of the time.
_REST_PER_WORK = 3


class Priority(IntEnum):
    """Earlier ones are sent first, and push later ones out of a full queue."""

    JOB = 0
    CALL = 1


class _Entry(NamedTuple):
    items: Any  # a list or an array; `build` makes one span of each, from any slice of them
    build: Build


class Outbox:
    def __init__(self, backend: Backend, config: OtlpConfig) -> None:
        self.sent = self.dropped = 0
        self._backend, self._config = backend, config
        self._entries: list[deque[_Entry]] = [deque() for _ in Priority]
        self._queued = [0] * len(Priority)
        self._in_flight = 0
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._trouble = Trouble("the OTLP backend")
        self._thread = threading.Thread(target=self._work, name="spans", daemon=True)
        self._thread.start()

    def count(self, sent: int, dropped: int) -> None:
        """For spans that left by another way."""
        with self._changed:
            self.sent += sent
            self.dropped += dropped

    def admit(self, priority: Priority, wanted: int) -> int:
        """How many of these `put` has room for. The rest are counted as dropped."""
        with self._changed:
            taken = min(wanted, self._config.queue_size - sum(self._queued[: priority + 1]))
            self.dropped += wanted - taken
            return taken

    def put(self, priority: Priority, items: Any, build: Build) -> None:
        with self._changed:
            if len(items):
                self._entries[priority].append(_Entry(items, build))
                self._queued[priority] += len(items)
            excess = sum(self._queued) - self._config.queue_size
            self.dropped += max(0, excess)
            self._take(excess, reversed(Priority))
            if self._is_due():
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing.set()
            self._changed.notify()
        self._thread.join(_CLOSING_SECONDS)
        with self._changed:
            self.dropped += self._in_flight + sum(self._queued)
            self._take(sum(self._queued), Priority)
            self._in_flight = 0
        self._backend.close()

    def _take(self, count: int, order: Iterable[Priority]) -> list[_Entry]:
        taken = []
        for priority in order:
            entries = self._entries[priority]
            while entries and count > 0:
                items, build = entries.popleft()
                if len(items) > count:
                    entries.appendleft(_Entry(items[count:], build))
                    items = items[:count]
                taken.append(_Entry(items, build))
                self._queued[priority] -= len(items)
                count -= len(items)
        return taken

    def _is_due(self) -> bool:
        return self._closing.is_set() or sum(self._queued) >= self._config.batch_size

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(self._is_due, self._config.delay_seconds)
                entries = self._take(self._config.batch_size, Priority)
                self._in_flight = sum(len(entry.items) for entry in entries)
                if not entries and self._closing.is_set():
                    return
            if entries:
                began = time.thread_time()
                self._send(entries)
                self._closing.wait((time.thread_time() - began) * _REST_PER_WORK)

    def _send(self, entries: list[_Entry]) -> None:
        try:
            spans = [span for items, build in entries for span in build(items)]
            answer = self._backend.export(spans)
        except Exception as error:  # one bad batch must not end the thread
            answer = Answer(0, f"{type(error).__name__}: {error}")
        with self._changed:
            if not self._in_flight:  # `close` has given up on these, and counted them
                return
            self.sent += answer.accepted
            self.dropped += self._in_flight - answer.accepted
            self._in_flight = 0
        if answer.problem is None:
            self._trouble.clear()
        elif self._trouble.problem is None:  # its wording changes from try to try
            self._trouble.report(
                answer.problem, "check the backend; jobs' spans are dropped and counted"
            )
