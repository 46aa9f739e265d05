"""Drives `Spans` as the daemon does, without the daemon."""

from cltrace.evidence.evidence import Evidence
from cltrace.recording.reader import Recording
from cltrace.recording.stream import Stream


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


def feed_incidents(spans, lab):
    with Evidence(lab.folder, print) as evidence:
        casebook = evidence.casebook
        for each in casebook.incidents():
            spans.send_incident(casebook.facts[each.id], each, evidence.calls_before(each.id))


def feed(spans, lab, from_seq=1):
    feed_batches(spans, lab, from_seq)
    feed_incidents(spans, lab)
    spans.close()
    return spans
