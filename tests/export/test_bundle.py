import json
import re
import shutil
import zipfile

import pytest

from cltrace.store import bundle
from tests.support import cases
from tests.support.exporter import running_exporter
from tests.support.programs import cltrace, until_paused
from tests.support.waiting import wait_for

MANIFEST = "cltrace-bundle.json"


def pack(path, target, *options):
    cltrace("export", path, "--format", "bundle", "-o", target, *options)
    return target


def answers(path, tmp_path, *options):
    found = {"calls": cltrace("calls", path, "--json").stdout}
    for command in ("explain", "sizes"):
        found[command] = json.loads(cltrace(command, path, "--json", *options).stdout)
        found[f"{command} for people"] = cltrace(command, path, *options).stdout
    cltrace("export", path, "--format", "perfetto", "-o", tmp_path / "trace", *options)
    found["perfetto"] = (tmp_path / "trace").read_bytes()
    cltrace("report", path, "-o", tmp_path / "report.html", *options)
    page = (tmp_path / "report.html").read_text()
    found["report"] = re.sub(rf"{re.escape(str(path))}|{re.escape(path.name)}", "PATH", page)
    return found


def test_a_bundle_of_a_folder_and_a_log_answers_as_they_did(faulted, tmp_path):
    folder = shutil.copytree(faulted.folder, tmp_path / "source-folder")
    log = shutil.copy(faulted.kernel_log, tmp_path / "log")
    expected = answers(folder, tmp_path, "--kernel-log", log)
    assert [each["confidence"] for each in expected["explain"]] == ["confirmed"] * 2
    packed = pack(folder, tmp_path / "ticket.zip", "--kernel-log", log)
    shutil.rmtree(folder)
    log.unlink()
    assert answers(packed, tmp_path) == expected
    assert answers(pack(packed, tmp_path / "again.zip"), tmp_path) == expected


def test_a_bundle_of_a_state_folder_answers_as_it_did(lab, tmp_path):
    state = tmp_path / "source-state"
    with running_exporter(lab, "--watchdog-seconds", 7, "--state-dir", state) as exporter:
        cases.random_fault(lab, runs=1)
        exporter.wait_until_read(lab, state)
        exporter.wait_for("cltrace_incidents_total", 1)
        while_running = pack(state, tmp_path / "running.zip")
    expected = answers(state, tmp_path)
    assert expected["explain"][0]["watchdog_seconds"] == 7
    packed = pack(state, tmp_path / "ticket.zip")
    shutil.rmtree(state)
    shutil.rmtree(lab.folder)
    assert answers(packed, tmp_path) == expected
    assert lab.explain(path=while_running) == expected["explain"]


def test_a_bundle_of_a_live_recording_answers_as_it_did(lab, tmp_path):
    program = """
        launch("blur").wait()
        fails(kernels["blur"], queue, (3,), (2**20,), data)
        layer(slow_kernel="warp")
        launch("warp")
        pause()
    """
    with lab.running(program, env=cases.gpu(lab, slow_kernel="")) as process:
        until_paused(process)
        (recording,) = lab.recordings()
        patient = ("--stall-seconds", 3600)
        expected = lab.calls(), lab.explain(*patient), lab.sizes(*patient)
        packed = pack(recording, tmp_path / "ticket.zip", *patient)
        wait_for(lambda: len(lab.explain("--stall-seconds", 0.3)) == 2, "the stall")
        stalled = pack(recording, tmp_path / "stalled.zip", "--stall-seconds", 0.3)
    recording.unlink()
    calls, *others = lab.calls(path=packed), lab.explain(path=packed), lab.sizes(path=packed)
    # `time` follows the wall clock at the last heartbeat, which moves while the process lives.
    assert [call | {"time": 0} for call in calls] == [call | {"time": 0} for call in expected[0]]
    assert others == list(expected[1:])
    assert [each["kind"] for each in lab.explain(path=stalled)] == ["error", "stall"]


@pytest.fixture(scope="module")
def good(faulted, tmp_path_factory):
    return pack(faulted.folder, tmp_path_factory.mktemp("bundle") / "good.zip")


def rewritten(good, target, changes, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(good) as source, zipfile.ZipFile(target, "w", method) as copy:
        members = {name: source.read(name) for name in source.namelist()} | changes
        for name, data in members.items():
            if data is not None:
                copy.writestr(name, data)
    return target


def refusal(path):
    (line,) = cltrace("explain", path, exit_code=1).stderr.splitlines()
    assert str(path) in line
    return line


@pytest.mark.parametrize("kept", [4, 100, 2000, -1])
def test_a_truncated_bundle_is_refused(good, tmp_path, kept):
    (tmp_path / "cut").write_bytes(good.read_bytes()[:kept])
    assert "truncated or damaged" in refusal(tmp_path / "cut")


def test_a_damaged_bundle_is_refused(good, tmp_path):
    data = bytearray(good.read_bytes())
    data[400:420] = bytes(20)
    (tmp_path / "bad").write_bytes(data)
    assert "truncated or damaged" in refusal(tmp_path / "bad")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({MANIFEST: None}, "not a cltrace bundle"),
        ({MANIFEST: '{"version": 2}'}, "version 2 is newer"),
        ({MANIFEST: "[]"}, "names no version"),
        ({MANIFEST: "{"}, "not JSON"),
        ({"incidents.sqlite": None}, "has no incidents.sqlite"),
        ({"incidents.sqlite": "text" * 100}, "not a database"),
    ],
)
def test_a_foreign_or_newer_bundle_is_refused(good, tmp_path, changes, said):
    assert said in refusal(rewritten(good, tmp_path / "odd", changes))


def test_a_bundle_that_unpacks_to_far_more_than_its_size_is_refused(good, tmp_path):
    huge = rewritten(good, tmp_path / "huge", {"recordings/big.cltrace": bytes(100 * 2**20)})
    assert "far more than a bundle of its size" in refusal(huge)


def test_a_packing_method_without_limits_is_refused(good, tmp_path):
    assert "unknown way" in refusal(rewritten(good, tmp_path / "odd", {}, zipfile.ZIP_BZIP2))


def test_members_with_other_names_are_not_unpacked(good, tmp_path):
    odd = rewritten(good, tmp_path / "odd", {"../stray": "", "recordings/../../x.cltrace": ""})
    (tmp_path / "out").mkdir()
    bundle.unpack(odd, tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} == {"odd", "out"}


def test_what_packs_too_well_still_opens(tmp_path):
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    with (tmp_path / "in" / "incidents.sqlite").open("wb") as file:
        file.truncate(90 * 2**20)
    bundle.pack(tmp_path / "in", tmp_path / "packed")
    bundle.unpack(tmp_path / "packed", tmp_path / "out")
    assert (tmp_path / "out" / "incidents.sqlite").stat().st_size == 90 * 2**20
    shutil.rmtree(tmp_path)
