"""Where did it go? The default folder, and the bar that shows on long reads."""

import io
import sys

import pytest

from cltrace.commands import progress
from cltrace.commands.main import main
from cltrace.evidence.evidence import Evidence
from tests.support.programs import cltrace
from tests.support.synthetic import Synthetic

READERS = ["calls", "explain", "hazards", "sizes", "profile", "memory", "report", "export"]


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "traces"
    made.mkdir()
    for _ in range(2):
        process = Synthetic(made)
        process.launch("blur")
        process.finish()
        process.end()
    return made


@pytest.mark.parametrize("command", READERS)
def test_every_reader_takes_the_folder_that_run_writes_to(command, folder, tmp_path, monkeypatch):
    output = ["-o", tmp_path / "out"] if command in ("report", "export") else []
    options = [*output, *(["--format", "bundle"] if command == "export" else [])]
    monkeypatch.setenv("CLTRACE_DIR", str(folder))

    by_default = cltrace(command, *options)

    assert by_default.stderr.startswith(f"cltrace: reading {folder}\n")
    assert by_default.stdout == cltrace(command, folder, *options).stdout
    monkeypatch.setenv("CLTRACE_DIR", str(tmp_path / "none"))
    refused = cltrace(command, *options, exit_code=1)
    assert "none, the default folder, does not exist" in refused.stderr


def test_a_read_tells_its_progress_up_to_the_end(folder):
    shares = []

    with Evidence(folder, print, on_progress=shares.append) as evidence:
        evidence.casebook.incidents()

    assert shares == sorted(shares)
    assert (len(shares), shares[1], shares[-1]) == (4, 0.5, 1)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_bar_shows_only_on_a_terminal(folder, monkeypatch, capsys, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")

    main(["explain", str(folder)], standalone_mode=False)

    assert ("Reading" in screen.getvalue()) == is_terminal
    assert capsys.readouterr().out == "No incidents.\n"
