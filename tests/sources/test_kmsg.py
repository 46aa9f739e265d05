"""A regular file stands in for the device: it too starts at the oldest record, and seeks."""

import os

import pytest
from structlog.testing import capture_logs

from cltrace_exporter.sources.kernel_place import KernelPlace
from cltrace_exporter.sources.kmsg import Kmsg
from cltrace_exporter.sources.probe import probe_kernel_log
from tests.driverlog.samples import xid
from tests.sources.fakes import BOOT, SECOND, append, drain, record


@pytest.fixture
def watch(start, kmsg):
    kmsg.write_text(record(40, 2, "usb 1-4: new device") + " SUBSYSTEM=usb\n")
    watch = start()
    drain(watch)
    return watch


def test_backlog_ends_where_the_log_ended_at_the_start(start, kmsg, time):
    kmsg.write_text(record(40, 2, xid(31, 7)))
    watch = start()
    append(kmsg, record(41, 990, xid(31, 9)))
    old, new = watch.poll()
    assert (old.historic, old.stamped_on_arrival, old.uptime_ns) == (True, False, 2 * SECOND)
    assert (new.historic, new.stamped_on_arrival, new.uptime_ns) == (False, True, time.now_ns)
    assert (old.boot_id, new.sources) == (BOOT, ("kmsg",))
    assert (watch.covered_since_ns(), watch.lines_lost()) == (2 * SECOND, 0)


def test_a_restart_skips_what_was_read(start, watch, kmsg):
    append(kmsg, record(41, 100, xid(31, 7)))
    drain(watch)
    append(kmsg, record(42, 200, xid(31, 9)))
    assert [(event.pid, event.historic) for event in drain(start(after=watch))] == [(9, False)]


def test_after_a_reboot_everything_is_new(start, watch, kmsg, time):
    append(kmsg, record(41, 5, xid(79)))
    (before,) = drain(watch)
    time.boot_id = "another boot"
    (after,) = drain(start(after=watch))
    assert after.id != before.id
    assert not after.historic


def test_a_lost_cursor_gives_old_events_their_old_ids(start, watch, kmsg):
    append(kmsg, record(41, 5, xid(79)))
    assert drain(watch)[0].id == drain(start())[0].id


def test_user_space_records_are_no_events_and_no_gap(watch, kmsg):
    append(kmsg, record(41, 5, xid(79), priority=12) + record(42, 6, "usb 1-4: gone"))
    assert (drain(watch), watch.lines_lost()) == ([], 0)


def test_an_overrun_is_counted_and_ends_the_cover(watch, kmsg, time):
    time.advance(9)
    append(kmsg, record(141, 900, xid(31, 7)))
    assert len(drain(watch)) == 1
    assert (watch.lines_lost(), watch.covered_since_ns()) == (100, time.now_ns)


def test_records_overwritten_while_stopped_are_counted(start, watch, kmsg):
    kmsg.write_text(record(51, 700, "usb 1-4: gone"))
    watch = start(after=watch)
    drain(watch)
    assert (watch.lines_lost(), watch.covered_since_ns()) == (10, 700 * SECOND)


def test_reading_goes_on_after_epipe_and_stops_at_eagain(kmsg, time):
    kmsg.touch()
    results = iter([BrokenPipeError(), record(9, 1, xid(8)).encode(), BlockingIOError()])

    def read(descriptor, size):
        assert size >= 8192
        if isinstance(result := next(results), OSError):
            raise result
        return result

    device = Kmsg(kmsg, KernelPlace(), time.clock(), read)
    assert [line.text for line in device.read()] == [xid(8)]
    device.close()


def test_an_unreadable_log_is_logged_once_and_retried(start, kmsg, time):
    with capture_logs() as logged:
        watch = start()
        for _ in range(3):
            time.advance(60)
            drain(watch)
    assert (watch.up(), watch.covered_since_ns()) == ({"kernel_log": False}, None)
    assert len(logged) == 1
    assert "CAP_SYSLOG" in logged[0]["remedy"]
    kmsg.touch()
    time.advance(60)
    drain(watch)
    assert watch.up() == {"kernel_log": True}


def test_a_log_that_opens_but_cannot_be_read_is_down(start, kmsg):
    kmsg.mkdir()
    watch = start()
    assert (drain(watch), watch.up()) == ([], {"kernel_log": False})


def test_a_link_to_another_device_is_not_taken_for_a_quiet_log(start, kmsg):
    kmsg.symlink_to(os.devnull)
    assert start().up() == {"kernel_log": False}


def test_the_probe_says_what_works_or_what_to_do(kmsg, tmp_path):
    no_journalctl = [str(tmp_path / "missing")]
    ok, finding, remedy = probe_kernel_log(kmsg, no_journalctl)
    assert ok is False
    assert "journalctl cannot be run" in finding
    assert "systemd-journal" in remedy
    kmsg.touch()
    assert probe_kernel_log(kmsg, no_journalctl).ok is True
