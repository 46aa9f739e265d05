import os
import shutil

import pytest
from structlog.testing import capture_logs

from cltrace.driverlog.drivers import FURTHER_STARTS
from tests.driverlog.samples import EXPECTED, LOGS, dmesg, labels, xid
from tests.sources.fakes import BOOT, EPOCH_NS, SECOND, append, drain


def fault(pid, seconds=None):
    return dmesg((pid if seconds is None else seconds, xid(31, pid)))


def pids(watch):
    return [event.pid for event in drain(watch)]


@pytest.fixture
def watch(start, log):
    log.touch()
    return start(log)


@pytest.mark.parametrize("name", EXPECTED)
def test_fixtures_arriving_in_pieces_with_restarts_give_their_bursts(start, watch, log, name):
    events = {}
    lines = (LOGS / name).read_bytes().splitlines(keepends=True)
    for line, following in zip(lines, [*lines[1:], b""], strict=True):
        for piece in (line[:25], line[25:]):
            with log.open("ab") as file:
                file.write(piece)
            events.update({event.id: event for event in drain(watch)})
        # The lines of one record are written at once.
        if not following.decode(errors="replace").lstrip().startswith(FURTHER_STARTS):
            watch = start(log, after=watch)
    assert labels(events.values()) == EXPECTED[name]


def test_a_new_event_comes_at_once_stamped_on_arrival(watch, log, time):
    append(log, fault(7))
    (event,) = watch.poll()
    assert (event.uptime_ns, event.wall_ns) == (time.now_ns, EPOCH_NS + time.now_ns)
    assert (event.stamped_on_arrival, event.historic, event.boot_id) == (True, False, BOOT)
    assert watch.poll() == []


def test_a_growing_event_comes_again_under_its_id(watch, log):
    append(log, dmesg((1, xid(13))))
    (first,) = watch.poll()
    append(log, dmesg((1, xid(43, 7))))
    (second,) = watch.poll()
    assert (second.id, second.xids, second.pid) == (first.id, (13, 43), 7)


def test_the_same_line_a_minute_later_is_a_new_event(watch, log, time):
    append(log, fault(7))
    (first,) = watch.poll()
    time.advance(60)
    append(log, fault(7))
    assert watch.poll()[0].id != first.id


def test_the_first_backlog_is_historic_and_keeps_its_stamps(start, log):
    log.write_text(fault(7))
    watch = start(log)
    append(log, fault(9))
    old, new = drain(watch)
    assert (old.historic, old.stamped_on_arrival, old.uptime_ns) == (True, False, 7 * SECOND)
    assert (new.historic, new.stamped_on_arrival) == (False, True)


def test_a_historic_burst_that_goes_on_counts(start, log):
    log.write_text(fault(7))
    watch = start(log)
    (old,) = drain(watch)
    append(log, fault(7, 8))
    (new,) = drain(watch)
    assert (new.id, new.historic) == (old.id, False)


def test_a_restart_reports_only_what_was_logged_meanwhile(start, watch, log, time):
    append(log, fault(7))
    drain(watch)
    covered = watch.covered_since_ns()
    append(log, fault(9))
    time.advance(500)
    watch = start(log, after=watch)
    (event,) = drain(watch)
    assert (event.pid, event.historic, event.stamped_on_arrival) == (9, False, False)
    assert watch.covered_since_ns() == covered


def test_a_restart_continues_an_open_burst(start, watch, log, time):
    append(log, dmesg((1, xid(13, 7))))
    (before,) = drain(watch)
    append(log, dmesg((2, xid(43, 7))))
    time.advance(500)
    (after,) = drain(start(log, after=watch))
    assert (after.id, after.xids, after.stamped_on_arrival) == (before.id, (13, 43), True)


def test_a_restart_in_the_middle_of_a_line_loses_nothing(start, watch, log):
    append(log, fault(7) + fault(9)[:30])
    assert pids(watch) == [7]
    append(log, fault(9)[30:])
    assert pids(start(log, after=watch)) == [9]


