"""Hazards in the exporter: counted once, stored, and drawn on by incidents."""

import json
from urllib.error import HTTPError

import pytest

from cltrace.store.selection import Selection
from cltrace.store.store import FILE_NAME, Store
from cltrace_exporter.daemon import Daemon
from cltrace_exporter.parts import hazards as hazards_part
from cltrace_exporter.settings import Settings
from tests.support.exporter import running_exporter
from tests.support.hazard_facts import add_long_run, add_race
from tests.support.programs import cltrace
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for

TOTAL = "cltrace_hazards_total"


def served(exporter, query=""):
    return json.loads(exporter.get(f"/hazards?format=json&{query}"))


def test_each_case_counts_once_across_a_kill_and_a_restart(lab):
    process = Synthetic(lab.folder)
    race = add_race(process, count=2)
    add_race(process, "unsure", "possible", count=100)
    add_long_run(process, 5)
    with running_exporter(lab) as exporter:
        exporter.wait_for(TOTAL, 2, app="app", device="0000:01:00.0", cause="missing_dependency")
        exporter.process.kill()
    process.tally(race, 5)
    with running_exporter(lab) as exporter:
        exporter.wait_for(TOTAL, 5)
        process.tally(race, 7)
        process.end()
        exporter.wait_until_read(lab)
        assert exporter.value(TOTAL) == 7
    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)
        assert exporter.value(TOTAL) == 7
        assert [each["count"] for each in served(exporter)] == [7, 100]


def test_the_page_the_state_folder_and_the_recordings_agree(lab):
    for app in ("one", "one", "two"):
        process = Synthetic(lab.folder, app=app)
        add_race(process)
        add_long_run(process, 2)
        process.end()
    limit = ("--watchdog-seconds", 2)
    expected = json.loads(cltrace("hazards", lab.folder, "--json", *limit).stdout)
    with running_exporter(lab, *limit, "--node-name", "test") as exporter:
        exporter.wait_until_read(lab)

        assert sorted(each["processes"] for each in expected) == [1, 1, 2, 2]
        assert served(exporter) == expected
        (wanted,) = (x for x in expected if (x["app"], x["cause"]) == ("two", "cut_short"))
        assert served(exporter, "app=two&cause=cut_short") == [wanted]
        assert served(exporter, "limit=1") == expected[:1]
        assert served(exporter, "until=2001-01-01") == served(exporter, "device=none") == []
        assert exporter.value(TOTAL, cause="cut_short") == 3
        for path, headers, status in (
            ("/hazards?cause=kernel_fault", {}, 400),
            ("/hazards/more", {}, 404),
            ("/hazards", {"Host": "elsewhere.example"}, 403),
        ):
            with pytest.raises(HTTPError) as caught:
                exporter.get(path, headers)
            with caught.value as error:
                assert error.code == status
    assert json.loads(cltrace("hazards", lab.state, "--json").stdout) == expected


def test_an_idle_process_gets_hazards_and_they_join_its_incident(lab):
    process = Synthetic(lab.folder)
    race = add_race(process, count=0)
    process.launch("blur")
    process.fault()

    def evidence():
        exporter.get("/metrics")
        return str(json.loads(exporter.get("/incidents?format=json")))

    with running_exporter(lab) as exporter:
        exporter.wait_for("cltrace_incidents_total", 1)
        assert "missing_dependency" not in evidence()

        process.tally(race, 1)
        wait_for(lambda: "missing_dependency" in evidence(), "the incident to be judged again")
        process.hazard("growing_handles", amount=9000, per_second=30, what="events")
        exporter.wait_for(TOTAL, 1, cause="growing_handles")
    process.end()


def test_a_flood_is_stored_whole_in_bounded_memory_and_evidence_stays(lab, monkeypatch):
    monkeypatch.setattr(hazards_part, "HAZARDS_IN_MEMORY", 10)
    for number in range(30):
        process = Synthetic(lab.folder, app=f"app{number}")
        add_race(process)
        if number == 0:
            process.fault()
        process.end()
    daemon = Daemon(Settings(lab.folder, lab.state, lab.kernel_log, nvml=False))
    for _ in range(3):
        daemon.round()
    daemon.close()

    held = daemon._ledger.casebook.hazards.values()
    assert len(held) <= 10
    assert "app0" in {hazard.process.app for hazard in held}
    with Store(lab.state / FILE_NAME) as store:
        assert len(store.hazards(Selection())) == 30
