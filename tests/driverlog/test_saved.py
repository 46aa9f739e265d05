import gzip
import os
import re
import tracemalloc
from datetime import datetime

import pytest

from cltrace.driverlog.saved import read_log, read_log_text
from cltrace.errors import CltraceError
from tests.driverlog.samples import EXPECTED, LOGS, dmesg, labels, xid

SAVED_AS = {
    "as is": lambda data: data,
    "crlf": lambda data: re.sub(rb"\r?\n", b"\r\n", data),
    "cr": lambda data: re.sub(rb"\r?\n", b"\r", data),
    "no last line end": lambda data: data.rstrip(),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16-le": lambda data: ("\ufeff" + data.decode()).encode("utf-16-le"),
    "utf-16-be": lambda data: ("\ufeff" + data.decode()).encode("utf-16-be"),
    "utf-16 with no bom": lambda data: data.decode().encode("utf-16-le"),
    "stray bytes before lines": lambda data: b"\xff\xfe" + data.replace(b"\n", b"\n\x81\xff"),
    "stray bytes after lines": lambda data: data.replace(b"\n", b"\xb5\x00\n"),
    "stray lines": lambda data: data.replace(b"\n", b"\n\x00\x9c\xfe junk\n"),
    "nuls of a crash": lambda data: b"\0" * 200_000 + data,
    "shell prompt": lambda data: b"me@box:~$ sudo dmesg\n" + data + b"me@box:~$ ",
    "no-break spaces": lambda data: data.replace(b" ", "\xa0".encode()),
    "coloured lines": lambda data: re.sub(rb"(?m)^(.+)$", b"\x1b[1m\\1\x1b[0m", data),
    "gzip": gzip.compress,
    "gzip in two parts": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "kern.log"


def test_every_fixture_is_labelled():
    assert {path.name for path in LOGS.glob("*.log")} == set(EXPECTED)


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_fixtures_give_their_bursts(log, saved_as):
    found = {}
    for name in EXPECTED:
        log.write_bytes(SAVED_AS[saved_as]((LOGS / name).read_bytes()))
        found[name] = labels(read_log(log))
    assert found == EXPECTED


def test_ids_are_distinct_and_survive_a_copy_with_another_date(log):
    ids = []
    for name in EXPECTED:
        log.write_bytes((LOGS / name).read_bytes())
        os.utime(log, (1e9, 1e9))
        original = [event.id for event in read_log(LOGS / name)]
        assert [event.id for event in read_log(log)] == original
        ids += original
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize(
    ("stamp", "written", "logged"),
    [
        ("Dec 31 23:59:00", datetime(2024, 1, 2), datetime(2023, 12, 31, 23, 59)),
        ("Jan  1 00:01:00", datetime(2024, 1, 2), datetime(2024, 1, 1, 0, 1)),
        ("Jan  2 05:00:00", datetime(2024, 1, 2), datetime(2024, 1, 2, 5)),
        ("Feb 29 12:00:00", datetime(2023, 6, 1), datetime(2020, 2, 29, 12)),
    ],
)
def test_syslog_takes_its_year_from_the_file(log, stamp, written, logged):
    log.write_text(f"{stamp} box kernel: {xid(31, 7)}\n")
    os.utime(log, (written.timestamp(), written.timestamp()))
    assert read_log(log)[0].wall_ns == int(logged.timestamp()) * 10**9


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"name,size\nresample,4096\n", "nothing recognisable"),
        (b"-- No entries --\n", "nothing recognisable"),
        (b"Mar  6 09:14:27 box sshd[4]: Accepted publickey\n", "nothing recognisable"),
        (b"2024-06-04T16:22:51Z INFO worker: GPU HANG\n", "nothing recognisable"),
        (b'{"level": "error", "MESSAGE": "NVRM: Xid"}\n', "nothing recognisable"),
        (bytes(range(256)) * 40, "nothing recognisable"),
        (gzip.compress(dmesg((1, xid(31))).encode())[:-12], "damaged gzip"),
        (b"\xfd7zXZ\0\0", "xz"),
        (b"LPKSHHRH\0\0", "journalctl --file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_name_and_cause(log, content, cause):
    log.write_bytes(content)
    with pytest.raises(CltraceError, match=f"^{re.escape(str(log))} .*{cause}"):
        read_log(log)


def test_paths_that_are_no_file_are_refused(log, tmp_path):
    with pytest.raises(CltraceError, match="does not exist"):
        read_log(log)
    with pytest.raises(CltraceError, match="is a folder"):
        read_log(tmp_path)
    log.symlink_to(log)
    with pytest.raises(CltraceError, match="cannot be read"):
        read_log(log)


def test_text_that_is_no_log_has_no_events():
    assert read_log_text("") == read_log_text("hello \ud800") == []


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_huge_line_costs_little_memory_and_hides_nothing(log, pack):
    log.write_bytes(pack(dmesg((1, xid(31, 7) + "x" * 30_000_000), (99, xid(8, 9))).encode()))
    tracemalloc.start()
    try:
        events = read_log(log)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [event.pid for event in events] == [7, 9]
    assert peak < 2_000_000


@pytest.mark.parametrize("start", ["", "[ 1.0] ", "Mar  6 09:14:27 ", '{"a":', "[ 1.0] amdgpu: "])
@pytest.mark.parametrize("filler", [" ", "1", "[", "a:", "a ", "process ", "\x1b[", "\0a", "\\x"])
def test_repetitive_huge_lines_end(start, filler):
    assert read_log_text(start + filler * 500_000) == []
