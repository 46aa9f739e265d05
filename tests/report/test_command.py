import os
import shutil

import numpy as np
import pytest

from cltrace.evidence.evidence import Evidence
from cltrace.reporters.html.gather import MAX_INCIDENTS_IN_FULL
from cltrace.reporters.html.outlines import thinned
from cltrace.store.store import COPIES_FOLDER
from tests.report.pages import data_of, shown, text, zoom_filter_and_select
from tests.support.exporter import running_exporter
from tests.support.programs import cltrace

MISUSE = "fails(cl.enqueue_copy, queue, np.zeros(9999, np.int32), data)"


def test_a_device_failure_leads_a_later_invalid_call_unless_that_is_asked_for(faults, lab, report):
    shutil.copy(faults.recordings()[0], lab.folder)
    lab.run(MISUSE)
    misuse = lab.explain()[-1]

    page = report(lab.folder)
    assert text(page, ".verdict .cause") == "Kernel fault"
    page.locator(".chip", has_text="Invalid call").click()
    page.get_by_role("heading", name=misuse["summary"]).wait_for()

    page = report(lab.folder, "--incident", misuse["id"][:8])
    assert text(page, ".verdict .cause") == "Invalid call"


def test_an_unknown_incident_is_refused(faults, tmp_path):
    arguments = ("report", faults.folder, "-o", tmp_path / "r.html", "--incident", "nope")

    assert "no incident has the id 'nope'" in cltrace(*arguments, exit_code=1).output
    assert not (tmp_path / "r.html").exists()


@pytest.mark.parametrize("target", ["missing/report.html", "."])
def test_an_unwritable_target_gives_one_line(faults, tmp_path, target):
    result = cltrace("report", faults.folder, "-o", tmp_path / target, exit_code=1)

    (line,) = result.output.splitlines()
    assert "cannot write it" in line


def test_a_failed_write_leaves_the_old_report_and_nothing_else(faults, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    target = tmp_path / "report.html"
    target.write_text("old")
    monkeypatch.setattr(os, "fsync", full)

    assert "No space left" in cltrace("report", faults.folder, "-o", target, exit_code=1).output
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(target, "old")]


def test_the_input_is_never_overwritten(faults, tmp_path):
    recording = shutil.copy(faults.recordings()[0], tmp_path)

    assert "is the input" in cltrace("report", recording, "-o", recording, exit_code=1).output


def test_an_empty_folder_gets_a_page_that_says_so(lab, report):
    assert report(lab.folder).locator("h1").text_content() == "There is no recording here."


def test_a_bundle_gives_the_same_verdict(faults, report, tmp_path):
    with Evidence(faults.folder, pytest.fail, kernel_log=faults.kernel_log) as evidence:
        evidence.write_bundle(tmp_path / "ticket.zip")

    page = report(tmp_path / "ticket.zip")

    assert text(page, ".verdict .kicker").startswith("Kernel fault confirmed")


def test_an_incident_whose_recording_is_gone_still_shows_its_calls(faults, lab, report):
    shutil.copy(faults.recordings()[0], lab.folder)
    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)
    shutil.rmtree(lab.state / COPIES_FOLDER)

    page = report(lab.state)

    assert "stored with the incident" in text(page, ".coverage")
    zoom_filter_and_select(page, "warp")


def test_a_long_run_is_summarised_but_keeps_every_call_near_the_incident(lab, report):
    lab.run(f"""
        for _ in range(8000): queue.flush()
        {MISUSE}
        for _ in range(8000): queue.flush()
    """)
    ids = [call["id"] for call in lab.calls()]
    at = ids.index(lab.calls("--failed")[0]["id"])

    page = report(lab.folder)

    (trace,) = data_of(page)["traces"].values()
    kept, summarised = {row[1] for row in trace["calls"]}, sum(trace["summarised"]["counts"])
    assert kept >= set(ids[at - 2999 : at + 1001])
    assert len(kept) <= 5000
    assert len(kept) + summarised == len(ids)
    assert f"{summarised:,} of {len(ids):,} calls are summarised" in text(page, ".coverage")
    shown(page, "[data-zoom=all]").click()


def test_a_ring_that_has_wrapped_still_shows_the_calls_before_the_incident(lab, report):
    program = f"""
        launch("blur").wait()
        {MISUSE}
        for _ in range(12000): queue.flush()
    """
    lab.run(program, env={"CLTRACE_RING_MB": 1})

    page = report(lab.folder)

    assert "overwritten" in text(page, ".coverage")
    zoom_filter_and_select(page, "blur")


def test_many_incidents_are_grouped_and_only_some_are_held_in_full(lab, report):
    on_a_line_of_its_own = """
        try: cl.enqueue_copy(queue, np.zeros(9999, np.int32), data)
        except cl.Error: pass
    """
    lab.run(on_a_line_of_its_own * 30)

    page = report(lab.folder)

    assert page.locator("article").count() == MAX_INCIDENTS_IN_FULL
    assert page.inner_text("#incidents summary").startswith("Invalid call · 30 incidents")
    assert "--incident ID" in page.inner_text("#incidents")


def test_thinning_memory_keeps_the_peak_the_dip_and_the_end():
    points = np.column_stack([np.arange(100_000.0), np.arange(100_000) % 7 + 1])
    points[54_321, 1] = 99
    points[12_345, 1] = 0

    kept = thinned(points).tolist()

    assert len(kept) <= 1201
    assert [54_321, 99] in kept
    assert [12_345, 0] in kept
    assert kept[-1] == points[-1].tolist()
