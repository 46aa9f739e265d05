import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from urllib.error import HTTPError
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from cltrace_exporter.web import incidents, pages
from tests.report.pages import data_of, text, zoom_filter_and_select
from tests.support import cases
from tests.support.exporter import running_exporter
from tests.support.programs import Lab
from tests.support.waiting import wait_for

STRAY = "4,900,2000,-;NVRM: Xid (PCI:0000:7f:00): 79, pid=4, name=x, GPU has fallen off the bus.\n"


@pytest.fixture(scope="module")
def served_lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="module")
def exporter(served_lab):
    """With a kernel fault, then a buffer too large, and one event that hit nobody."""
    with running_exporter(served_lab) as exporter:
        cases.random_fault(served_lab, runs=1)
        cases.too_big_for_one_buffer(served_lab)
        with served_lab.kernel_log.open("a") as log:
            log.write(STRAY)
        exporter.wait_until_read(served_lab)
        wait_for(lambda: "7f:00" in exporter.get("/incidents/driver-events"), "the stray event")
        yield exporter


def listed(exporter, query=""):
    return json.loads(exporter.get(f"/incidents?format=json&{query}"))


def causes(exporter, query):
    return [incident["cause"] for incident in listed(exporter, query)]


def refusal(exporter, path):
    with pytest.raises(HTTPError) as caught:
        exporter.get(path)
    with caught.value as error:
        return error.code, error.read().decode()


BOTH = ["buffer_too_large", "kernel_fault"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", BOTH),
        ("app=app", BOTH),
        ("app=another", []),
        ("app=+A+pP+", BOTH),
        ("cause=Kernel+Fault", ["kernel_fault"]),
        ("since=now-1h&until=now", BOTH),
        ("since=yesterday&until=today", BOTH),
        ("since=now", []),
        ("cause=kernel_fault", ["kernel_fault"]),
        ("device=0000%3A7f%3A00.0", []),
        ("app=All&cause=$__all&device=.*&since=&until=&orgId=1", BOTH),
        ("since=2001-01-01&until=2999-01-01T00:00:00.5+02:00", BOTH),
        ("until=1000000000000", []),
        ("limit=1", ["buffer_too_large"]),
    ],
)
def test_filters(exporter, query, expected):
    assert causes(exporter, query) == expected


def test_times_are_iso_or_epoch_milliseconds_and_include_their_ends(exporter):
    later, earlier = (incident["time"] for incident in listed(exporter))
    milliseconds = round(datetime.fromisoformat(later.replace("Z", "+00:00")).timestamp() * 1000)

    assert causes(exporter, f"until={earlier}") == ["kernel_fault"]
    assert causes(exporter, f"since={later}") == ["buffer_too_large"]
    assert causes(exporter, f"since={milliseconds}") == ["buffer_too_large"]


@pytest.mark.parametrize(
    "query",
    ["since=teatime", "until=2025-13-01", "cause=gremlins", "limit=0", "format=xml"],
)
def test_a_bad_value_is_named(exporter, query):
    status, body = refusal(exporter, f"/incidents?{query}")

    assert status == 400
    assert body.startswith(query)


@pytest.mark.parametrize("path", ["/incidents/0123456789abcdef", "/incidentsx", "/incidents/a/b"])
def test_what_is_not_there_is_not_found(exporter, path):
    assert refusal(exporter, path)[0] == 404


def test_json_is_given_for_an_accept_header_too(exporter):
    accept = {"Accept": "application/json"}

    first, _ = json.loads(exporter.get("/incidents", accept))

    assert json.loads(exporter.get(f"/incidents/{first['id']}", accept)) == first


def test_only_events_that_hit_no_traced_process_are_listed_apart(exporter):
    (event,) = json.loads(exporter.get("/incidents/driver-events"))

    assert event["xids"] == [79]
    assert "fallen off the bus" in exporter.get("/incidents")
    assert "fallen off the bus" not in exporter.get("/incidents?device=0000:01:00.0")


def test_a_reader_filters_the_list_opens_a_report_and_returns(exporter, visit):
    page = visit(f"http://{exporter.address}/incidents")
    page.select_option("[name=cause]", "kernel_fault")
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()
    with page.expect_navigation():
        page.locator(".listing a").click()

    assert text(page, ".verdict .kicker").startswith("Kernel fault confirmed")
    assert [event["exact"] for event in data_of(page)["views"][0]["events"]] == [True]
    zoom_filter_and_select(page, "warp")
    with page.expect_navigation():
        page.get_by_role("link", name="All incidents").click()
    assert page.locator(".listing li").count() == 2


