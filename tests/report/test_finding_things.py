"""What began earlier, hit many items, or is asked for by a part of its id is still found."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from tests.report.pages import column, fits_its_window, shown, text
from tests.support.exporter import running_exporter
from tests.support.hazard_facts import add_race
from tests.support.programs import Lab, cltrace, until_paused
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for

SERVICE = """
    def scan(number):
        with cltrace.job("scan", item=f"img-{number:03}.tif"):
            fails(kernels["blur"], queue, (10,), (3,), data)
            cl.enqueue_copy(queue, host, allocate(4096))
    for number in range(250):
        scan(number)
        time.sleep(1.1 if number == 240 else 0)
    with cltrace.job("other", item="alone.tif"):
        fails(allocate, 0)
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory, compiled_kernels):
    lab = Lab(tmp_path_factory.mktemp("finding"))
    lab.run(SERVICE)
    racer = Synthetic(lab.folder, app="racer")
    add_race(racer)
    racer.end()
    lab.repeated, lab.single = lab.explain()
    with running_exporter(lab) as lab.exporter:
        lab.exporter.wait_until_read(lab)
        lab.url = f"http://{lab.exporter.address}"
        yield lab


def ids(exporter, query):
    return [each["id"] for each in json.loads(exporter.get(f"/incidents?format=json&{query}"))]


def test_since_finds_what_began_earlier_and_went_on_and_shows_until_when(service, visit):
    first, last = service.repeated["time"], service.repeated["last_time"]
    query = "cause=launch_limits&"

    page = visit(f"{service.url}/incidents?{query}since={last}")

    expect(page.locator(".listing .last")).to_contain_text(f"last seen {last[:10]} {last[11:19]}")
    assert ids(service.exporter, f"{query}until={first}") == [service.repeated["id"]]
    assert ids(service.exporter, f"{query}since=now") == []
    page.locator(".listing a").click()
    expect(shown(page, ".where .last")).to_contain_text(last[11:19])
    expect(visit(f"{service.url}/incidents?cause=invalid_call").locator(".last")).to_have_count(0)
    expect(visit(f"{service.url}/hazards?app=app").locator(".last")).to_have_count(1)


def test_since_finds_a_stall_that_goes_on(lab):
    program = "launch('spin')\nprint('ready', flush=True)\nqueue.finish()"
    with running_exporter(lab, "--stall-seconds", 0.3) as exporter, lab.running(program) as process:
        until_paused(process)
        wait_for(lambda: ids(exporter, ""), "the stall")
        later = time.time_ns() // 10**6 + 1000

        wait_for(lambda: ids(exporter, f"since={later}"), "the stall, since a later time")


def test_a_row_names_the_item_that_was_asked_for(service, visit):
    page = visit(f"{service.url}/incidents?item=IMG-150")

    expect(page.locator(".listing li")).to_contain_text(["item img-150.tif and 200 others or more"])
    expect(page.locator(".unsure")).to_have_count(0)
    assert "item img-150.tif, and" in cltrace("explain", service.folder, "--item", "img-150").stdout
    page.locator(".listing a").click()
    expect(shown(page, ".repeats")).to_contain_text("job scan, item img-150.tif")


@pytest.mark.parametrize(
    ("path", "title"), [("incidents", "Launch above limits"), ("hazards", "Unwritten buffer")]
)
def test_an_item_that_is_not_kept_is_no_all_clear(service, visit, path, title):
    page = visit(f"{service.url}/{path}?item=img-249")

    expect(page.locator(".unsure .cause")).to_have_text([title])
    expect(page.locator("main")).not_to_contain_text(f"No {path}")
    assert f"No {path} match" in service.exporter.get(f"/{path}?item=img-249&job=other")


@pytest.mark.parametrize("typed", ["{:.6}", "{}.", "%60{}%60"])
def test_an_id_may_be_shortened_or_pasted(service, typed):
    path = f"/incidents/{typed.format(service.single['id']).upper()}?format=json"

    assert json.loads(service.exporter.get(path))["id"] == service.single["id"]


def test_no_page_is_a_dead_end(service, visit):
    page = visit(f"{service.url}/incidents/zzzz", 404)

    for path in ("/incidents/zzzz", "/incidents/a/b", "/hazards/%3Cb%3E", "/incident", "/runbook"):
        page.goto(service.url + path)
        way_on = page.locator(".bar").get_by_role("link", name="Incidents")
        assert way_on.evaluate("link => link.href") == f"{service.url}/incidents"
    page.goto(f"{service.url}/incidents/{service.single['id'][:8]}")
    page.locator(".bar").get_by_role("link", name="Runbook").click()
    expect(page.locator("h1")).to_have_text("Runbook")


