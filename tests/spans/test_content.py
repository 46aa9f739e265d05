"""Which spans are made, and what they say."""

import json

import pytest

from cltrace_exporter.spans import Spans
from tests.spans.conftest import TRACER
from tests.spans.feeding import feed
from tests.support import cases
from tests.support.programs import crash
from tests.support.waiting import wait_for

LAUNCH = "clEnqueueNDRangeKernel"


@pytest.fixture
def sent(worked, receiver):
    feed(Spans(1.0, receiver.env), worked)
    return receiver


def healthy(receiver):
    return [s for s in receiver.spans if s.trace not in {i.trace for i in receiver.named("incid")}]


def test_a_job_is_a_span_and_its_calls_and_inner_jobs_are_its_children(sent):
    (frame,), (tile,) = sent.named("frame"), sent.named("tile")
    assert (frame.parent, frame.attributes["cltrace.job.size"]) == ("", 7)
    assert {s.attributes["cltrace.job.item"] for s in (frame, *sent.children(tile))} == {"a.tif"}
    assert {span.name for span in sent.children(frame)} == {f"{LAUNCH} load", "tile"}
    assert {span.name for span in sent.children(tile)} == {f"{LAUNCH} blur", "clWaitForEvents"}
    assert all(frame.start <= s.start <= s.end <= frame.end for s in sent.children(frame))
    assert (frame.failed, sent.named("raising")[0].failed) == (False, True)


def test_a_call_has_its_true_times_sizes_and_status(sent, worked):
    (span,) = [span for span in healthy(sent) if span.name == f"{LAUNCH} load"]
    (call,) = worked.calls("--kernel", "load")
    assert worked.began < span.start < span.end <= span.events["status polled"] < worked.ended
    assert span.end - span.start == call["end_ns"] - call["start_ns"]
    expected = {
        "opencl.bytes": 4096,
        "opencl.work_items": 64,
        "opencl.code": 0,
        "opencl.event.status": "complete",
    }
    assert expected.items() <= span.attributes.items()
    assert span.attributes["code.file.path"].endswith("app.py")
    assert (span.resource["service.name"], span.resource["process.pid"]) == ("app", call["pid"])


def test_the_applications_span_is_the_parent(sent, worked):
    children = {s.name for s in sent.spans if (s.trace, s.parent) == worked.spans["request"]}
    assert children == {f"{LAUNCH} sharpen", "clWaitForEvents", "resample"}


def test_calls_outside_jobs_and_under_an_unsampled_span_are_not_sent(sent):
    assert not {"unsampled", f"{LAUNCH} store"} & {span.name for span in healthy(sent)}
    assert not sent.named("unsampled")


def test_an_expected_error_is_no_error(sent):
    (probe,) = [s for s in sent.children(sent.named("resample")[0]) if s.name == "clCreateBuffer"]
    assert (probe.failed, probe.attributes["opencl.code"]) == (False, -61)


def test_an_incident_is_sent_with_its_calls_whatever_the_sampling(worked, receiver):
    spans = feed(Spans(0.0, receiver.env), worked)
    (incident,) = receiver.named("incident")
    calls = receiver.children(incident)
    assert (incident.trace, incident.parent) == worked.spans["quiet"]
    assert (spans.sent, spans.dropped) == (len(calls) + 1, 0) == (len(receiver.spans), 0)
    assert incident.attributes["cltrace.incident.id"] == worked.explain()[0]["id"]
    assert all(incident.start <= call.start <= call.end <= incident.end for call in calls)
    (failed,) = [call for call in calls if call.failed]
    assert failed.name == f"{LAUNCH} blend"
    for span in (incident, failed):
        assert span.failed
        assert span.attributes["error.type"] == "CL_INVALID_WORK_GROUP_SIZE"
        assert span.attributes["opencl.code"] == -54


def test_a_replay_from_any_point_makes_no_new_span(worked, receiver):
    def replay(from_seq):
        receiver.spans.clear()
        feed(Spans(1.0, receiver.env), worked, from_seq)
        return {(s.name, s.trace, s.id, s.parent, s.start, s.end) for s in receiver.spans}

    first = replay(1)
    assert len(first) == len({ids[2] for ids in first}) == len(receiver.spans)
    assert replay(1) == first
    in_the_inner_job = worked.calls("--kernel", "blur")[0]["id"]
    later = replay(in_the_inner_job)
    assert later <= first
    # The launch before it comes again only if it had not yet been seen to end.
    assert {name for name, *_ in first - later} <= {f"{LAUNCH} load"}
    assert replay(in_the_inner_job + 8) < first


def test_a_share_of_many_jobs_is_sent_whole_and_by_trace_id(lab, receiver):
    lab.run(
        """
        for _ in range(5000):
            with cltrace.job("small"):
                launch("blur")
        queue.finish()
        """
    )
    spans = feed(Spans(0.1, receiver.env), lab)
    jobs = receiver.named("small")
    assert 350 < len(jobs) < 650  # seven standard deviations
    assert all(int(job.trace[16:], 16) < 0.1 * 2**64 for job in jobs)
    assert sorted(call.parent for call in receiver.named(LAUNCH)) == sorted(j.id for j in jobs)
    assert spans.dropped == 0


def test_a_death_finds_the_applications_span_and_shows_what_was_open(lab, receiver):
    program = """
with tracer.start_as_current_span("request") as span, cltrace.job("frozen"):
    launch("warp")
    tell("request", span)
    queue.finish()
"""
    with lab.running(TRACER + program, env=cases.gpu(lab, slow_kernel="warp")) as process:
        _, *request = json.loads(process.stdout.readline())
        wait_for(lambda: lab.calls()[-1]["api"] == "clFinish", "the wait to begin")
        crash(process)
    feed(Spans(1.0, receiver.env), lab)
    (incident,), (job,) = receiver.named("incident"), receiver.named("frozen")
    assert [incident.trace, incident.parent] == [job.trace, job.parent] == request
    assert (incident.attributes["error.type"], job.attributes["cltrace.job.finished"]) == (
        "death",
        False,
    )
    for parent in (incident, job):
        calls = {span.name: span.attributes for span in receiver.children(parent)}
        assert calls["clFinish"]["cltrace.call.returned"] is False
        assert calls[f"{LAUNCH} warp"]["opencl.event.status"] == "pending"
