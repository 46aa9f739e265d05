"""Turns records into OpenTelemetry spans, and opens the OTLP backends that the variables name."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

import structlog

from cltrace.detect.facts import Facts
from cltrace.errors import CltraceError
from cltrace.recording.assembler import Batch
from cltrace.recording.reader import Recording
from cltrace.store.journal import SpanPlace
from cltrace.text import printable
from cltrace_exporter.spans.config import LOGS, TRACES, OtlpConfig
from cltrace_exporter.spans.variables import read_config

if TYPE_CHECKING:
    from cltrace_exporter.spans.backend import Backend
    from cltrace_exporter.spans.sender import Sender


class Spans:
    """Called from the main loop, which it must never hold up."""

    def __init__(self, share: float, environment: Mapping[str, str] = os.environ) -> None:
        self._sender: Sender | None = None
        self.for_incidents: Backend | None = None
        self.for_logs: Backend | None = None
        self.problems: list[str] = []  # why something that was asked for is off
        for signal, name in ((TRACES, "spans"), (LOGS, "logs")):
            try:
                if config := read_config(environment, signal):
                    self._turn_on(config, share)
                    more = {"share": share} if signal == TRACES else {}
                    structlog.get_logger().info(f"sending {name}", protocol=config.protocol, **more)
            except (CltraceError, ImportError, ValueError) as error:
                structlog.get_logger().error(f"{name} are off", problem=printable(str(error)))
                self.problems.append(f"{name} are off: {error}")

    def _turn_on(self, config: OtlpConfig, share: float) -> None:
        # Only now: with both off, OpenTelemetry is not even imported.
        from cltrace_exporter.spans import backend, sender

        if config.signal == LOGS:
            self.for_logs = backend.Backend(config)
        else:
            self.for_incidents = backend.Backend(config)
            self._sender = sender.Sender(config, share)

    @property
    def sent(self) -> int:
        return self._sender.outbox.sent if self._sender else 0

    @property
    def dropped(self) -> int:
        return self._sender.outbox.dropped if self._sender else 0

    def count(self, sent: int, dropped: int) -> None:
        """From any thread, for the spans of incidents."""
        if self._sender:
            self._sender.outbox.count(sent, dropped)

    def send_batch(self, recording: Recording, batch: Batch) -> None:
        """Every new batch of every recording, in order."""
        if self._sender:
            self._sender.send_batch(recording, batch)

    def place_of(self, facts: Facts) -> SpanPlace | None:
        return self._sender.place_of(facts) if self._sender else None

    def forget(self, recording: Recording) -> None:
        """The recording has ended."""
        if self._sender:
            self._sender.forget(recording)

    def close(self) -> None:
        """Send what is queued, within a few seconds."""
        if self._sender:
            self._sender.outbox.close()
