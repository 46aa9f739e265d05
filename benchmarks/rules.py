"""The shipped rules in a real Prometheus, over copies of one node's page, scaled to 1,000 nodes.

BENCH_NODES is how many are really scraped. Each takes about 40 MB of Prometheus's memory.

A round is one scrape of every node and one evaluation of every rule, with its annotations, over
45 minutes of samples. The figure is Prometheus's CPU time.
"""

import os
import re
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import yaml

from benchmarks.common import Row
from tests.dashboards.files import GROUPS
from tests.dashboards.paging import running_pager
from tests.support.prometheus import Prometheus, running_prometheus
from tests.support.waiting import wait_for

_FLEET = 1000
_NODES = int(os.environ.get("BENCH_NODES", 50))
_INTERVAL = max(30, _NODES * 2 // 5)
_ROUNDS = 4
# A query costs more as its series fill, so the first scrapes bring 45 minutes of samples.
_PAST_SCRAPES, _SAMPLES_IN_EACH, _SECONDS_APART = 3, 60, 15
_RISING = re.compile(
    r"^(cltrace_(?:(?:launches|calls|commands|records|device_seconds|transfer_bytes)_total"
    r"|\w+_(?:bucket|count|sum)|exporter_last_round\w+)(?:\{.*\})?) \S+$",
    re.M,
)


def _rising(page: str) -> list[bytes]:
    """Cut where the time goes, as the value of each counter that healthy work raises."""
    return _RISING.sub("\\1 \0", page).encode().split(b"\0")


class _Nodes(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, page: str) -> None:
        super().__init__(("127.0.0.1", 0), _Scrape)
        self.present = _rising(page)
        self.scrapes = Counter[str]()
        read = set(re.findall(r"(?:cltrace|process)_\w+", str(GROUPS)))
        lines = [line for line in page.splitlines(True) if re.split("[{ ]", line)[0] in read]
        self._read = _rising("".join(lines))
        self._began = int(time.time()) - _PAST_SCRAPES * _SAMPLES_IN_EACH * _SECONDS_APART

    def page(self, node: str) -> bytes:
        number = self.scrapes[node]
        self.scrapes[node] += 1
        if number >= _PAST_SCRAPES:
            return (b"%d" % time.time()).join(self.present)
        samples = range(number * _SAMPLES_IN_EACH, (number + 1) * _SAMPLES_IN_EACH)
        times = [self._began + sample * _SECONDS_APART for sample in samples]
        return b"".join(
            (b"%d" % at).join(self._read).replace(b"\n", b" %d000\n" % at) for at in times
        )


class _Scrape(BaseHTTPRequestHandler):
    server: _Nodes

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.page(self.path))

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def _watching(nodes: _Nodes) -> Iterator[Prometheus]:
    """Every group runs in every round, also the one that ships with a longer interval."""
    address = f"127.0.0.1:{nodes.server_port}"
    targets = [
        {"targets": [address], "labels": {"instance": f"gpu{n}", "__metrics_path__": f"/{n}"}}
        for n in range(_NODES)
    ]
    job = {"job_name": "nodes", "scrape_timeout": f"{_INTERVAL}s", "static_configs": targets}
    with tempfile.TemporaryDirectory() as place, running_pager("45s") as (alertmanager, _):
        rules = Path(place, "rules.yml")
        paced = [{"name": group["name"], "rules": group["rules"]} for group in GROUPS]
        rules.write_text(yaml.safe_dump({"groups": paced}))
        with running_prometheus(
            rule_files=[rules],
            alertmanager=alertmanager.address,
            scrape_interval=f"{_INTERVAL}s",
            evaluation_interval=f"{_INTERVAL}s",
            more_jobs=[job],
        ) as prometheus:
            yield prometheus


def _own(prometheus: Prometheus, name: str) -> float:
    return sum(map(float, re.findall(rf"^{name}\S* (.+)", prometheus.own_metrics(), re.M)))


def _measure(prometheus: Prometheus, what: str) -> list[Row]:
    """The CPU time of the whole process: scrapes, rules, annotations, sending and garbage."""
    time.sleep(2 * _INTERVAL)  # until every series and alert exists
    names = ("process_cpu_seconds_total", "prometheus_rule_group_iterations_missed_total")
    before = [_own(prometheus, name) for name in names]
    time.sleep(_ROUNDS * _INTERVAL)
    cpu, missed = (_own(prometheus, name) - then for name, then in zip(names, before, strict=True))
    groups = prometheus.api("rules")["groups"]
    rules = [rule for group in groups for rule in group["rules"]]
    assert [rule["name"] for rule in rules if rule["health"] != "ok"] == []
    assert not missed, "a group took longer than a round: lower BENCH_NODES"
    assert prometheus.query(f"sum(min_over_time(up[{_ROUNDS * _INTERVAL}s])) == {_NODES}")
    alerts = sum(len(rule.get("alerts", ())) for rule in rules)
    slowest = max(groups, key=lambda group: group["evaluationTime"])
    scale = _FLEET / _NODES
    return [
        (
            f"Prometheus, {_FLEET:,} such nodes, {what}: CPU",
            f"{cpu / _ROUNDS * scale:.0f} s a round",
        ),
        (f"  from {_NODES} real targets, with these alerts", f"{alerts:,}"),
        (f"  its slowest group, {slowest['name']}", f"{slowest['evaluationTime'] * scale:.0f} s"),
    ]


def cost_of_rules(healthy_page: str, failing_page: str) -> list[Row]:
    with _Nodes(healthy_page) as nodes, _watching(nodes) as prometheus:
        threading.Thread(target=nodes.serve_forever, daemon=True).start()
        wait_for(
            lambda: nodes.scrapes.total() > (_PAST_SCRAPES + 1) * _NODES,
            "the past to be scraped",
            timeout=10 * _INTERVAL,
        )
        rows = _measure(prometheus, "healthy")
        nodes.present = _rising(failing_page)
        rows += _measure(prometheus, "one app faults on every GPU")
        nodes.shutdown()
    return rows
