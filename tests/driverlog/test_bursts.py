from cltrace.driverlog.burst import QUOTED_LENGTH, QUOTED_LINES
from cltrace.driverlog.saved import read_log_text
from tests.driverlog.samples import amdgpu, dmesg, xid

PAGE_FAULT = amdgpu("[gfxhub] page fault (src_id:0 ring:24 vmid:5)")
TIMEOUT = amdgpu("ring comp_1.0.0 timeout, signaled seq=1, emitted seq=2")
RESET = amdgpu("GPU reset begin!")


def process(pid):
    return amdgpu(f" in process app{pid} pid {pid} thread app:cs0 pid {pid + 1})")


def events(*lines):
    return read_log_text(dmesg(*lines))


def outline(*lines):
    return [(event.pid, *event.kinds, *event.xids) for event in events(*lines)]


def test_lines_within_twenty_seconds_are_one_event_and_a_minute_later_another():
    found = events((0, TIMEOUT), (20, RESET), (80, TIMEOUT))
    assert [(event.kinds, event.duration_ns) for event in found] == [
        (("hang", "reset"), 20 * 10**9),
        (("hang",), 0),
    ]


def test_two_programs_faulting_seconds_apart_are_two_events():
    assert outline((1, xid(31, 7)), (3, xid(31, 9))) == [(7, "fault", 31), (9, "fault", 31)]


def test_interleaved_lines_go_to_their_own_process():
    lines = (1, xid(13, 7)), (1.1, xid(31, 9)), (1.2, xid(43, 7))
    assert outline(*lines) == [(7, "fault", 13, 43), (9, "fault", 31)]


def test_unnamed_xids_go_with_the_process_named_right_after_them():
    lines = (1, xid(8, 7)), (6, xid(13)), (6, xid(13)), (6.01, xid(43, 9))
    assert outline(*lines) == [(7, "hang", 8), (9, "fault", 13, 43)]
    assert [event.uptime_ns for event in events(*lines)] == [10**9, 6 * 10**9]


def test_a_process_named_on_the_next_line_parts_two_faults_with_one_stamp():
    found = events((1, PAGE_FAULT), (1, process(7)), (1, PAGE_FAULT), (1, process(9)))
    assert [event.pid for event in found] == [7, 9]


def test_the_next_fault_does_not_take_the_reset_of_the_last():
    lines = (1, TIMEOUT), (1, process(7)), (2, RESET), (2.5, PAGE_FAULT), (2.5, process(9))
    assert outline(*lines) == [(7, "hang", "reset"), (9, "fault")]


def test_a_loop_that_never_pauses_keeps_counting():
    found = events(*[(half_seconds / 2, RESET) for half_seconds in range(1200)])
    assert len(found) == 15


def test_a_loop_is_cut_between_rounds():
    rounds = [[(start, TIMEOUT), (start + 1, RESET)] for start in range(0, 600, 10)]
    found = outline(*[line for lines in rounds for line in lines])
    assert found == [(None, "hang", "reset")] * 15


def test_a_lone_follow_up_is_no_event():
    assert events((1, xid(45, 7)), (2, xid(154))) == []


def test_a_follow_up_for_a_bystander_starts_nothing():
    assert outline((1, xid(48, 7)), (1, xid(45, 9))) == [(7, "hardware", 45, 48)]


def test_chatter_does_not_keep_a_burst_open():
    chatter = [(second, amdgpu(f"SMU message {second}")) for second in range(1, 35)]
    assert len(events((0, TIMEOUT), *chatter, (35, TIMEOUT))) == 2


def test_hosts_that_share_a_syslog_file_are_kept_apart():
    text = "".join(f"Jun  4 16:22:51 {host} kernel: {xid(79)}\n" for host in ("a", "b", "a"))
    assert [event.host for event in read_log_text(text)] == ["a", "b"]


def test_the_same_uptime_in_two_boots_is_two_events():
    text = "".join(f"Jun  4 16:{minute}:51 a kernel: [ 5.0] {xid(79)}\n" for minute in (10, 20))
    assert len(read_log_text(text)) == 2


def test_quotes_are_capped_but_keep_room_for_the_reset():
    dump = [(1, amdgpu(f"REGISTER_{index} " + "f" * 900)) for index in range(200)]
    (event,) = events((1, TIMEOUT), *dump, (2, RESET))
    assert len(event.lines) <= QUOTED_LINES
    assert max(map(len, event.lines)) == QUOTED_LENGTH
    assert event.lines[-1] == RESET


def test_quotes_leave_out_what_identifies_the_board():
    board = "NVRM: GPU at PCI:0000:01:00: GPU-a523a142", "NVRM: GPU Board Serial Number: 1"
    (event,) = events((1, xid(8, 7)), *[(1, line) for line in board])
    assert event.lines == (xid(8, 7),)
