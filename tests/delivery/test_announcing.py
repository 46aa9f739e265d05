"""What the exporter logs, and sends as logs."""

import pytest
from structlog.testing import capture_logs

from cltrace.diagnosis.ignoring import Ignored
from cltrace.recording import apis, layout
from cltrace_exporter.delivery import announcer
from tests.delivery.nodes import explain, xid_line

IN_A_POD = {"owner_clues": {"in_kubernetes": "true"}}


def said(log, event):
    return [{k: v for k, v in x.items() if k != "log_level"} for x in log if x["event"] == event]


def test_an_incident_a_hazard_and_a_driver_event_are_whole_and_name_the_node(node, receiver):
    with capture_logs() as log:
        node.start()
        process = node.process()
        process.hazard("growing_memory", amount=2**29, allocations=[{"site": process.site}])
        process.end()
        node.fault(**IN_A_POD)
        node.until(lambda: len(receiver.logs) == 3 and receiver.named("incident"))
        node.stop()

    (line,) = said(log, "incident")
    assert [line["incident"]] == explain(node.lab.state)
    assert (line["node"], line["incident"]["node"], line["incident"]["host"]) == (
        "gpu1",
        "gpu1",
        "pod-1",
    )
    assert (line["cause"], line["confidence"], line["revision"]) == ("kernel_fault", "confirmed", 0)
    (hazard,), (event,) = said(log, "hazard"), said(log, "driver event")
    assert (hazard["node"], hazard["hazard"]["node"]) == ("gpu1", "gpu1")
    assert hazard["hazard"]["advice"]
    assert (event["node"], list(event["driver_event"]["lines"])) == ("gpu1", [xid_line(31)])
    assert receiver.lines("incident")[0]["incident"] == explain(node.lab.state)[0]
    assert receiver.lines("hazard") == [hazard]
    assert {each.attributes["node"] for each in receiver.logs} == {"gpu1"}
    (span,) = receiver.named("incident")
    assert (span.attributes["node"], span.resource["k8s.node.name"]) == ("gpu1", "gpu1")


def test_a_late_line_is_a_revision_and_a_restart_says_nothing_again(node, receiver):
    node.start()
    node.fault(xid=None)
    node.work()
    node.start()  # a stop announces what is not settled yet
    assert [(x["revision"], x["confidence"]) for x in receiver.lines("incident")] == [(0, "likely")]
    node.log(xid_line(31))
    node.until(lambda: receiver.lines("incident")[1:])
    node.once()

    assert [(x["revision"], x["confidence"]) for x in receiver.lines("incident")[1:]] == [
        (1, "confirmed")
    ]
    assert len(receiver.named("incident")) == 1
    assert explain(node.spool)[0]["confidence"] == "confirmed"


@pytest.mark.parametrize("wait_ns", [0, 10**12])
def test_repeats_wait_for_one_revision_or_for_the_stop(node, monkeypatch, wait_ns):
    process = node.process()
    with capture_logs() as log:
        node.start()
        monkeypatch.setattr(announcer, "_FIRST_WAIT_NS", wait_ns)
        for repeats in range(1, 5):
            process.refuse("warp", code=-54)
            node.until(
                lambda n=repeats: (
                    [x["repeats"] for x in explain(node.lab.state)] == [n] or node.daemon._save()
                )
            )
        before = [x["incident"]["repeats"] for x in said(log, "incident")]
        process.end()
        node.stop()
    assert before == ([1] if wait_ns else [1, 2, 3, 4])
    assert said(log, "incident")[-1]["incident"]["repeats"] == 4


def test_an_ignored_incident_stays_on_the_node(node, receiver):
    node.refusals(1)
    assert node.once(ignored=Ignored.parse(["launch_limits"])) == []
    assert (len(explain(node.lab.state)), receiver.logs, node.bundles()) == (1, [], [])


@pytest.mark.parametrize(
    ("clues", "expected"),
    [
        ({}, "pod-1"),
        ({"NODE_NAME": "built-in"}, "pod-1"),
        ({"in_kubernetes": "true"}, None),
        ({"in_kubernetes": "true", "NODE_NAME": "gpu7"}, "gpu7"),
    ],
)
def test_without_an_exporter_a_pod_must_be_told_its_node(node, clues, expected):
    node.fault(owner_clues=clues)
    assert explain(node.lab.folder)[0]["node"] == expected


def test_another_machines_recording_keeps_its_own_name(node):
    node.fault(xid=None, boot_id="0" * 32, host="gpu9")
    node.start()
    node.stop()
    assert explain(node.lab.state)[0]["node"] == "gpu9"


@pytest.mark.parametrize(
    ("settings", "identity", "confidence"),
    [
        ({"has_no_kernel_log": True}, {}, "possible"),
        ({}, IN_A_POD, "likely"),  # the node's log was read, and shows no reset
    ],
)
def test_a_sidecar_does_not_call_a_dead_context_a_likely_fault(
    node, settings, identity, confidence
):
    node.start(**settings)
    node.fault(xid=None, **identity)
    node.until(node.bundles)
    sources = {each["source"] for each in node.series("cltrace_source_up")}
    (incident,) = explain(node.spool)
    assert incident["confidence"] == confidence
    assert ("over another process" in " ".join(incident["evidence"])) == bool(settings)
    assert ('source="kernel_log"' in node.daemon.metrics.page().decode()) != bool(settings)
    assert "store" in sources


def test_a_build_that_ends_after_all_is_withdrawn_and_is_no_loss(node, receiver):
    process = node.process()
    build = process.begin(apis.NUMBERS["clBuildProgram"])
    node.start(stall_seconds=0.01)
    process.beat()
    process.cells[layout.HEARTBEAT] += 3600 * 10**9
    node.until(lambda: node.bundles() and receiver.logs)
    process.end_call(build)
    process.end()
    assert node.once() == []
    said_of_it = [(x["cause"], x.get("withdrawn")) for x in receiver.lines("incident")]
    assert said_of_it == [("long_build", None), ("long_build", True)]
    assert node.bundles() == []
