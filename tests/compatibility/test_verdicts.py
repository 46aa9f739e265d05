"""Actions and short verdicts, on the many kinds of findings that 0.1.0 stored."""

import os
import subprocess
import sys

import pytest

from cltrace.store.selection import Selection
from cltrace.store.store import FILE_NAME, Store
from tests.compatibility.answers import ask
from tests.support.programs import cltrace

ACTIONS = {
    ("pipeline", "launch_limits"): "fix",
    ("pipeline", "buffer_too_large"): "shrink",
    ("pipeline", "build_failure"): "fix",
    ("pipeline", "kernel_fault"): "restart",
    ("leaking", "host_memory_exhausted"): "shrink",
    ("crashing", "process_died"): "investigate",
    ("killed", "process_died"): "restart",
    ("frozen", "long_running"): "investigate",
    ("frozen", "process_died"): "restart",
}


def test_each_incident_has_its_action_and_last_time_also_where_0_1_0_stored_the_verdict(released):
    with Store(released.state / FILE_NAME) as store:
        stored = store.verdicts(Selection(limit=100))

    assert {(x["app"], x["cause"]): x["action"] for x in ask("explain", "state")} == ACTIONS
    assert {(each.app, each.cause): each.action for each in stored} == ACTIONS
    last_times = {each["id"]: each["last_time"] for each in ask("explain", "state")}
    assert {each.id: each.last_time for each in stored} == last_times
    assert {each["action"] for each in ask("explain", "debug")} == {"fix"}


def test_a_verdict_takes_about_six_lines_and_v_adds_the_rest(released):
    *verdicts, ending = cltrace("explain", "state").stdout.split("\n\n")
    in_full = cltrace("explain", "state", "-v").stdout

    assert max(len(each.splitlines()) for each in verdicts) <= 8
    assert ending.startswith("Add -v ")
    assert "Add -v " not in in_full
    for incident in ask("explain", "state"):
        (brief,) = [each for each in verdicts if incident["summary"] in each]
        lines = [each["site"] for each in incident["suspects"]] or [incident["site"]]
        wanted = [incident["cause"], *lines, incident["item"], incident["advice"][0]]
        assert [each for each in filter(None, wanted) if each not in brief] == []
        assert not any(each in brief for each in incident["evidence"])
        rest = [incident["id"], *incident["evidence"], *incident["unseen"], *incident["advice"]]
        assert [each for each in rest if each not in in_full] == []


def test_a_short_verdict_keeps_the_line_of_kernel_source(released):
    shown = cltrace("explain", "debug").stdout

    assert "\n    line 4:  out[get_global_id(0)] = image[get_global_id(0) + 1];\n" in shown
    assert shown.count("\n    line ") == 4  # two overruns, a race and an uninitialised value


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(("explain", "--fail"), 3), (("hazards", "--fail", "--json"), 3), (("sizes",), 0)],
)
def test_a_reader_that_has_left_does_not_change_the_status(released, arguments, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        command = [sys.executable, "-m", "cltrace", *arguments, "state"]
        assert subprocess.run(command, stdout=pipe, stderr=pipe).returncode == status
