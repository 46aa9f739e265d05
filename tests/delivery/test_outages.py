"""An entry is delayed or counted as lost, and never dropped unseen."""

import pytest

from cltrace.store.encoding import StoreError
from cltrace.store.store import Store
from tests.delivery.nodes import explain


def ids(receiver):
    return sorted(line["id"] for line in receiver.lines("incident"))


@pytest.mark.parametrize("status", [503, 401, 400])
def test_all_waits_through_a_failing_backend_and_a_restart(node, receiver, status):
    """400 is also what a wrong address gives, so it loses nothing before anything has worked."""
    receiver.status = status
    node.refusals(3)
    logs, spans = node.once(spool=None)
    assert logs.startswith("logs: 3 entries kept for the next run")
    assert spans.startswith("spans: 3 entries kept")
    node.start(spool=None)
    assert (node.value("backlog", "logs"), node.value("lost_total", "logs")) == (3, 0)
    assert node.value("backlog_age_seconds", "spans") > 0

    receiver.status = 200
    node.until(lambda: node.value("sent_total", "logs") + node.value("sent_total", "spans") == 6)
    assert node.value("backlog", "logs") == node.value("backlog_age_seconds", "logs") == 0
    assert node.once(spool=None) == []
    assert ids(receiver) == sorted(each["id"] for each in explain(node.lab.state))
    assert len(receiver.named("incident")) == 3


def test_an_entry_that_is_refused_for_good_is_counted_and_holds_up_no_other(node, receiver):
    receiver.status_for = lambda body: (
        413 if b"kernel1" in body and b"cltrace.event" in body else 200
    )
    node.refusals(3)
    assert node.once(spool=None) == ["logs: 1 entry lost"]
    assert len(ids(receiver)) == 2
    node.start(spool=None)
    assert node.value("lost_total", "logs") == 1


def test_what_the_backend_leaves_out_of_a_request_is_counted(node, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    receiver.rejecting = 1
    node.refusals(1)
    assert node.once(spool=None) == ["logs: 1 entry lost"]


def test_what_leaves_a_full_store_unsent_is_counted(node, receiver):
    receiver.status = 401
    node.refusals(5)
    node.once(spool=None)
    node.start(spool=None, state_mb=0.02)
    lost, waiting = node.value("lost_total", "logs"), node.value("backlog", "logs")
    assert lost > 0
    assert lost + waiting == 5


def test_a_store_that_cannot_be_written_keeps_nothing_on_the_node(node, receiver, monkeypatch):
    def full(*_):
        raise StoreError("database or disk is full")

    node.start(spool=None)
    monkeypatch.setattr(Store, "put_incident", full)
    node.refusals(1)
    node.until(lambda: ids(receiver) and receiver.named("incident"))
    assert explain(node.lab.state) == []


def test_a_damaged_entry_is_counted_and_passed(node, receiver):
    receiver.status = 401
    node.refusals(2)
    node.once(spool=None)
    store = Store(node.lab.state / "incidents.sqlite", writable=True)
    with store, store.transaction(durable=False):
        first = "SELECT min(position) FROM journal WHERE topic = 'incident'"
        store.write(f"UPDATE journal SET entry = ? WHERE position = ({first})", [(b"x",)])
    receiver.status = 200
    assert node.once(spool=None) == ["logs: 1 entry lost", "spans: 1 entry lost"]
    assert len(ids(receiver)) == 1
