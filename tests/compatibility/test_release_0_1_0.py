"""What 0.1.0 stored gives the answers that it gave."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cltrace import hazards
from cltrace.diagnosis import causes
from tests.compatibility.answers import QUESTIONS, RELEASE, ask, cut_to
from tests.compatibility.freeze import FORMS, answer
from tests.support.exporter import running_exporter
from tests.support.programs import cltrace

ANSWERS = json.loads(gzip.decompress((RELEASE / "answers.json.gz").read_bytes()))


def test_the_evidence_has_every_kind_of_incident_and_hazard_of_that_release():
    incidents = ANSWERS["state"]["explain"] + ANSWERS["debug"]["explain"]
    found = ANSWERS["state"]["hazards"] + ANSWERS["debug"]["hazards"]

    assert {each["kind"] for each in incidents} == {"error", "stall", "death", "violation"}
    assert len({each["cause"] for each in found}) == 10
    for field in ("driver_events", "item", "repeated_in", "recovered", "source", "capsule"):
        assert any(each[field] for each in incidents), field


@pytest.mark.parametrize("form", FORMS)
def test_every_command_answers_as_it_did(released, form):
    for question in QUESTIONS:
        expected = ANSWERS[form][question]
        if (form, question) == ("recordings", "explain"):  # an upgrade step of 0.2.0
            expected = [each for each in expected if each["app"] != "killed"]

        assert cut_to(answer(question, FORMS[form]), expected) == expected, question


@pytest.mark.parametrize("form", FORMS)
def test_it_makes_a_report_a_timeline_and_a_bundle(released, form):
    incidents, found = (ask(question, *FORMS[form]) for question in ("explain", "hazards"))

    cltrace("report", *FORMS[form], "-o", "report.html")
    cltrace("export", *FORMS[form], "--format", "perfetto", "-o", "trace")
    cltrace("export", *FORMS[form], "--format", "bundle", "--capsules", "-o", "again.zip")

    page = Path("report.html").read_text()
    assert all(causes.TITLES[each["cause"]] in page for each in incidents)
    assert all(hazards.TITLES[each["cause"]] in page for each in found)
    assert all(each["id"].encode() in Path("trace").read_bytes() for each in incidents)
    for question, before in (("explain", incidents), ("hazards", found)):
        assert [x["summary"] for x in ask(question, "again.zip")] == [x["summary"] for x in before]


@pytest.mark.parametrize("capsule", ANSWERS["capsules"])
def test_a_capsule_replays_to_the_same_findings(released, simulator, capsule):
    expected = ANSWERS["capsules"][capsule]

    assert cut_to(ask("replay", capsule, exit_code=3)["findings"], expected) == expected


def counts(lines):
    """But for the labels that launches have lost since, and that their failures have gained."""
    changed = {"cltrace_launches_total": "device", "cltrace_launch_failures_total": "cause"}
    totals = Counter()
    for family in text_string_to_metric_families("\n".join(lines)):
        for each in family.samples:
            each.labels.pop(changed.get(each.name), None)
            totals[each.name, frozenset(each.labels.items())] += each.value
    return totals


def test_an_exporter_carries_on_from_the_store_and_counts_nothing_twice(released):
    released.kernel_log.write_text("")  # to the exporter, an unpacked log is a new one
    ages = ("--state-days", 10**6, "--keep-days", 10**6)
    with running_exporter(released, *ages, "--watchdog-seconds", 1.2) as exporter:
        exporter.wait_until_read(released)
        served = counts(exporter.get("/metrics").splitlines())
        assert counts(ANSWERS["counters"]).items() <= served.items()
        for route, question in (("/incidents", "explain"), ("/hazards", "hazards")):
            served = json.loads(exporter.get(route, {"Accept": "application/json"}))
            assert {x["id"] for x in served} == {x["id"] for x in ANSWERS["state"][question]}
        for incident in ANSWERS["state"]["explain"]:
            assert causes.TITLES[incident["cause"]] in exporter.get(f"/incidents/{incident['id']}")
        assert json.loads(exporter.get("/incidents/driver-events")) == []

    for question in QUESTIONS:  # now from the store as the exporter has migrated it
        expected = ANSWERS["state"][question]
        assert cut_to(answer(question, FORMS["state"]), expected) == expected, question
