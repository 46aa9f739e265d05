"""Real programs, exporters, Prometheus and Alertmanager, with the shipped rules and queries."""

import time
from contextlib import ExitStack
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from cltrace_exporter.metrics import catalogue
from dashboards.promql import RANGE, counted
from tests.dashboards.files import BOARDS, interpolate, panel_titled, panels
from tests.dashboards.fleet import DEVICE, GRAFANA_URL, SECOND_DEVICE, Fleet
from tests.dashboards.grafana import run_query, shown, values, variable_values
from tests.dashboards.paging import alerts_in, sent
from tests.support.cases import GIB
from tests.support.programs import MIB
from tests.support.waiting import wait_for

SPIKE, FAULT = "CltraceOutOfResourcesSpike", "CltraceKernelFault"
# Each notification's receiver and group, with its alerts.
WANTED = {
    "pages: render kernel_fault": [FAULT] * 6 + [SPIKE],
    f"pages: {DEVICE} gpu4": ["CltraceDeviceLost", "CltraceDeviceUnusable"],
    "pages: app watchdog_timeout": ["CltraceDriverReset"],
    "pages: app memory_exhausted": ["CltraceMemoryExhausted"],  # on the device that was reset
    "pages: early kernel_fault": [FAULT, SPIKE],  # from its exporter's very first scrape
    "tickets: tiler launch_limits": ["CltraceApplicationFailure"],
    "tickets: app cut_short": ["CltraceHazard"],
    "tickets: racer missing_dependency": ["CltraceHazard"],
    f"tickets: {DEVICE} gpu2": ["CltraceHardwareError"],  # Xid 63, where the release fails too
}


# One test, because the fleet takes a minute and each worker would build its own.
@pytest.mark.slow
def test_six_nodes_through_a_bad_release_a_lost_card_a_reset_and_a_roll_out(tmp_path):
    with ExitStack() as stack:
        fleet = Fleet(tmp_path, stack)
        fleet.run_healthy_traffic()
        check_that_nothing_fired(fleet)
        fleet.run_failures()
        check_the_pages(fleet)
        check_what_the_pages_say(fleet)
        check_the_pages_links(fleet)
        check_that_every_query_returns_data(fleet)
        check_the_fleet_panels(fleet)
        check_code_or_card(fleet)
        check_the_size_panels(fleet)
        check_the_reset_panels(fleet)
        check_the_tables_links(fleet)
        check_a_roll_out(fleet)


def check_that_nothing_fired(fleet):
    assert fleet.prometheus.query('cltrace_expected_errors_total{exported_app="steady"}')
    fleet.wait_until('cltrace_incidents_total{exported_app="steady", cause="invalid_call"}')
    assert fleet.prometheus.query('count_over_time(ALERTS{alertstate="firing"}[1h])') == []
    assert fleet.notifications == []


def check_the_pages(fleet):
    try:
        wait_for(
            lambda: sent(fleet.notifications).items() >= WANTED.items() or None,
            "the pages",
            timeout=40,
        )
    finally:
        assert sent(fleet.notifications) == WANTED
    assert fleet.prometheus.query('max_over_time(cltrace_processes{app="early"}[1h]) > 0') == []
    for group in fleet.prometheus.api("rules")["groups"]:
        assert [rule for rule in group["rules"] if rule["health"] != "ok"] == []


def notes(fleet, **labels):
    return alerts_in(fleet.notifications, **labels)[-1]["annotations"]


def check_what_the_pages_say(fleet):
    answer = (
        "Cause kernel_fault (confirmed), in kernel warp, "
        "at 1,024 work-items, 4 KiB of buffers, job size 2,160; Xid 31."
    )
    for node in ("gpu1", "gpu2"):  # without honor_labels, and with
        where = {"instance": node, "device": DEVICE, "app": "render", "namespace": "monitoring"}
        fault = notes(fleet, alertname=FAULT, **where)
        assert fault["summary"] == f"Kernel fault in render on {node} {DEVICE}"
        assert fault["description"].startswith(f"{answer} The process must restart.")
    spike = notes(fleet, alertname=SPIKE, app="render")
    assert spike["description"].endswith(answer.replace("Cause", "the cause is"))
    assert "Kernel warp made" in opened(fleet, spike["incident_url"])
    assert "kernel_fault" in opened(fleet, spike["incidents_url"])
    for spread in ("failed on 6 of the 6 devices", "6 in the last 30 minutes, on 6 devices."):
        wait_for(lambda spread=spread: spread in str(fleet.alertmanager.alerts()), spread)

    reset = notes(fleet, alertname="CltraceDriverReset")
    assert reset["summary"].endswith("brought about by app")
    assert "(Xid 8). The culprit is app: watchdog_timeout (" in reset["description"]
    assert "in kernel blur, at 3,200 work-items" in reset["description"]
    wait_for(lambda: "Bystanders: viewer." in str(fleet.alertmanager.alerts()), "the bystander")
    assert "(Xid 79)" in notes(fleet, alertname="CltraceDeviceLost")["description"]
    assert "Action: reboot" in notes(fleet, alertname="CltraceDeviceUnusable")["description"]
    assert "Xid 63: faulty" in notes(fleet, alertname="CltraceHardwareError")["description"]
    memory = notes(fleet, alertname="CltraceMemoryExhausted")["description"]
    assert "in kernel three, at 4,096 work-items, 768 MiB of buffers, job size 4,096." in memory


