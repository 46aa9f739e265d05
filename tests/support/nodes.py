"""An exporter's loop within the test's process, on a clock that the test can move."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from prometheus_client.parser import text_string_to_metric_families

from cltrace_exporter.daemon import Daemon
from cltrace_exporter.settings import Settings
from tests.support.programs import Lab
from tests.support.synthetic import FINISH, Synthetic
from tests.support.waiting import wait_for

DEVICE = "0000:01:00.0"


class Node:
    """It reads only when it is scraped, and costs next to nothing meanwhile."""

    def __init__(self, place, **settings):
        self.lab, self.name = Lab(place), place.name
        lab = self.lab
        self._settings = Settings(
            lab.folder, lab.state, lab.kernel_log, nvml=False, sysfs=place / "sys", **settings
        )
        self._ahead = 0
        self._lines = count(1)
        self._thread = ThreadPoolExecutor(1)  # SQLite keeps to the thread that opened it
        self._daemon = self._thread.submit(self._start).result()

    def _start(self):
        return Daemon(self._settings, lambda: time.time() + self._ahead)

    def _scrape(self):
        self._daemon.freshen(patience=0)
        self._daemon.round()
        return self._daemon.metrics.page()

    def _restart(self):
        self._daemon.close()
        self._daemon = self._start()

    def page(self):
        return self._thread.submit(self._scrape).result()

    def restart(self):
        self._thread.submit(self._restart).result()

    def close(self):
        self._thread.submit(lambda: self._daemon.close()).result()
        self._thread.shutdown()

    def pass_minutes(self, minutes):
        self._ahead += 60 * minutes

    def shown(self, name, by, **labels):
        """A gauge's values that are not 0, by the labels `by`."""
        lines = [line for line in self.page().decode().split("\n") if line.startswith(name + "{")]
        return {
            " ".join(each.labels[label] for label in by.split()): each.value
            for family in text_string_to_metric_families("\n".join(lines))
            for each in family.samples
            if each.value and labels.items() <= each.labels.items()
        }

    def wait_for_incidents(self, number):
        def counted():
            return sum(self.shown("cltrace_incidents_total", "app device cause").values())

        wait_for(lambda: counted() == number, f"{number} incidents")

    def process(self, app, namespace=None, pci=DEVICE, **options):
        clues = {"POD_NAMESPACE": namespace, "POD_NAME": "pod"} if namespace else {}
        return Synthetic(self.lab.folder, app, pci=pci, owner_clues=clues, **options)

    def log_xid(self, number, text="", pci=DEVICE):
        with self.lab.kernel_log.open("a") as log:
            stamp = f"4,{next(self._lines)},{time.monotonic_ns() // 1000},-"
            log.write(f"{stamp};NVRM: Xid (PCI:{pci[:-2]}): {number}, {text}\n")

    def fault(self, app, code=-36, **options):
        """With the driver's line, so that the verdict waits for nothing."""
        pid = 100_000 + next(self._lines)
        process = self.process(app, pid=pid, **options)
        process.launch("warp")
        self.log_xid(31, f"pid={pid}, name=python", options.get("pci", DEVICE))
        process.fail(process.begin(FINISH), FINISH, code, dead=True)
        process.end()

    def work(self, app, launches, refused=0, **options):
        """The refusals are for too much local memory, and come last."""
        process = self.process(app, ring_mb=launches / 2000, **options)
        for done in range(1, launches + 1):
            process.launch("tile")
            if done % 500 == 0 or done == launches:
                process.finish()
        for _ in range(refused):
            process.refuse("tile")
        process.end()
