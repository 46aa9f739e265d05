"""Hazards in the commands, the store and bundles."""

import json
import time
from dataclasses import replace

from cltrace.evidence.evidence import Evidence
from cltrace.store.selection import Selection
from cltrace.store.store import FILE_NAME, Store
from tests.support.hazard_facts import add_long_run, add_race
from tests.support.programs import cltrace
from tests.support.synthetic import Synthetic


def racing(lab, *confidences, kernel="blur"):
    process = Synthetic(lab.folder)
    for confidence in confidences:
        add_race(process, f"{kernel}_{confidence}", confidence, count=3)
    return process


def last_line(*arguments):
    return cltrace(*arguments).stdout.splitlines()[-1]


def test_possible_ones_are_in_the_json_and_shown_on_request(lab):
    racing(lab, "possible", "likely").end()

    found = json.loads(cltrace("hazards", lab.folder, "--json").stdout)
    shown = cltrace("hazards", lab.folder).stdout
    everything = cltrace("hazards", lab.folder, "--all").stdout

    assert [(each["confidence"], each["count"]) for each in found] == [
        ("likely", 3),
        ("possible", 3),
    ]
    assert ("blur_likely" in shown, "blur_possible" in shown) == (True, False)
    assert shown.endswith("1 hazard, apart from 1 possible one that --all shows.\n")
    assert "blur_possible" in everything
    assert everything.endswith("2 hazards.\n")


def test_what_was_not_read_is_no_clean_bill(lab):
    assert last_line("hazards", lab.folder) == "There is no recording to read."
    racing(lab).end()
    assert last_line("hazards", lab.folder) == "No hazards."
    (lab.folder / "torn.cltrace").write_text("torn")
    assert last_line("hazards", lab.folder) == (
        "No hazards in what could be read; 1 file could not be."
    )


def test_explain_ends_with_hazards_and_keeps_its_json(lab):
    racing(lab, "possible", "likely", kernel="\x1b[31m").end()

    shown = cltrace("explain", lab.folder).stdout

    assert "wait_for=[event]" in shown
    assert "_possible" not in shown
    assert "\x1b" not in shown
    assert shown.endswith("No incidents, but 1 hazard.\n")
    assert lab.explain() == []


def test_a_bundle_keeps_hazards_and_the_limit_that_makes_one(lab):
    process = racing(lab, "likely", "possible")
    add_long_run(process, 2)
    process.end()
    bundle, limit = lab.place / "ticket.zip", ("--watchdog-seconds", 2)

    cltrace("export", lab.folder, "--format", "bundle", "-o", bundle, *limit)

    expected = cltrace("hazards", lab.folder, "--json", *limit).stdout
    assert len(json.loads(expected)) == 3
    assert cltrace("hazards", bundle, "--json").stdout == expected


def test_pruning_takes_the_old_and_then_the_possible(lab):
    racing(lab, "likely").end()
    with Evidence(lab.folder, print) as evidence:
        casebook = evidence.casebook
    (race,) = casebook.hazards.values()
    day_ns = 86400 * 10**9
    hazards = [
        replace(race, id="old", wall_ns=race.wall_ns - 2 * day_ns),
        replace(
            race, id="goes on", wall_ns=race.wall_ns - 2 * day_ns, last_ns=race.time_ns + 2 * day_ns
        ),
        *(replace(race, id=f"likely {n}", wall_ns=race.wall_ns - 1) for n in range(100)),
        *(replace(race, id=f"possible {n}", confidence="possible") for n in range(400)),
    ]
    with Store(lab.place / FILE_NAME, writable=True) as store:
        with store.transaction(durable=False):
            store.put_hazards(hazards, casebook.is_notable)

        def left_within(max_bytes):
            store.prune(time.time_ns() - day_ns, max_bytes)
            assert store.size_bytes() <= max_bytes
            return {each.id for each in store.hazards(Selection(limit=-1))}

        whole = store.size_bytes()
        assert left_within(whole) == {each.id for each in hazards[1:]}
        assert left_within(whole // 2) > {each.id for each in hazards[1:102]}
        assert 0 < len(left_within(whole // 5)) < 101
