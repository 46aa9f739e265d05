"""Six nodes, a Prometheus with the shipped rules, an Alertmanager, and what happens to them."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.dashboards.files import paced_rules
from tests.dashboards.paging import running_pager
from tests.dashboards.past import fill_with_old_counts
from tests.support import cases
from tests.support.exporter import running_exporter
from tests.support.hazard_facts import add_race
from tests.support.programs import Lab, resume, until_paused
from tests.support.prometheus import let_the_rules_run, running_prometheus
from tests.support.synthetic import Synthetic
from tests.support.waiting import free_port, wait_for

DEVICE, SECOND_DEVICE = "0000:00:06.0", "0000:00:07.0"  # the same on every node
GRAFANA_URL = "https://grafana.example.org"

_HEALTHY = """
    for _ in range(20):
        launch("warp", 1024).wait()
    with cltrace.expected_errors():
        assert fails(kernels["tile"], queue, (1,), (1,), data, cl.LocalMemory(64 * MIB)) == -5
    fails(cl.enqueue_copy, queue, np.zeros(4096, np.int32), data)
"""
_FAULT = """
    for _ in range(3):
        launch("warp", 1024).wait()
    {}
    layer(stray_kernel="warp")
    with cltrace.job("frame", size=2160):
        launch("warp", 1024)
        cl.enqueue_copy(queue, host, data)
"""
_VICTIM = """
    launch("load", 1024).wait()
    pause()
    launch("load", 1024)
    cl.enqueue_copy(queue, host, data)
