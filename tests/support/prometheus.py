"""A real Prometheus, Alertmanager or vmalert on loopback, for the length of a `with` block."""

import json
import operator
import subprocess
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tests.support.tools import require_tool
from tests.support.waiting import free_port, wait_for

# A proxy from the environment could not reach our loopback.
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class QueryError(Exception):
    """Prometheus refused an expression."""


@dataclass(frozen=True)
class Sample:
    labels: dict[str, str]
    value: float


@dataclass(frozen=True)
class Series:
    labels: dict[str, str]
    points: list[tuple[float, float]]  # Unix time and value


@dataclass(frozen=True)
class Server:
    address: str  # host:port

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def is_ready(self) -> bool:
        try:
            _DIRECT.open(f"{self.url}/-/ready", timeout=5).close()
        except OSError:
            return False
        return True


class Prometheus(Server):
    def api(self, endpoint: str, **parameters: object) -> Any:
        """The `data` of the answer from /api/v1/ENDPOINT."""
        url = f"{self.url}/api/v1/{endpoint}?{urllib.parse.urlencode(parameters)}"
        try:
            with _DIRECT.open(url, timeout=30) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as refusal:
            with refusal:
                raise QueryError(f"{endpoint} {parameters}: {refusal.read().decode()}") from None

    def own_metrics(self) -> str:
        with _DIRECT.open(f"{self.url}/metrics", timeout=30) as response:
            return str(response.read().decode())

    def query(self, expr: str) -> list[Sample]:
        """The samples now; empty, and so falsy for `wait_for`, while nothing matches."""
        data = self.api("query", query=expr)
        if data["resultType"] == "scalar":
            return [Sample({}, float(data["result"][1]))]
        return [Sample(item["metric"], float(item["value"][1])) for item in data["result"]]

    def query_range(self, expr: str, start: float, end: float, step: float = 1) -> list[Series]:
        data = self.api("query_range", query=expr, start=start, end=end, step=step)
        return [
            Series(item["metric"], [(float(at), float(value)) for at, value in item["values"]])
            for item in data["result"]
        ]


class Alertmanager(Server):
    def alerts(self) -> list[dict[str, Any]]:
        """The alerts that it holds, as /api/v2/alerts gives them."""
        with _DIRECT.open(f"{self.url}/api/v2/alerts", timeout=30) as response:
            return list(json.load(response))


@contextmanager
def running_prometheus(
    targets: Sequence[str] = (),
    *,
    rule_files: Sequence[Path] = (),
    alertmanager: str | None = None,
    scrape_interval: str = "250ms",
    evaluation_interval: str = "250ms",
    job: str = "cltrace",
    more_jobs: Sequence[Mapping[str, Any]] = (),
) -> Iterator[Prometheus]:
    """Scrape `targets` (host:port). Prometheus takes about 5 s to begin, so use `wait_for`."""
    config: dict[str, Any] = {
        "global": {"scrape_interval": scrape_interval, "evaluation_interval": evaluation_interval},
        "rule_files": [str(path.resolve()) for path in rule_files],
        "scrape_configs": [{"job_name": job, "static_configs": [{"targets": list(targets)}]}],
    }
    config["scrape_configs"] += more_jobs
    if alertmanager:
        config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]}
    server = Prometheus(f"127.0.0.1:{free_port()}")
    # An alert that fires before the Alertmanager is discovered is otherwise held for a minute.
    # Alertmanager drops an alert after four such delays, which a busy machine must not reach.
    flags = ["--storage.tsdb.path=data", "--rules.alert.resend-delay=3s"]
    with _serving("prometheus", server, config, flags):
        yield server


def let_the_rules_run(prometheus: Prometheus) -> None:
    """Until every group has begun and ended an evaluation."""

    def last_runs() -> list[str]:
        return [group["lastEvaluation"] for group in prometheus.api("rules")["groups"]]

    for _ in range(2):
        before = last_runs()
        wait_for(lambda before=before: all(map(operator.ne, before, last_runs())), "the rules")


@contextmanager
def running_alertmanager(config: Mapping[str, Any] | Path) -> Iterator[Alertmanager]:
    """Run with `config`, given as a file or as its parsed contents."""
    server = Alertmanager(f"127.0.0.1:{free_port()}")
    flags = ["--storage.path=data", "--cluster.listen-address="]
    with _serving("prometheus-alertmanager", server, config, flags):
        yield server


@contextmanager
def running_vmalert(
    jobs: Sequence[Mapping[str, Any]], rule_file: Path, alertmanager: str
) -> Iterator[Prometheus]:
    """With a VictoriaMetrics that scrapes `jobs`. Of Prometheus's API it has the rules."""
    store = Server(f"127.0.0.1:{free_port()}")
    server = Prometheus(f"127.0.0.1:{free_port()}")
    scraping = {"global": {"scrape_interval": "1s"}, "scrape_configs": list(jobs)}
    store_flags = ["-storageDataPath=data", "-search.latencyOffset=1s", "-search.disableCache"]
    store_flags.append("-promscrape.fileSDCheckInterval=1s")
    flags = [f"-{use}.url={store.url}" for use in ("datasource", "remoteWrite")]
    flags += [f"-notifier.url=http://{alertmanager}", "-evaluationInterval=2s"]
    with (
        _serving("victoria-metrics", store, scraping, store_flags),
        _serving("vmalert", server, rule_file, flags),
    ):
        yield server


_CONFIG_AND_ADDRESS = {
    "victoria-metrics": ("-promscrape.config", "-httpListenAddr"),
    "vmalert": ("-rule", "-httpListenAddr"),
}


@contextmanager
def _serving(
    tool: str, server: Server, config: Mapping[str, Any] | Path, flags: Sequence[str]
) -> Iterator[None]:
    program = require_tool(tool)
    names = _CONFIG_AND_ADDRESS.get(tool, ("--config.file", "--web.listen-address"))
    with tempfile.TemporaryDirectory(prefix=f"{tool}-") as folder:
        if isinstance(config, Path):
            config_file = config.resolve()
        else:
            config_file = Path(folder, "config.yml")
            config_file.write_text(yaml.safe_dump(dict(config)))
        command = [
            str(program),
            f"{names[0]}={config_file}",
            f"{names[1]}={server.address}",
            *flags,
        ]
        log_file = Path(folder, "log")
        with log_file.open("wb") as log:
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

        def is_ready() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{tool} ended at start-up:\n{log_file.read_text()}")
            return server.is_ready()

        try:
            wait_for(is_ready, f"{tool} to be ready")
            yield
        finally:
            # Its data is thrown away, so an orderly shutdown would only cost time.
            process.kill()
            process.wait()
