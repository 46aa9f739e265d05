"""What only the whole fleet shows, on a real Prometheus and a real vmalert."""

import json
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.dashboards.files import RULE_FILES, paced_rules
from tests.dashboards.paging import alerts_in, running_pager, sent
from tests.support.hazard_facts import add_race
from tests.support.nodes import DEVICE, Node
from tests.support.prometheus import let_the_rules_run, running_prometheus, running_vmalert
from tests.support.waiting import wait_for

SPIKE, FAULT = "CltraceOutOfResourcesSpike", "CltraceKernelFault"
FAILURE, MISSING = "CltraceApplicationFailure", "CltraceExporterMissing"
SPOOL = "https://bucket.example.org/{instance}/{incident}.zip"

# As kube-state-metrics tells of a cluster.
_PENDING = """\
kube_pod_info{namespace="cltrace",pod="cltrace-x",node="new",created_by_kind="DaemonSet",\
created_by_name="cltrace"} 1
kube_pod_status_phase{namespace="cltrace",pod="cltrace-x",phase="Pending"} 1
kube_node_spec_unschedulable{node="cordoned"} 1
"""
# With none of the labels that may be missing.
_OTHER_TROUBLES = b"""\
cltrace_device_reset{device="a"} 1
cltrace_device_trouble{device="b",kind="hardware"} 1
cltrace_device_trouble{device="c",kind="lost"} 1
cltrace_device_trouble{device="d",kind="fault"} 1
cltrace_device_health{device="e",state="unusable"} 1
cltrace_stalled{device="f",app="odd"} 1
cltrace_recent_out_of_resources{device="g",app="odd",window="30m",fatal="true"} 1
"""


def _cluster(*nodes):
    return "".join(f'kube_node_info{{node="{node}"}} 1\n' for node in nodes)


class Site(ThreadingHTTPServer):
    """Serves each of `pages` under its name. Any other name cannot be scraped."""

    request_queue_size = 64

    def __init__(self, place, stack, hosts):
        super().__init__(("127.0.0.1", 0), _Scrape)
        self._targets_file = place / "targets.json"
        self.nodes = [
            stack.enter_context(closing(Node(place / f"gpu{n}", owner_label="namespace")))
            for n in range(hosts)
        ]
        self.pages = {node.name: node.page for node in self.nodes}
        self.jobs = [{"job_name": "all", "file_sd_configs": [{"files": [str(self._targets_file)]}]}]
        self.announce()
        threading.Thread(target=self.serve_forever, daemon=True).start()
        stack.callback(self.server_close)
        stack.callback(self.shutdown)

    def handle_error(self, *_):
        """A scraper that gives up on a busy machine comes again."""

    def announce(self, **others):
        targets = [
            {
                "targets": [f"127.0.0.1:{self.server_port}"],
                "labels": {"job": "cltrace", "instance": name, "__metrics_path__": f"/{name}"}
                | own,
            }
            for name, own in ({node.name: {} for node in self.nodes} | others).items()
        ]
        draft = self._targets_file.with_name("draft")
        draft.write_text(json.dumps(targets))
        draft.rename(self._targets_file)


class _Scrape(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path[1:])
        body = page() if page else b""
        self.send_response(200 if page else 503)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def a_spike_over_six_gpus(nodes):
    for node in nodes[:3]:
        for pci in (DEVICE, "0000:02:00.0"):
            node.work("tiler", launches=100, refused=15, pci=pci)


def wait_for_exactly(notifications, wanted):
    try:
        wait_for(lambda: sent(notifications).items() >= wanted.items(), "the pages")
    finally:
        assert sent(notifications) == wanted


def notes(notifications, **labels):
    return alerts_in(notifications, **labels)[-1]["annotations"]


@pytest.mark.slow
def test_each_trouble_of_a_fleet_is_one_page_on_prometheus(tmp_path):
    with ExitStack() as stack:
        site = Site(tmp_path, stack, hosts=4)
        leaving = {name: {} for name in ("vanished", "cordoned", "deleted", "retired")}
        leaving |= {"spot": {"ephemeral": "true"}, "tenant": {"sidecar": "true"}}
        site.pages |= dict.fromkeys(leaving, bytes)
        site.pages["cluster"] = _cluster("vanished", "cordoned", "deleted").encode
        cluster = {"cluster": {"job": "kube-state-metrics"}}
        site.announce(**leaving, **cluster)
        own = [("link", {"to": "incident", "url": SPOOL}), ("leaving", {"instance": "retired"})]
        alertmanager, notifications = stack.enter_context(running_pager("8s"))
        prometheus = stack.enter_context(
            running_prometheus(
                rule_files=[paced_rules(tmp_path, own, hurry_outages=True)],
                alertmanager=alertmanager.address,
                scrape_interval="2s",
                evaluation_interval="2s",
                more_jobs=site.jobs,
            )
        )
        first, second, _, last = site.nodes
        last.work("busy", launches=31_000)
        wait_for(lambda: last.shown("cltrace_recent_launches", "app").get("busy") == 31_000, "all")
        wait_for(lambda: prometheus.query("count(up == 1) == 11"), "every target")
        let_the_rules_run(prometheus)
        assert prometheus.query("ALERTS") == []

        site.pages["cluster"] = (_cluster("vanished", "cordoned") + _PENDING).encode
        site.announce(**cluster, **{f"down{number:02}": {} for number in range(12)})
        a_spike_over_six_gpus(site.nodes)
        last.work("busy", launches=0, refused=30)
        first.fault("render", namespace="example-team")
        first.fault("render", namespace="maps")
        second.fault("flaky")

        wanted = {
            "pages: tiler undetermined": [SPIKE],
            "tickets: tiler undetermined": [FAILURE] * 6,
            "tickets: busy undetermined": [FAILURE],  # under 1 in 1,000 launches
            "pages: CltraceExporterDown": ["CltraceExporterDown"],
            "tickets: CltraceExporterMissing": [MISSING] * 2,
            "example-team-pages: render kernel_fault example-team": [FAULT],
            "pages: render kernel_fault maps": [FAULT],
            "pages: flaky kernel_fault": [FAULT],
        }
        wait_for_exactly(notifications, wanted)
        check_what_they_say(notifications, alertmanager)
        check_that_a_page_lasts(second, prometheus, notifications)
        assert len(alerts_in(notifications, alertname="CltraceExporterDown")) == 1
        # The half hour that passed on that node has also ended the tickets of its two devices.
        wait_for_exactly(notifications, wanted | {"tickets: tiler undetermined": [FAILURE] * 4})