"""
_TOO_MUCH_LOCAL_MEMORY = 'kernels["tile"](queue, (1,), (1,), data, cl.LocalMemory(64 * MIB))'


class Node:
    def __init__(self, place):
        self.lab, self.name = Lab(place), place.name
        self.address = f"127.0.0.1:{free_port()}"
        self._running = ExitStack()

    def start(self):
        flags = ("--watchdog-seconds", 2, "--web.external-url", f" http://{self.address}/ ")
        self.exporter = self._running.enter_context(
            running_exporter(self.lab, *flags, listen=self.address)
        )

    def stop(self):
        self._running.close()

    def target(self, generation):
        """With the labels that Kubernetes' usual relabelling gives a DaemonSet's pod."""
        labels = {
            "job": "cltrace",
            "instance": self.name,
            "app": "cltrace-exporter",
            "namespace": "monitoring",
            "container": "exporter",
            "pod": f"cltrace-{self.name}-{generation}",
            "controller_revision_hash": f"5d9f{generation}",
            "pod_template_generation": str(generation),
        }
        return {"targets": [self.address], "labels": labels}

    def env(self, app, **options):
        layer = cases.gpu(self.lab, global_memory=cases.GIB, stray_kernel="", **options)
        return layer | {"CLTRACE_APP": app}

    def log_xid(self, number, text):
        lines = self.lab.kernel_log.read_text().count("\n")
        with self.lab.kernel_log.open("a") as log:
            stamp = f"4,{lines + 1},{time.monotonic_ns() // 1000},-"
            log.write(f"{stamp};NVRM: Xid (PCI:{DEVICE[:-2]}): {number}, {text}\n")

    def fail_between_scrapes(self, app):
        """The recording comes into view only after the death, so no scrape can see it alive."""
        hidden = self.lab.place / app
        hidden.mkdir()
        self.lab.run(_FAULT.format(""), env=self.env(app) | {"CLTRACE_DIR": hidden}, exit_code=1)
        for recording in hidden.glob("*.cltrace"):
            recording.rename(self.lab.folder / recording.name)

    def with_a_victim(self, app, trouble):
        """A process whose context `trouble` kills."""
        dead = self.lab.place / "dead"
        with self.lab.running(_VICTIM, env=self.env(app, reset_file=dead)) as process:
            until_paused(process)
            trouble()
            dead.touch()
            resume(process)
            assert process.wait(60) == 1


def _at_once(*steps):
    with ThreadPoolExecutor(len(steps)) as pool:
        for done in [pool.submit(step) for step in steps]:
            done.result()


class Fleet:
    """gpu1 has counts from before Prometheus began; gpu6 is down until it has failed. Every other
    node is scraped with `honor_labels`, so the target's `app` meets the metrics' in both ways."""

    def __init__(self, place, stack):
        self.began, self._place = time.time(), place
        self.nodes = [Node(place / f"gpu{number}") for number in range(1, 7)]
        self.gpu1, self.gpu2, self.gpu3, self.gpu4, self.gpu5, self.gpu6 = self.nodes
        for node in self.nodes:
            stack.callback(node.stop)
        fill_with_old_counts(self.gpu1.lab.state)
        self._announce(generation=1)
        self.alertmanager, self.notifications = stack.enter_context(running_pager("5s"))
        jobs = [
            {
                "job_name": name,
                "honor_labels": name == "even",
                "file_sd_configs": [{"files": [path]}],
            }
            for name in ("odd", "even")
            for path in [str(place / f"{name}.json")]
        ]
        self.prometheus = stack.enter_context(
            running_prometheus(
                rule_files=[paced_rules(place, [("link", {"to": "grafana", "url": GRAFANA_URL})])],
                alertmanager=self.alertmanager.address,
                scrape_interval="1s",
                evaluation_interval="1s",
                more_jobs=jobs,
            )
        )
        _at_once(*(node.start for node in self.nodes[:5]))

    def _announce(self, generation):
        for name, nodes in (("odd", self.nodes[::2]), ("even", self.nodes[1::2])):
            draft = self._place / "draft"
            draft.write_text(json.dumps([node.target(generation) for node in nodes]))
            draft.rename(self._place / f"{name}.json")

    def wait_until(self, expr):
        wait_for(lambda: self.prometheus.query(expr), expr)

    def let_the_rules_see(self, *nodes):
        """Until a scrape from after this moment has been through the rules."""
        for node in nodes:
            node.exporter.wait_until_read(node.lab)
        names = "|".join(node.name for node in nodes)
        last_round = f'cltrace_exporter_last_round_timestamp_seconds{{instance=~"{names}"}}'
        self.wait_until(f"count({last_round} > {time.time()}) == {len(nodes)}")
        let_the_rules_run(self.prometheus)

    def run_healthy_traffic(self):
        for node in (self.gpu1, self.gpu5):
            node.lab.run(_HEALTHY, env=node.env("steady"))
        self.wait_until('cltrace_incidents_total{exported_app="steady", instance="gpu1"}')
        self.gpu1.stop()
        self.wait_until('up{instance="gpu1"} == 0')
        let_the_rules_run(self.prometheus)
        self.gpu1.start()
        self.let_the_rules_see(self.gpu1, self.gpu5)

    def run_failures(self):
        """Each on nodes of its own, so they can run side by side."""
        _at_once(self._run_a_bad_release, self._lose_a_card, self._reset_with_a_bystander)
        self.gpu6.fail_between_scrapes("early")
        self.gpu6.start()
        self.gpu3.lab.run(_TOO_MUCH_LOCAL_MEMORY, env=self.gpu3.env("tiler"), exit_code=1)
        racer = Synthetic(self.gpu1.lab.folder, app="racer")
        add_race(racer, count=3)
        racer.end()

    def _run_a_bad_release(self):
        self.gpu2.log_xid(63, "Row Remapper: New row marked for remapping, reset gpu to activate.")
        with ExitStack() as stack:
            processes = [
                stack.enter_context(
                    node.lab.running(_FAULT.format("pause()"), env=node.env("render", pci=device))
                )
                for node in self.nodes[:3]
                for device in (DEVICE, SECOND_DEVICE)
            ]
            for step in (until_paused, resume):
                for process in processes:
                    step(process)
            assert [process.wait(60) for process in processes] == [1] * 6

    def _lose_a_card(self):
        node = self.gpu4
        node.with_a_victim("encoder", lambda: node.log_xid(79, "GPU has fallen off the bus."))

    def _reset_with_a_bystander(self):
        node = self.gpu5
        cases.too_big_for_memory(node.lab)
        node.with_a_victim("viewer", lambda: cases.past_the_watchdog(node.lab, sizes=(100, 3200)))

    def roll_out(self):
        """Every exporter gets a new pod. The release fails once more while gpu1 has none."""
        _at_once(*(node.stop for node in self.nodes))
        self._announce(generation=2)
        process = Synthetic(self.gpu1.lab.folder, app="render", pci=DEVICE)
        process.launch("warp")
        process.fault()
        process.end()
        _at_once(*(node.start for node in self.nodes))
        self.wait_until('count(up{pod=~".+-2"} == 1) == 6 unless count(up{pod=~".+-1"})')
        self.gpu1.exporter.wait_for("cltrace_incidents_total", 3, app="render")
        self.let_the_rules_see(*self.nodes)
