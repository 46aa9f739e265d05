"""What cltrace made of a run, asked through its public commands."""

import json
import subprocess
import sys
from pathlib import Path

from tests.outside.hazards import Hazards
from tests.outside.launches import Call
from tests.support.prometheus import running_prometheus
from tests.support.waiting import free_port, wait_for

FOUND_SOMETHING = 3  # by `cltrace debug`
_CLTRACE = str(Path(sys.executable).with_name("cltrace"))
_EXPORTER = str(Path(sys.executable).with_name("cltrace-exporter"))


def tracing_prefix(app: str, recordings: Path, subcommand: str) -> list[str]:
    return [_CLTRACE, subcommand, "--app", app, "--dir", str(recordings), "--"]


def recorded_launches(recordings: Path) -> list[Call]:
    answer = subprocess.check_output([_CLTRACE, "calls", recordings, "--json"])
    calls = map(json.loads, answer.splitlines())
    return [call for call in calls if call["api"] == "clEnqueueNDRangeKernel"]


def incidents_in(recordings: Path) -> list[dict]:
    answer = subprocess.check_output([_CLTRACE, "explain", recordings, "--json"])
    return json.loads(answer)


def hazards_in(project: str, recordings: Path) -> Hazards:
    answer = subprocess.check_output([_CLTRACE, "hazards", recordings, "--json"])
    return Hazards(project, json.loads(answer))


def calls_in_prometheus(app: str, recordings: Path, folder: Path) -> float:
    """The app's calls as a real Prometheus first shows them; 0 if it never does."""
    address = f"127.0.0.1:{free_port()}"
    kernel_log = folder / "empty-kernel-log"
    kernel_log.touch()
    command = [
        _EXPORTER,
        *("--dir", str(recordings), "--state-dir", str(folder / "state")),
        *("--listen", address, "--kernel-log", str(kernel_log)),
    ]
    with (folder / "exporter.log").open("wb") as log:
        exporter = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        with running_prometheus([address], scrape_interval="1s") as prometheus:
            expr = f'sum by (app) (cltrace_calls_total{{app="{app}"}}) > 0'
            [sample] = wait_for(lambda: prometheus.query(expr), f"calls of {app}")
            return sample.value
    except TimeoutError:
        return 0
    finally:
        exporter.terminate()
        exporter.wait()
