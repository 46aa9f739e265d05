"""Turns records and incidents into OpenTelemetry spans, and sends them by OTLP."""

from cltrace.diagnosis.facts import Facts
from cltrace.diagnosis.incident import Incident
from cltrace.recording.assembler import Batch
from cltrace.recording.calls import Call
from cltrace.recording.reader import Recording


class Spans:
    """Called from the main loop, which it must never hold up."""

    def __init__(self, share: float) -> None:
        self.sent = self.dropped = 0

    def send_batch(self, recording: Recording, batch: Batch) -> None:
        """Every new batch of every recording, in order."""

    def send_incident(self, facts: Facts, incident: Incident, calls: list[Call]) -> None:
        """Once for each incident, when its verdict has settled."""

    def forget(self, recording: Recording) -> None:
        """The recording has ended."""

    def close(self) -> None:
        """Send what is queued, within a few seconds."""