def test_an_id_that_several_share_lists_them(lab, visit):
    process = Synthetic(lab.folder)
    for number in range(17):
        process.refuse(f"kernel{number}")
    process.end()
    starts = [each["id"][0] for each in lab.explain()]
    shared = max(starts, key=starts.count)
    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)
        page = visit(f"http://{exporter.address}/incidents/{shared}", 404)

        expect(page.locator("main code")).to_have_count(starts.count(shared))
        page.locator("main code").first.click()
        expect(shown(page, ".verdict")).to_be_visible()


def covered_part_of(page):
    """Of the timeline, in pixels: by the details, or by lying outside the window."""
    canvas, panel = (shown(page, each).bounding_box() for each in ("canvas", ".timeline .selected"))
    lowest = min(panel["y"], page.viewport_size["height"])
    return max(0, -canvas["y"]) + max(0, canvas["y"] + canvas["height"] - lowest)


@pytest.mark.parametrize("screen", ["laptop", "phone"])
def test_a_race_links_to_its_timeline_which_the_details_leave_in_sight(service, visit, screen):
    page = visit(f"{service.url}/hazards?app=racer", screen=screen)

    page.get_by_role("link", name="Show on the timeline").click()

    for _ in ("by the link", "by the button"):
        expect(shown(page, ".timeline .selected")).to_contain_text("Races with")
        expect(shown(page, ".timeline .selected")).to_be_in_viewport(ratio=0.99)
        assert covered_part_of(page) == 0
        assert fits_its_window(page)
        page.keyboard.press("Escape")
        page.evaluate("scrollTo(0, 0)")
        shown(page, "[data-race]").click()


@pytest.mark.parametrize("screen", ["laptop", "phone"])
def test_on_a_timeline_taller_than_the_window_the_race_stays_in_sight(lab, visit, screen):
    process = Synthetic(lab.folder)
    add_race(process)
    for process.context in range(1, 13):
        for _ in range(5):
            process.launch("busy")
    process.finish()
    process.end()
    Synthetic(lab.folder).end()
    cltrace("report", lab.folder, "-o", lab.place / "report.html")
    page = visit((lab.place / "report.html").as_uri(), screen=screen)

    shown(page, "[data-race]").click()

    expect(shown(page, ".timeline.tall .selected")).to_be_in_viewport(ratio=0.99)
    canvas, panel = (shown(page, each).bounding_box() for each in ("canvas", ".timeline .selected"))
    assert canvas["y"] >= 0
    assert panel["y"] - canvas["y"] > 250  # the host's track, and those of queues 1 and 2


@pytest.fixture
def calls(service, visit):
    return visit(f"{service.url}/incidents/{service.repeated['id']}")


def test_a_code_finds_its_calls(calls):
    def results_for(typed):
        shown(calls, ".calls input").fill(typed)
        return set(column(calls, ".calls", "Result"))

    for typed in ("-54", "\N{MINUS SIGN}54", "work_group_size (-54)"):
        assert results_for(typed) == {"CL_INVALID_WORK_GROUP_SIZE"}
    assert results_for("-5") == set()
    assert "ok" in results_for("img-0")
    assert results_for("-0") == set()


def test_after_a_zoom_the_address_names_the_rows_that_are_shown(calls, visit):
    shown(calls, "[data-zoom=all]").click()
    shown(calls, ".calls select").select_option("visible")
    for _ in range(3):
        shown(calls, "[data-page='1']").click()
    expect(calls).to_have_url(re.compile("row="))

    shown(calls, "[data-zoom=in]").click()

    expect(calls).not_to_have_url(re.compile("row="))
    assert text(visit(calls.url), ".calls .count, .calls tbody") == text(
        calls, ".calls .count, .calls tbody"
    )


@pytest.mark.parametrize("screen", ["laptop", "phone"])
def test_a_share_has_its_figure(service, visit, screen):
    page = visit(f"{service.url}/incidents/{service.single['id']}", screen=screen)

    shares = [float(x.strip("%<")) for x in column(page, ".holders", "Share of the peak") if x]

    assert sum(shares) == pytest.approx(100, abs=0.2)
    assert fits_its_window(page)