def test_a_long_backlog_is_read_in_steps_and_stays_historic_over_a_restart(start, log):
    log.write_text(dmesg((1, "usb 1-4: " + "x" * 200)) * 2000 + fault(7))
    watch = start(log)
    assert watch.poll() == []
    assert watch.covered_since_ns() is None
    assert [event.historic for event in drain(start(log, after=watch))] == [True]


def test_rotation_keeps_the_old_files_last_lines(watch, log):
    rotated = log.rename(log.with_suffix(".log.1"))
    log.touch()
    assert pids(watch) == []
    append(rotated, fault(7))
    append(log, fault(9))
    assert pids(watch) == [7, 9]


@pytest.mark.parametrize("rotate", [shutil.move, shutil.copy])
def test_rotation_while_stopped_loses_and_repeats_nothing(start, watch, log, rotate):
    append(log, fault(5))
    drain(watch)
    append(log, fault(7))
    rotate(log, log.with_suffix(".log.1"))
    log.write_text(fault(9))
    events = drain(start(log, after=watch))
    assert [(event.pid, event.stamped_on_arrival) for event in events] == [(7, False), (9, False)]


@pytest.mark.parametrize("regrown", ["", fault(9), fault(9) + fault(11)])
def test_truncation_starts_over_even_if_the_file_has_regrown(watch, log, regrown):
    append(log, fault(7))
    drain(watch)
    log.write_text(regrown)
    assert len(drain(watch)) == regrown.count("\n")
    append(log, fault(13))
    assert pids(watch) == [13]


def test_a_missing_file_is_logged_once_and_followed_when_it_comes(start, log, time):
    with capture_logs() as logged:
        watch = start(log)
        assert drain(watch) == []
    assert (watch.up(), watch.covered_since_ns()) == ({"kernel_log": False}, None)
    assert len(logged) == 1
    assert "--kernel-log" in logged[0]["remedy"]
    time.advance(5)
    log.write_text(fault(7))
    (event,) = drain(watch)
    assert (event.historic, event.stamped_on_arrival) == (False, True)
    assert (watch.up(), watch.covered_since_ns()) == ({"kernel_log": True}, time.now_ns)


def test_a_deleted_file_shows_as_down(watch, log):
    log.unlink()
    drain(watch)
    assert watch.up() == {"kernel_log": False}


def test_a_folder_shows_as_down(start, tmp_path):
    watch = start(tmp_path)
    assert (drain(watch), watch.up()) == ([], {"kernel_log": False})


def test_fifo_writers_come_and_go(start, log):
    os.mkfifo(log)
    watch = start(log)
    assert (drain(watch), watch.up()) == ([], {"kernel_log": True})
    with log.open("w") as writer:
        assert pids(watch) == []
        print(fault(7), file=writer, flush=True)
        assert pids(watch) == [7]
    log.write_text(fault(9).rstrip())
    assert pids(watch) == [9]


def test_a_fifo_made_anew_is_opened_anew(start, log):
    os.mkfifo(log)
    watch = start(log)
    log.unlink()
    os.mkfifo(log)
    drain(watch)
    log.write_text(fault(7))
    assert pids(watch) == [7]


def test_a_huge_line_takes_many_polls_and_hides_nothing(watch, log):
    append(log, "x" * 5_000_000 + "\n" + fault(7))
    assert watch.poll() == []
    assert [event.pid for _ in range(100) for event in watch.poll()] == [7]


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 99},
        {"log": "/another/file"},
        {"place": None},
        {"place": {"offset": "far"}, "bursts": [{"burst": 1}]},
        {"place": {"offset": 10**30, "digest": "x"}, "bursts": 3},
    ],
)
def test_an_unusable_cursor_is_a_first_start(start, watch, log, damage):
    append(log, fault(7))
    events = drain(start(log, cursor={**watch.cursor(), **damage}))
    assert [event.historic for event in events] == [True]
