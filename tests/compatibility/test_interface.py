"""The public interface is what interface.txt lists: no less, and no more."""

import subprocess
import sys
import typing
from pathlib import Path

import pytest

import cltrace
from tests.compatibility.offered import dataclasses_within, offered
from tests.debug.running import SCALE, serve
from tests.support.exporter import running_exporter
from tests.support.programs import Lab

CHECKOUT = Path(__file__).parents[2]
LINES = Path(__file__).with_name("interface.txt").read_text().splitlines()
WITHDRAWN = [line.removeprefix("withdrawn ") for line in LINES if line.startswith("withdrawn ")]
LISTED = {line for line in LINES if line and not line.startswith(("#", "withdrawn "))}


def listed(kind):
    return [line.removeprefix(f"{kind} ") for line in LISTED if line.startswith(f"{kind} ")]


@pytest.fixture
def differing_runs(tmp_path_factory):
    """The second has another scalar, and one launch more."""
    labs = [Lab(tmp_path_factory.mktemp("run")) for _ in "AB"]
    for lab, factors in zip(labs, ([2], [3, 3]), strict=True):
        body = f"for by in {factors}: scale(queue, (8,), None, ones(8), np.float32(by)).wait()"
        serve(lab, SCALE, body, CLTRACE_DEBUG="-")
    return [lab.folder for lab in labs]


def test_all_that_is_listed_is_offered_and_nothing_else(released, simulator, differing_runs):
    found = offered(differing_runs)

    assert sorted(LISTED - found) == [], "these were promised, and are lost"
    assert sorted(found - LISTED) == [], "add these to the last section of interface.txt"


def test_nothing_is_listed_twice():
    assert [line for line in LISTED if LINES.count(line) > 1] == []


def test_the_changelog_has_this_version_and_names_what_was_withdrawn():
    changelog = (CHECKOUT / "CHANGELOG.md").read_text()

    assert f"\n## {cltrace.__version__}\n" in changelog
    assert [line for line in WITHDRAWN if f"`{line.split()[1]}`" not in changelog] == []


def test_every_listed_route_answers(lab):
    with running_exporter(lab) as exporter:
        assert all(exporter.get(route) for route in listed("route"))


@pytest.mark.parametrize(("kind", "page"), [("cause", "diagnosis.md"), ("hazard", "hazards.md")])
def test_every_cause_is_in_the_docs(kind, page):
    text = (CHECKOUT / "docs" / page).read_text()

    assert [name for name in listed(kind) if f"`{name}`" not in text] == []


@pytest.mark.parametrize(
    "command",
    ["calls", "explain", "hazards", "sizes", "top", "profile", "memory", "diff", "replay"],
)
def test_every_json_field_is_in_the_docs(command):
    text = (CHECKOUT / "docs" / "json.md").read_text()
    fields = [path.split()[-1] for path in listed(f"json {command}") if "." not in path]

    assert [name for name in fields if f"`{name}`" not in text] == []


def test_every_type_that_read_returns_is_exported(released):
    trace = cltrace.read("bundle.zip")
    pending = [
        type(each[0]) for each in (trace.calls, trace.incidents, trace.hazards, trace.profile)
    ]

    assert type(trace) is cltrace.Trace
    for kind in pending:
        assert getattr(cltrace, kind.__name__) is kind
        for inner in typing.get_type_hints(kind).values():
            pending.extend(dataclasses_within(inner))


def test_a_path_that_cannot_be_read_raises_the_exported_exception(tmp_path):
    with pytest.raises(cltrace.CltraceError, match="No such file"):
        cltrace.read(tmp_path / "missing")


def test_the_types_cost_a_traced_program_no_import():
    program = "import sys, cltrace; cltrace.CltraceError; sys.exit('numpy' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
