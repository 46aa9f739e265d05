"""What a recording of version 2 says of buffers, lines, names and endings."""

import json
from pathlib import Path

import pytest

from cltrace.recording import apis, layout
from cltrace.recording.model import Ending, Holding
from cltrace.recording.reader import Recording
from cltrace.recording.snapshot import write_snapshot
from tests.support.programs import cltrace
from tests.support.synthetic import Synthetic, use

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "nvidia" / "stray-write.cltrace"
BOTH_LINES = "app.py:1 (via library.py:9)"


def ranges(call):
    return [(b["buffer"], b["offset"], b["bytes"], b["access"]) for b in call["buffers"]]


def through_a_library(lab):
    process = Synthetic(lab.folder)
    process.site = process.define("site", file="library.py", line=9, function="run")
    return process


def test_a_launch_names_every_buffer_with_its_position_and_line(lab):
    process = Synthetic(lab.folder)
    process.launch("blur", 64, uses=[use(n + 1, 2 * n, layout.READ, site=1) for n in range(30)])

    (call,) = lab.calls()

    assert ranges(call) == [(n + 1, 0, 64, "read") for n in range(30)]
    assert [(b["position"], b["site"]) for b in call["buffers"]] == [
        (2 * n, "app.py:1") for n in range(30)
    ]
    assert (call["arg_bytes"], call["cut"]) == ([64] * 30, False)


def test_other_calls_have_ranges_for_their_first_two_buffers(lab):
    process = Synthetic(lab.folder)
    first = process.launch("blur")
    uses = [use(7, 0, layout.READ | layout.PARTIAL), use(0, 1, layout.WRITE), use(9, 2)]
    copy = apis.NUMBERS["clEnqueueCopyBufferRect"]
    process.enqueue(copy, uses=uses, ranges=(8, 16, 32, 64), waits=[first])
    part = [use(10), use(7, 0, layout.PARENT)]
    process.begin(apis.NUMBERS["clCreateSubBuffer"], uses=part, ranges=(0, 16, 128, 16))

    _, copied, made = lab.calls()

    assert ranges(copied) == [
        (7, 8, 16, "read"),
        (None, 32, 64, "write"),
        (9, 0, None, "read_write"),
    ]
    assert [buffer["partial"] for buffer in copied["buffers"]] == [True, False, False]
    assert (copied["wait_for"], copied["arg_bytes"], copied["cut"]) == ([first], [], False)
    assert ranges(made)[1] == (7, 128, 16, "parent")


def test_version_1_has_no_buffers_and_no_user_s_line(lab):
    calls = lab.calls(path=VERSION_1)

    assert any(call["arg_bytes"] for call in calls)
    assert {(len(call["buffers"]), call["user_site"], call["cut"]) for call in calls} == {
        (0, None, False)
    }


def test_buffers_are_kept_with_an_incident(lab):
    process = Synthetic(lab.folder)
    process.launch("blur")
    process.fault()
    cltrace("export", process.end(), "--format", "bundle", "-o", bundle := lab.place / "b.zip")

    assert lab.explain(path=bundle) == lab.explain()
    assert ranges(lab.calls(path=bundle)[0]) == [(1, 0, 4096, "read_write")]


def test_the_user_s_line_comes_first_wherever_people_read_one(lab):
    process = through_a_library(lab)
    held = {"site": 2, "user_site": 1, "count": 3, "bytes": 2**20}
    process.refuse("warp", code=-4, note={"stack_sites": [1, 2], "allocations": [held]})
    process.end()

    (incident,) = lab.explain()

    for named in (incident, *incident["suspects"], *lab.calls()):
        assert (named["user_site"], named["site"]) == ("app.py:1", "library.py:9")
    assert incident["stack"] == ["app.py:1 in ", "library.py:9 in run"]
    explained = cltrace("explain", lab.folder, "-v").stdout
    for phrase in ("of warp at", "launched at", "3 live buffers came from"):
        assert f"{phrase} {BOTH_LINES}" in explained
    assert BOTH_LINES in cltrace("calls", lab.folder).stdout
    for command in (("report",), ("export", "--format", "perfetto")):
        cltrace(*command, lab.folder, "-o", lab.place / "out")
        assert BOTH_LINES.encode() in (lab.place / "out").read_bytes()


def test_failures_from_different_user_s_lines_are_different_incidents(lab):
    process = through_a_library(lab)
    for process.user_site in (1, process.define("site", file="app.py", line=2), 1):  # noqa: B020
        process.refuse("warp", code=-30)

    found = [(incident["user_site"], incident["repeats"]) for incident in lab.explain()]

    assert found == [("app.py:1", 2), ("app.py:2", 1)]


def test_text_that_is_not_utf_8_is_read(lab):
    process = Synthetic(lab.folder)
    process.refuse("caf\udce9", code=-30, note={"message": "call: na\udcefve"})

    (incident,) = lab.explain()

    assert incident["suspects"][0]["kernel"] == "caf\ufffd"
    assert "na\ufffdve" in json.dumps(incident["evidence"], ensure_ascii=False)


@pytest.mark.parametrize("copied", [False, True])
def test_the_tables_and_the_ending(tmp_path, copied):
    process = Synthetic(tmp_path)
    process.hold(2, 8192)
    process.launch("blur")
    path = Path(process.end(signal=15))
    if copied:
        with Recording(path) as recording, (path := tmp_path / "copy").open("wb") as copy:
            write_snapshot(recording, copy)

    with Recording(path) as recording:
        assert recording.holdings(1) == [Holding(site=1, count=2, bytes=8192, user_site=1)]
        assert recording.holdings(1, contexts=True) == []
        assert recording.totals()["calls"].tolist() == [0, 1]
        assert recording.cells.ending == Ending("signal", 15)
