"""Drives `Spans` as the daemon does, without the daemon."""

from cltrace.evidence.evidence import Evidence
from cltrace.recording.reader import Recording
from cltrace.recording.stream import Stream
from cltrace_exporter.spans import building


def feed_batches(spans, lab, from_seq=1):
    """Records before `from_seq` are kept from it, as after a restart."""
    for path in lab.recordings():
        with Recording(path) as recording:
            stream = Stream(recording)
            while stream.read(until=from_seq) is not None:
                pass
            for batch in stream.to_the_present():
                spans.send_batch(recording, batch)
            spans.forget(recording)


def send_incident(spans, facts, incident, calls):
    backend = spans.for_incidents
    made = building.of_incident(backend, facts, incident, calls, spans.place_of(facts))
    accepted = backend.export(made).accepted
    spans.count(accepted, len(made) - accepted)


def feed(spans, lab, from_seq=1):
    feed_batches(spans, lab, from_seq)
    with Evidence(lab.folder, print) as evidence:
        casebook = evidence.casebook
        for each in casebook.incidents() if spans.for_incidents else ():
            send_incident(spans, casebook.facts[each.id], each, evidence.calls_before(each.id))
    spans.close()
    return spans