def check_what_they_say(notifications, alertmanager):
    spike = "90 in the last 30 minutes, on 6 devices. On gpu"
    wait_for(lambda: spike in str(alertmanager.alerts()), "the spike's whole count")
    assert "the cause is undetermined (" in notes(notifications, alertname=SPIKE)["description"]
    down = notes(notifications, alertname="CltraceExporterDown")
    assert down["summary"] == "cltrace's exporter is down on 12 hosts"
    assert down["description"].endswith(" ".join(f"down{n:02}" for n in range(12)) + ".")
    missing = {each["labels"]["instance"] for each in alerts_in(notifications, alertname=MISSING)}
    assert missing == {"vanished", "new"}
    (fault,) = alerts_in(notifications, owner="maps")
    assert fault["annotations"]["summary"] == f"Kernel fault in render of maps on gpu0 {DEVICE}"
    assert fault["annotations"]["incident_url"] == SPOOL.format(**fault["labels"])


def check_that_a_page_lasts(node, prometheus, notifications):
    def let_the_rules_see():
        (now,) = node.shown("cltrace_last_incident_timestamp_seconds", "app", app="flaky").values()
        latest = 'cltrace_last_incident_timestamp_seconds{app="flaky"}'
        wait_for(lambda: prometheus.query(f"{latest} >= {now}"), "a scrape")
        let_the_rules_run(prometheus)

    def states():
        return [each["status"] for each in list(notifications) if alerts_in([each], app="flaky")]

    for faults in (2, 3, 4):
        node.pass_minutes(12)
        assert node.shown("cltrace_failing", "cause", app="flaky") == {"kernel_fault": 1}
        node.fault("flaky")
        node.wait_for_incidents(2 + faults)
        let_the_rules_see()
    assert states() == ["firing"]
    node.pass_minutes(31)
    wait_for(lambda: states() == ["firing", "resolved"], "the page to end")
    node.fault("flaky")
    wait_for(lambda: states() == ["firing", "resolved", "firing"], "a new page")


@pytest.mark.slow
def test_a_spike_a_fault_and_a_hazard_fire_on_vmalert(tmp_path):
    with ExitStack() as stack:
        site = Site(tmp_path, stack, hosts=3)
        # All are there at the very first scrape.
        a_spike_over_six_gpus(site.nodes)
        site.nodes[0].fault("render")
        racer = site.nodes[1].process("racer")
        add_race(racer, count=3)
        racer.end()
        site.nodes[2].work("steady", launches=10)
        alertmanager, notifications = stack.enter_context(running_pager("5s"))
        (rule_file,) = RULE_FILES
        vmalert = stack.enter_context(running_vmalert(site.jobs, rule_file, alertmanager.address))

        wanted = {
            "pages: tiler undetermined": [SPIKE],
            "tickets: tiler undetermined": [FAILURE] * 6,
            "pages: render kernel_fault": [FAULT],
            "tickets: racer missing_dependency": ["CltraceHazard"],
        }
        wait_for_exactly(notifications, wanted)
        site.announce(gone={})
        site.pages["gpu2"] = lambda: site.nodes[2].page() + _OTHER_TROUBLES
        others = [
            "DriverReset",
            "HardwareError",
            "DeviceLost",
            "DriverFault",
            "DeviceUnusable",
            "Stall",
        ]

        def have_all_begun():
            rules = [rule for group in vmalert.api("rules")["groups"] for rule in group["rules"]]
            assert [rule["lastError"] for rule in rules if rule["lastError"]] == []
            begun = {rule["name"].removeprefix("Cltrace") for rule in rules if rule.get("alerts")}
            return begun.issuperset(others) and alerts_in(notifications, app="odd")

        wait_for(have_all_begun, "the other alerts")
        site.announce()
        others.append("ExporterMissing")
        wait_for(have_all_begun, "the vanished target's alert")

    assert "<no value>" not in str(notifications)
    (fault,) = alerts_in(notifications, alertname=FAULT)[-1:]
    assert fault["annotations"]["description"].startswith(
        "Cause kernel_fault (confirmed), in kernel warp, at 1,024 work-items, 4 KiB of buffers; "
        "Xid 31. The process must restart."
    )
    incident = fault["labels"]["incident"]
    assert fault["annotations"]["incident_url"] == f"http://gpu0:10473/incidents/{incident}"
    assert (
        "the cause is undetermined ("
        in notes(notifications, alertname=SPIKE, app="tiler")["description"]
    )
    assert notes(notifications, app="racer")["description"].endswith("Cases in the last hour: 3.")
