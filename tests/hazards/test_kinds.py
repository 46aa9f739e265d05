"""The recorder, the table of kinds and the docs name the same hazards."""

import re
from pathlib import Path

import pytest

from cltrace.capsule import model
from cltrace.detect.hazards import GUARD_DAMAGED, RECORDED_KINDS, UNCHECKED
from cltrace.hazards import KINDS
from tests.hazards.found import hazards
from tests.support.cases import said
from tests.support.hazard_facts import add_long_run, add_race
from tests.support.synthetic import Synthetic, use

CHECKOUT = Path(__file__).parents[2]


def test_the_recorder_notes_the_kinds_that_no_replay_finds():
    sources = "".join(path.read_text() for path in CHECKOUT.glob("cltrace/native/**/*.c"))

    noted = set(re.findall(r'struct hazard(?:\)| \w+ = )\{\s*(?:\.cause = )?"(\w+)"', sources))

    assert noted == {*RECORDED_KINDS, GUARD_DAMAGED, UNCHECKED}
    assert KINDS.keys() - noted == {
        model.BARRIER_DIVERGENCE,
        model.DATA_RACE,
        model.NON_FINITE,
        model.UNINITIALISED_VALUE,
    }


def test_the_docs_have_a_row_for_each_kind():
    table = (CHECKOUT / "docs/hazards.md").read_text().partition("| `cause` |")[2].split("\n\n")[0]

    causes = re.findall(r"`(\w+)`", " ".join(row.split("|")[1] for row in table.splitlines()[1:]))

    assert sorted(causes) == sorted(KINDS)


@pytest.mark.parametrize(
    ("seconds", "count"), [(1.85, 0), (1.87, 1), (2.29, 1), (2.31, 0)], ids=str
)
def test_a_run_is_cut_short_only_at_the_limit(lab, seconds, count):
    process = Synthetic(lab.folder)
    add_long_run(process, seconds)
    process.end()

    assert len(hazards(lab, "--watchdog-seconds", 2)) == count


@pytest.mark.parametrize(("seconds_later", "came_first"), [(-1, True), (1, False)])
def test_only_a_hazard_before_an_incident_came_first(lab, seconds_later, came_first):
    process = Synthetic(lab.folder)
    add_race(process, seconds_later=seconds_later)
    process.launch("warp", uses=[use(1)])
    process.fault()
    process.end()

    (incident,) = lab.explain()

    assert ("A hazard came first (missing_dependency" in said(incident)) == came_first
