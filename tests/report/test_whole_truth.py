"""Ties are named, occurrences are gathered, and what could not be read is said."""

import pytest

from tests.report.pages import text
from tests.support.exporter import running_exporter
from tests.support.programs import cltrace
from tests.support.synthetic import Synthetic


def fault_among(lab, kernels, size=4096):
    process = Synthetic(lab.folder)
    for kernel in kernels:
        process.launch(kernel, size)
    process.fault()
    process.end()


def test_two_suspects_that_tie_are_both_named_everywhere(lab, report, visit):
    fault_among(lab, ["blur", "warp"])
    other = Synthetic(lab.folder)
    other.refuse("store", code=-30)
    other.end()

    page = report(lab.folder)

    for place in ("h1", ".bar .chip", "#incidents summary"):
        assert "blur or warp" in page.text_content(place)
    with running_exporter(lab) as exporter:
        exporter.wait_for("cltrace_incidents_total", 2)
        listing = visit(f"http://{exporter.address}/incidents?cause=kernel_fault")
        assert "first suspect blur or warp" in listing.text_content(".listing")


def test_the_seventh_suspect_is_named_or_counted(lab, report):
    kernels = [f"stage{number}" for number in range(1, 8)]
    fault_among(lab, kernels)

    page = report(lab.folder)

    assert "stage4 or 3 others" in text(page, "h1")
    assert page.locator(".verdict code.suspect").all_inner_texts() == kernels
    assert "stage7 (tied)" in cltrace("explain", lab.folder, "-v").stdout


def test_kernels_beyond_those_kept_are_counted(lab):
    fault_among(lab, [f"stage{number}" for number in range(60)])

    assert "stage3 or 56 others" in lab.explain()[0]["summary"]


def test_one_bad_input_that_four_workers_retry_is_one_verdict(lab, report, visit):
    for _ in range(4):
        fault_among(lab, ["warp"])
    fault_among(lab, ["warp"], size=8192)

    shown, page = cltrace("explain", lab.folder, "-v").stdout, report(lab.folder)

    assert len(lab.explain()) == 5
    assert (shown.count("Kernel fault ("), shown.count("4 occurrences")) == (2, 1)
    assert all(incident["id"] in shown for incident in lab.explain())
    assert page.locator("#incidents tr").count() == 2
    assert "4 occurrences" in page.text_content("#incidents")
    with running_exporter(lab) as exporter:
        exporter.wait_for("cltrace_incidents_total", 5)
        listing = visit(f"http://{exporter.address}/incidents")
        assert listing.locator(".listing > li").count() == 2
        listing.click(".occurrences summary")
        listing.click(".occurrences a >> nth=3")
        assert "4 occurrences" in text(listing, ".verdict")


@pytest.mark.parametrize("has_damaged", [True, False])
def test_a_recording_that_cannot_be_read_is_no_clean_bill(lab, report, has_damaged):
    Synthetic(lab.folder).end()
    if has_damaged:
        (lab.folder / "damaged.cltrace").write_bytes(b"CLTRACE\0 and no more")

    shown, page = cltrace("explain", lab.folder).stdout, report(lab.folder)

    assert page.locator(".verdict.healthy").count() == (not has_damaged)
    if has_damaged:
        assert shown == "No incidents in what could be read; 1 file could not be.\n"
        assert "damaged.cltrace" in page.text_content("#unreadable")
    else:
        assert shown == "No incidents.\n"


def test_an_empty_folder_is_no_clean_bill(lab, report):
    page = report(lab.folder)

    assert cltrace("explain", lab.folder).stdout == "There is no recording to read.\n"
    assert page.locator(".verdict.healthy").count() == 0
    assert "No incidents" not in page.title() + page.text_content(".verdict")
