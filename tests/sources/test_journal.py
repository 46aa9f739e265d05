import sys

import pytest
from structlog.testing import capture_logs

from cltrace_exporter.sources.probe import probe_kernel_log
from tests.driverlog.samples import xid
from tests.sources.fakes import SECOND, append, drain, next_events, poll_until, record

HINT = "Hint: You are currently not seeing messages from other users and the system."


def is_up(watch):
    return lambda: watch.up()["kernel_log"]


@pytest.fixture
def watch(start, journal):
    journal.add(1, "Linux version 6.8.0")
    watch = start(journalctl=journal.command)
    poll_until(watch, watch.covered_since_ns)
    return watch


def test_the_journal_stands_in_for_kmsg(start, journal, time):
    journal.add(2, xid(31, 7))
    watch = start(journalctl=journal.command)
    (old,) = next_events(watch)
    journal.add(1000.5, xid(79), facility=1)
    journal.add(1001, xid(31, 9))
    (new,) = next_events(watch)
    assert (old.historic, old.stamped_on_arrival, old.uptime_ns) == (True, False, 2 * SECOND)
    assert (new.pid, new.xids, new.uptime_ns, new.sources) == (9, (31,), time.now_ns, ("journal",))
    assert (watch.up(), watch.covered_since_ns()) == ({"kernel_log": True}, 2 * SECOND)


def test_a_restart_goes_on_after_the_cursor(start, watch, journal, time):
    journal.add(1001, xid(31, 7))
    next_events(watch)
    journal.add(1100, xid(31, 9))
    time.advance(500)
    events = next_events(start(after=watch, journalctl=journal.command))
    assert [(event.pid, event.historic) for event in events] == [(9, False)]


def test_a_restart_with_nothing_new_is_up(start, watch, journal):
    watch = start(after=watch, journalctl=journal.command)
    assert poll_until(watch, is_up(watch)) == []


def test_a_cursor_that_journalctl_refuses_is_dropped(start, watch, journal, time):
    cursor = watch.cursor()
    cursor["place"]["journal_cursor"] = "damaged"
    watch = start(cursor=cursor, journalctl=journal.command)
    poll_until(watch, lambda: watch.cursor()["place"]["journal_cursor"] is None)
    time.advance(60)
    poll_until(watch, is_up(watch))


def test_changing_between_the_journal_and_kmsg_repeats_nothing(start, watch, journal, kmsg, time):
    journal.add(1001, xid(31, 7))
    next_events(watch)
    time.advance(500)
    kmsg.write_text(record(5, 1001, xid(31, 7)) + record(6, 1100, xid(31, 9)))
    watch = start(after=watch)
    assert [event.pid for event in drain(watch)] == [9]
    kmsg.unlink()
    journal.add(1100, xid(31, 9))
    journal.add(1200, xid(31, 11))
    watch = start(after=watch, journalctl=journal.command)
    assert [event.pid for event in next_events(watch)] == [11]


def test_a_journalctl_that_ends_is_started_again(watch, journal, time):
    entries = journal.path.read_text()
    append(journal.path, "quit\n")
    poll_until(watch, lambda: not watch.up()["kernel_log"])
    journal.path.write_text(entries)
    journal.add(1001, xid(31, 7))
    time.advance(60)
    assert next_events(watch)[0].pid == 7


def test_a_journalctl_that_runs_without_permission_is_down(start, time, tmp_path):
    said = tmp_path / "said"
    script = f"import os, time; os.write(2, b'{HINT}'); open('{said}', 'w'); time.sleep(300)"
    watch = start(journalctl=[sys.executable, "-c", script])
    with capture_logs() as logged:
        poll_until(watch, said.exists)
        time.advance(5)
        drain(watch)
    assert (watch.up(), watch.covered_since_ns()) == ({"kernel_log": False}, None)
    assert len(logged) == 1
    assert "no permission" in logged[0]["finding"]


def test_a_silent_journal_is_down_until_the_kernel_speaks(start, journal, time):
    watch = start(journalctl=journal.command)
    time.advance(5)
    with capture_logs() as logged:
        drain(watch)
    assert "shows no kernel messages" in logged[0]["finding"]
    journal.add(1005, xid(31, 7))
    assert next_events(watch)[0].stamped_on_arrival
    assert watch.up() == {"kernel_log": True}


def test_the_probe_finds_the_journal(journal, kmsg, time):
    journal.add(1, "Linux version 6.8.0")
    ok, finding, _ = probe_kernel_log(kmsg, journal.command, time.clock())
    assert ok is True
    assert "the journal" in finding
