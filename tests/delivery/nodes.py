"""A node with an exporter in this process, and programs that are written rather than run."""

import json
import os

from cltrace.driverlog.boot import current_boot_id
from tests.health.host import Host
from tests.support.programs import Lab, cltrace
from tests.support.synthetic import Synthetic

GPU = {"is_gpu": True, "platform": "NVIDIA CUDA"}


class Node(Host):
    def __init__(self, place, name):
        super().__init__(Lab(place / name))
        self.name = name
        self.spool = place / "bucket" / name

    def start(self, **settings):
        super().start(**{"node": self.name, "spool": self.spool} | settings)

    def once(self, **settings):
        self.start(**settings)
        daemon = self.daemon
        daemon.run_once()
        self.stop()
        return daemon.shortfalls

    def process(self, app="render", device=None, **identity):
        identity = {"boot_id": current_boot_id(), "host": "pod-1"} | identity
        return Synthetic(self.lab.folder, app, device=GPU | (device or {}), **identity)

    def fault(self, size=4096, xid=31, **identity):
        """A kernel's fault in a process that then ends. With an Xid, the driver tells of it."""
        process = self.process(**identity)
        process.launch("warp", size)
        process.finish()
        process.launch("warp", size)
        process.fault()
        process.end()
        if xid:
            self.log(xid_line(xid))

    def refusals(self, count, app="render"):
        process = self.process(app)
        for number in range(count):
            process.refuse(f"kernel{number}", code=-54)
        process.end()

    def value(self, name, destination):
        self.daemon._publish()
        start = f'cltrace_delivery_{name}{{destination="{destination}"}} '
        (line,) = (
            x for x in self.daemon.metrics.page().decode().split("\n") if x.startswith(start)
        )
        return float(line.removeprefix(start))

    def bundles(self):
        return sorted(self.spool.glob("*.zip"))


def xid_line(xid, pid=None):
    return f"NVRM: Xid (PCI:0000:01:00): {xid}, pid={pid or os.getpid()}, name=python3, MMU Fault"


def explain(*paths):
    return json.loads(cltrace("explain", *paths, "--json").stdout)