def opened(fleet, url):
    parts = urlsplit(url)
    (node,) = [node for node in fleet.nodes if url.startswith(f"http://{node.address}/")]
    return node.exporter.get(f"{parts.path}?{parts.query}")


def dashboard_variables(url):
    board = BOARDS[urlsplit(url).path.removeprefix("/d/")]
    chosen = {name[4:]: text for name, text in parse_qsl(urlsplit(url).query) if name[:4] == "var-"}
    assert url.startswith(f"{GRAFANA_URL}/d/")
    assert chosen.keys() <= {variable["name"] for variable in board["templating"]["list"]}
    return board["uid"], chosen


def check_the_pages_links(fleet):
    for alert in alerts_in(fleet.notifications):
        name, runbook = alert["labels"]["alertname"], alert["annotations"]["runbook_url"]
        assert f'<h3 id="{urlsplit(runbook).fragment}">{name}</h3>' in opened(fleet, runbook)
        dashboard_variables(alert["annotations"]["dashboard_url"])

    fault = notes(fleet, alertname=FAULT, instance="gpu3", device=SECOND_DEVICE)
    assert fault["incidents_url"] == (
        f"http://{fleet.gpu3.address}/incidents?app=render&device={quote(SECOND_DEVICE)}"
    )
    incident_id = fault["incident_url"].rpartition("/")[2]
    assert incident_id in opened(fleet, fault["incidents_url"])
    assert "Kernel warp made" in opened(fleet, fault["incident_url"])
    uid, chosen = dashboard_variables(fault["dashboard_url"])
    assert uid == "cltrace-fleet"
    assert list(shown(fleet, "Latest incidents", "kernel xid", **chosen)) == ["warp 31"]

    reset = notes(fleet, alertname="CltraceDriverReset")
    assert "Kernel blur ran for" in opened(fleet, reset["incident_url"])
    assert "this process was a bystander" in opened(fleet, reset["incidents_url"])
    uid, chosen = dashboard_variables(reset["dashboard_url"])
    assert uid == "cltrace-resets"
    hit = shown(fleet, "Who was hit", "app", "With a reset", **chosen)
    assert hit == {"app": 1, "viewer": 1, "steady": 0}

    lost = notes(fleet, alertname="CltraceDeviceUnusable")
    assert "was lost to its driver" in opened(fleet, lost["incidents_url"])
    assert "Nothing makes" in opened(fleet, notes(fleet, app="racer")["hazards_url"])


def check_that_every_query_returns_data(fleet):
    for board in BOARDS.values():
        queries = [(panel, target) for panel in panels(board) for target in panel["targets"]]
        for query in [*queries, *(({}, each) for each in board["annotations"]["list"])]:
            wait_for(lambda query=query: run_query(fleet, *query), query[1]["expr"], timeout=20)
        for variable in board["templating"]["list"]:
            if variable["type"] == "query":
                found = variable_values(fleet, variable)
                assert found, variable["query"]
                assert "cltrace-exporter" not in found


def check_the_fleet_panels(fleet):
    # The six failures for memory are one incident, with repeats.
    assert shown(fleet, "What is failing", "app cause", "Incidents", app="render|early|app") == {
        "render kernel_fault": 1,
        "early kernel_fault": 1,
        "app memory_exhausted": 1,
        "app watchdog_timeout": 1,
    }
    assert shown(fleet, "CL_OUT_OF_RESOURCES", app="render") == {"": 6}
    assert shown(fleet, "Hazards", "cause", app="racer") == {"missing_dependency": 3}
    assert shown(fleet, "Incidents", app="old") == {"": 0}
    assert shown(fleet, "OpenCL calls", "app", app="steady").keys() == {"steady"}
    for column in ("First", "Last"):
        (when,) = shown(fleet, "What is failing", name=column, app="early").values()
        assert fleet.began <= when / 1000 <= time.time()


def check_code_or_card(fleet):
    failing = dict.fromkeys(("app", "early", "encoder", "tiler"), 1) | {"render": 6}
    assert shown(fleet, "Apps that fail", "app", "Failing") == failing
    assert shown(fleet, "Apps that fail", "app", "Devices") == failing
    shares = shown(fleet, "Devices on which apps fail", "instance device", "Share")
    assert [shares[f"{node} {DEVICE}"] for node in ("gpu1", "gpu5")] == pytest.approx(
        [1 / 2, 1 / 3]
    )
    assert shown(fleet, "Devices that need attention", "instance state action") == {
        "gpu4 unusable reboot": 1
    }


