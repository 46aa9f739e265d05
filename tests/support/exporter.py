"""A real cltrace-exporter on a loopback port."""

import json
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from cltrace.store.store import FILE_NAME, Store
from tests.support.programs import clean_environment
from tests.support.waiting import wait_for

COMMAND = [sys.executable, "-m", "cltrace_exporter"]

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _is_done(progress):
    return progress["done"] and not progress["copy_due"]


class Exporter:
    def __init__(self, process, log_path):
        self.process, self._log_path = process, log_path
        self.address = None

    def log(self):
        """The JSON lines logged so far."""
        lines = self._log_path.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]

    def get(self, path, headers=None):
        request = urllib.request.Request(f"http://{self.address}{path}", headers=headers or {})
        with _direct.open(request, timeout=30) as response:
            return response.read().decode()

    def samples(self, name, /, **labels):
        # The parser takes a second over a full page, and tests ask many times a second.
        lines = [line for line in self.get("/metrics").split("\n") if line.startswith(name)]
        return [
            sample
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def value(self, name, /, **labels):
        """The sum over all series that have these labels."""
        return sum(sample.value for sample in self.samples(name, **labels))

    def wait_for(self, name, value, /, **labels):
        wait_for(lambda: self.value(name, **labels) >= value, f"{name}{labels} to reach {value}")
        assert self.value(name, **labels) == value

    def wait_until_read(self, lab, state=None):
        """Until every process has ended and its recording has been read to the end."""

        def all_done():
            self.get("/metrics")  # a scrape makes the exporter store its progress
            with Store((state or lab.state) / FILE_NAME) as store:
                done = {p["name"] for p in store.progress("recordings").values() if _is_done(p)}
            return all(file.name in done for file in lab.recordings())

        wait_for(all_done, "the exporter to read every recording")


@contextmanager
def running_exporter(lab, *flags, env=None, listen="127.0.0.1:0", **popen):
    """Follows the lab's folder and kernel log, with its state folder. Later flags win."""
    command = [*COMMAND, "--no-nvml", "--listen", listen]
    command += ["--dir", lab.folder, "--state-dir", lab.state]
    command += [] if "--no-kernel-log" in flags else ["--kernel-log", lab.kernel_log]
    command += ["--sysfs", lab.place / "sys"]
    log_path = lab.place / f"exporter-{len(list(lab.place.glob('exporter-*')))}.log"
    with log_path.open("w") as log:
        process = subprocess.Popen(
            [str(each) for each in (*command, *flags)],
            env=clean_environment() | (env or {}),
            stderr=log,
            **popen,
        )
    exporter = Exporter(process, log_path)

    def address():
        assert process.poll() is None, log_path.read_text()
        return next((e["address"] for e in exporter.log() if e["event"] == "serving"), None)

    try:
        exporter.address = wait_for(address, "the exporter to serve")
        yield exporter
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
    assert "Traceback" not in log_path.read_text(), log_path.read_text()
