import gzip
import json
import os
import subprocess
import sys

from click.testing import CliRunner

from cltrace.commands.main import main
from tests.driverlog.samples import EXPECTED, LOGS


def driver_log(*arguments, **options):
    return CliRunner().invoke(main, ["driver-log", *map(str, arguments)], **options)


def test_json_has_the_expected_fields():
    name = "mixed-i915-nvidia-crlf.log"
    events = json.loads(driver_log(LOGS / name, "--json").output)
    assert [{key: event[key] for key in EXPECTED[name][0]} for event in events] == EXPECTED[name]


def test_people_get_the_process_and_the_meaning_of_the_xid():
    output = driver_log(LOGS / "nvidia-xid31-name.log").output
    assert "fault on nvidia 0000:2d:00.0" in output
    assert "clstencil, pid 18233" in output
    assert "memory that is not mapped" in output


def test_a_healthy_log_says_so_and_succeeds():
    result = driver_log(LOGS / "benign-nvidia-load.log")
    assert result.exit_code == 0
    assert "No GPU fault" in result.output


def test_a_dash_reads_standard_input():
    packed = gzip.compress((LOGS / "xe-wedged.log").read_bytes())
    assert len(json.loads(driver_log("-", "--json", input=packed).output)) == 1


def test_bad_input_is_one_line_and_a_failure():
    result = driver_log("-", input="just words\n")
    assert result.exit_code == 1
    assert result.output.count("\n") == 1
    assert "standard input holds nothing recognisable" in result.output


def test_log_text_stays_text():
    name = r"[/b]:x:\x1b]0;t\x07"
    output = driver_log(
        "-", input=f"4,1,5,-;NVRM: Xid (0000:01:00): 31, pid=7, name={name}, Ch"
    ).output
    assert output.count(name) == 2
    assert "\x1b" not in output


def test_an_ascii_terminal_still_gets_the_event():
    command = [sys.executable, "-m", "cltrace", "driver-log", LOGS / "i915-preemption-timeout.log"]
    output = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert b"d?mpfer, pid 8804" in output