def check_the_size_panels(fleet):
    rates = {str(64 * MIB): 0, str(256 * MIB): 0, str(1024 * MIB): 1}
    table = "Failure rate by kernel and size"
    assert shown(fleet, table, "size_class", "Launches", kernel="three") == dict.fromkeys(rates, 6)
    assert shown(fleet, table, "size_class", "Failure rate", kernel="three") == rates
    causes = shown(fleet, "Causes by size", "kernel cause size_class", "Failure rate", app="app")
    assert causes.keys() == {f"three memory_exhausted {1024 * MIB}", "blur watchdog_timeout 4096"}
    assert shown(fleet, table, "kernel", "Failures", cause="launch_limits").keys() == {"tile"}
    by_job = shown(fleet, table, "size_class", "Failures", kernel="three", dimension="job_size")
    assert by_job == {"1024": 0, "2048": 0, "4096": 6}
    each_app = "Failure rate by size in $failing_app"
    assert shown(fleet, each_app, "size_class", reduce=max, failing_app="early") == {"4096": 1 / 4}
    assert fleet.prometheus.query('cltrace:launches:sum1m{size_class="other"}')
    assert all(map(str.isdecimal, shown(fleet, each_app, "size_class", seconds=200)))
    each_kernel = "Failure rate by size: $failing_kernel"
    assert shown(fleet, each_kernel, "size_class", reduce=max, failing_kernel="three") == rates
    variables = BOARDS["cltrace-sizes"]["templating"]["list"]
    assert [variable_values(fleet, each) for each in variables if "failing" in each["name"]] == [
        ["app", "early", "render", "tiler"],
        ["blur", "three", "tile", "warp"],
    ]

    for column in ("Failure rate", "Elsewhere"):
        devices = shown(fleet, "Device against device", "instance", column, app="render")
        assert devices == dict.fromkeys(("gpu1", "gpu2", "gpu3"), 1 / 4)
    peak = shown(fleet, "Memory against the limit", name="peak", reduce=max, app="early|tiler")
    assert peak == {"": 4096 / GIB}
    limits = shown(fleet, "Longest run", "instance", "watchdog", max, device=DEVICE)
    assert limits["gpu5"] == 2
    longest = shown(fleet, "Longest run", name="kernel", reduce=max, kernel="blur")[""]
    ratio = shown(fleet, "Run time against the watchdog", reduce=max, kernel="blur")[""]
    assert ratio == pytest.approx(longest / 2)


def check_the_reset_panels(fleet):
    titles = ("Hangs", "Resets", "Faults", "Lost or broken")
    # gpu6 was not there for its own fault.
    assert [shown(fleet, title)[""] for title in titles] == [1, 1, 6, 2]
    by_size = shown(fleet, "Resets by size", "size_class", "Failure rate", dimension="work_items")
    assert by_size == {"1": 0, "128": 0, "4096": 1}
    assert shown(fleet, "Failures that coincide with a reset", app="app") == {"": 1 / 2}
    assert shown(fleet, "Who was hit", "app", "With a reset", app="app|early") == {
        "app": 1,
        "early": 0,
    }
    # Only gpu5 was reset, so gpu6's errors must not be drawn as one with its.
    assert shown(fleet, "Errors by code", "instance device code", app="viewer|early") == {
        f"{node} {DEVICE} CL_OUT_OF_RESOURCES": 1 for node in ("gpu5", "gpu6")
    }
    assert "{{instance}} {{device}}" in panel_titled("Errors by code")["targets"][0]["legendFormat"]
    assert shown(fleet, "Incidents by cause", "instance cause", app="app") == {
        "gpu5 memory_exhausted": 1,
        "gpu5 watchdog_timeout": 1,
    }
    resets, faults = BOARDS["cltrace-resets"]["annotations"]["list"]
    for annotation, nodes in ((resets, {"gpu4", "gpu5"}), (faults, {"gpu1", "gpu2", "gpu3"})):
        marks = run_query(fleet, {}, annotation)
        assert {labels["instance"] for labels, _ in marks} == nodes
        for _, times_ms in marks:
            (when,) = set(times_ms)
            assert fleet.began <= when / 1000 <= time.time()


def check_the_tables_links(fleet):
    panel = panel_titled("What is failing")
    (link,) = panel["fieldConfig"]["defaults"]["links"]
    ((row, _),) = run_query(fleet, panel, panel["targets"][0], app="early")
    cells = {f"__data.fields.{name}": text for name, text in row.items()}
    assert "Kernel warp" in opened(fleet, interpolate(link["url"], values(fleet, **cells)))


def check_a_roll_out(fleet):
    def alerts():
        return {f"{each['labels']} {each['startsAt']}" for each in fleet.alertmanager.alerts()}

    def count(name):
        expr = counted(catalogue.ALL[f"cltrace_{name}_total"], RANGE)
        (total,) = fleet.prometheus.query(interpolate(expr, values(fleet)))
        return total.value

    added = {"errors": 1, "incidents": 1, "launch_failures": 1, "hazards": 0, "driver_events": 0}
    counts = {name: count(name) + more for name, more in added.items()}
    firing, notified = alerts(), len(fleet.notifications)

    fleet.roll_out()

    assert {name: count(name) for name in added} == counts
    # That ticket was muted, and its gauge begins afresh.
    assert [each for each in alerts() ^ firing if "RunTimeNearWatchdog" not in each] == []
    assert len(fleet.notifications) == notified
    assert sent(fleet.notifications) == WANTED