def submit(page, **fields):
    for name, value in fields.items():
        page.fill(f"[name={name}]", value)
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()


def test_a_time_or_a_date_copied_from_the_list_finds_its_incident(exporter, visit):
    page = visit(f"http://{exporter.address}/incidents")
    copied, date = re.search(r"((\S+) \S+ UTC) ", page.inner_text(".listing li")).group(0, 2)

    for value in (copied, date):
        submit(page, since=value, until=value)
        assert page.text_content(".listing .cause") == "Buffer too large"
    assert f"to {date} 23:59:59 UTC" in page.text_content(".period")


@pytest.mark.parametrize("path", ["incidents", "hazards"])
def test_the_form_is_kept_and_each_wrong_field_is_named(exporter, visit, path):
    page = visit(f"http://{exporter.address}/{path}?cause=gremlins", status=400)

    submit(page, app="app", since="<b>teatime", until="now")

    wrong = page.locator("[aria-invalid]").evaluate_all("all => all.map(each => each.name)")
    assert wrong == ["cause", "since"]
    assert page.text_content("#problem-since").startswith("since=<b>teatime is not a time")
    assert [page.input_value(f"[name={name}]") for name in ("app", "until")] == ["app", "now"]
    assert f"No {path}" not in page.text_content("main")


def test_the_apps_are_offered_and_keep_the_other_filters(exporter, visit):
    page = visit(f"http://{exporter.address}/incidents?app=another&cause=kernel_fault")
    assert page.get_attribute("#choices-app option", "value") == "app"

    with page.expect_navigation():
        page.locator(".apps").get_by_role("link", name="app").click()

    assert page.locator(".listing .cause").all_text_contents() == ["Kernel fault"]


def test_after_back_the_form_shows_the_filters_that_the_list_obeys(exporter, visit):
    page = visit(f"http://{exporter.address}/incidents")
    page.select_option("[name=cause]", "kernel_fault")
    submit(page, app="app")

    page.evaluate("history.back()")

    expect(page.locator(".listing li")).to_have_count(2)
    expect(page.locator("[name=cause]")).to_have_value("")
    expect(page.locator("[name=app]")).to_have_value("")


def test_a_long_list_leads_on_to_older_incidents(exporter, visit):
    page = visit(f"http://{exporter.address}/incidents?limit=1")

    with page.expect_navigation():
        page.get_by_role("link", name="Older incidents").click()

    assert page.text_content(".listing .cause") == "Kernel fault"


def test_links_stay_under_a_proxys_prefix(exporter):
    for path in ("/incidents", "/incidents/", f"/incidents/{listed(exporter)[0]['id']}"):
        links = re.findall(r'<a [^>]*href="([^"]*)"', exporter.get(path))
        targets = [urljoin(f"/prefix{path}", link) for link in links]

        assert targets
        page_names = r"|runbook|hazards|incidents(/\w{16}|/)?"
        assert all(re.match(rf"/prefix/({page_names})($|[?#])", each) for each in targets)


def test_pages_allow_nothing_but_their_own_style_and_script(exporter, served_lab):
    policy = incidents.respond(pages.StoreView(served_lab.state), "/incidents", {}, "").headers[
        "Content-Security-Policy"
    ]

    assert policy.startswith("default-src 'none'")
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_pages_are_made_one_at_a_time(exporter, served_lab, monkeypatch):
    begun, may_end = threading.Event(), threading.Event()

    def slow_render(*_, **__):
        begun.set()
        may_end.wait()
        return ""

    monkeypatch.setattr(incidents, "render", slow_render)
    monkeypatch.setattr(pages, "_QUEUE_SECONDS", 0.01)
    request = (pages.StoreView(served_lab.state), "/incidents", {}, "")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(incidents.respond, *request)
        begun.wait()
        second = incidents.respond(*request)
        may_end.set()

    assert (first.result().status, second.status) == (200, 503)


@pytest.mark.parametrize("flags", [(), ("--serve-incidents",)])
def test_off_loopback_the_pages_need_a_flag(lab, flags):
    with running_exporter(lab, *flags, listen="0.0.0.0:0") as exporter:
        exporter.address = exporter.address.replace("0.0.0.0", "127.0.0.1")

        assert "cltrace_" in exporter.get("/metrics")
        if flags:
            assert "No incidents." in exporter.get("/incidents")
            return
        for path in (
            "/incidents",
            "/incidents/0123456789abcdef",
            "/incidents/driver-events",
            "/hazards",
        ):
            status, body = refusal(exporter, path)
            assert (status, "--serve-incidents" in body) == (403, True)
