"""The exporter's health, and the sources of driver events: by its word, or else as this user."""

import http.client
import ssl
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from cltrace.doctor import health
from cltrace.doctor.client import ExporterClient
from cltrace.doctor.finding import FAILED, NOT_CHECKED, OK, WARNING, CheckResult
from cltrace.text import plural
from cltrace_exporter.sources.probe import Access, probe_kernel_log, probe_nvml
from cltrace_exporter.sources.system_log import ACCESS_REMEDY
from cltrace_exporter.web.tls import HTTPS_ONLY

Probes = Mapping[str, Callable[[], Access]]

PROBES: Probes = {"kernel_log": probe_kernel_log, "nvml": probe_nvml}
_PLAIN = ExporterClient()
fetch = _PLAIN.fetch
_SEE_LOG = "its log has the cause (journalctl -u cltrace-exporter)"
_WANTED = ("cltrace_source_up", "cltrace_exporter_info", "cltrace_unreadable_files", health.METRIC)
# By source: the check, what the exporter does with it, and the remedy.
_SOURCES = {
    "recordings": ("exporter", "use its recordings folder", "check that folder's mode and space"),
    "store": ("exporter", "write to its store", "check the state folder and its space"),
    "kernel_log": ("kernel_log", "read the kernel log", ACCESS_REMEDY),
    "nvml": ("nvml", "get events from NVML", "check that nvidia-smi works for its user"),
}


def check_exporter(
    host: str,
    port: int,
    probes: Probes = PROBES,
    client: ExporterClient = _PLAIN,
    state_folder: Path | None = None,
) -> Iterator[CheckResult]:
    findings, samples = _ask(host, port, client)
    yield from findings
    if samples:
        yield from health.by_metrics(samples)
    elif state_folder:
        yield from health.by_folder(state_folder)
    sources = {s.labels["source"]: bool(s.value) for s in samples if "source" in s.labels}
    for source, (check, work, remedy) in _SOURCES.items():
        if source not in sources:
            if source == "nvml" and sources:
                why = "its host has no NVIDIA driver, or it runs with --no-nvml"
                yield CheckResult(check, NOT_CHECKED, f"the exporter does not use NVML: {why}")
            elif source in probes:
                yield _as_this_user(check, probes[source]())
        elif not sources[source] and source == "nvml" and health.awaits_reset(samples):
            why = "the exporter lets go of NVML while a GPU awaits a reset or a reboot"
            yield CheckResult(check, NOT_CHECKED, why)
        elif not sources[source]:
            yield CheckResult(check, FAILED, f"the exporter cannot {work}", f"{remedy}; {_SEE_LOG}")
        elif check != "exporter":
            yield CheckResult(check, OK, f"the exporter can {work}")


def _ask(host: str, port: int, client: ExporterClient) -> tuple[list[CheckResult], list[Sample]]:
    """Findings about the exporter itself, and those of its samples that the checks need."""
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    elsewhere = "if it listens elsewhere, pass --exporter HOST:PORT"
    try:
        status, answer = client.fetch(host, port, "/healthz")
        if refused := _refusal(address, status, answer, client):
            return [refused], []
        page = client.fetch(host, port, "/metrics")[1].splitlines()
        wanted = "".join(f"{line}\n" for line in page if line.startswith(_WANTED))
        samples = [s for family in text_string_to_metric_families(wanted) for s in family.samples]
    except ConnectionRefusedError:
        # Tracing and `cltrace explain` work without one.
        problem = f"nothing listens on {address}, so there are no metrics or alerts"
        remedy = f"run cltrace-exporter, or `sudo systemctl start cltrace-exporter`; {elsewhere}"
        return [CheckResult("exporter", WARNING, problem, remedy)], []
    except (OSError, ValueError, http.client.HTTPException) as error:
        if client.context and not isinstance(error, TimeoutError):
            return [_tls_failure(address, error)], []
        problem = f"no usable answer from {address} ({str(error).strip()[:200]})"
        return [CheckResult("exporter", FAILED, problem, f"restart the exporter; {elsewhere}")], []
    version = next((s.labels["version"] for s in samples if "version" in s.labels), None)
    if version is None:
        problem = f"what listens on {address} is not cltrace-exporter"
        return [CheckResult("exporter", FAILED, problem, f"give it another port; {elsewhere}")], []
    name = f"cltrace-exporter {version} on {address}"
    if status == 200:
        findings = [CheckResult("exporter", OK, f"{name} is healthy")]
    else:
        problem = f"{name} is stuck: {answer.strip()[:200]}"
        findings = [CheckResult("exporter", FAILED, problem, f"restart it; {_SEE_LOG}")]
    if unreadable := sum(s.value for s in samples if s.name == "cltrace_unreadable_files"):
        problem = f"it cannot read {plural(int(unreadable), 'file')} in its recordings folder"
        remedy = f"remove stray files, and check the folder's group and setgid bit; {_SEE_LOG}"
        findings.append(CheckResult("exporter", WARNING, problem, remedy))
    return findings, samples


def _refusal(address: str, status: int, page: str, client: ExporterClient) -> CheckResult | None:
    """An exporter that is locked, where no key was offered, is no fault: it is only not checked."""
    if page == HTTPS_ONLY:
        problem = f"the exporter on {address} speaks only HTTPS, so it was not checked"
        remedy = f"pass --exporter https://{address}, or --http.config.file with a tls_config"
        return CheckResult("exporter", WARNING, problem, remedy)
    if status == 401 and not client.headers:
        problem = f"{address} wants a password, so it was not checked"
        return CheckResult(
            "exporter", WARNING, problem, "pass --http.config.file with a basic_auth"
        )
    if status in (401, 403):
        what = "name and password" if status == 401 else "client's certificate"
        remedy = "compare --http.config.file with the exporter's --web.config.file"
        return CheckResult("exporter", FAILED, f"{address} refuses the {what}", remedy)
    if status == 429:
        problem = f"{address} is at its rate limit, so it was not checked"
        return CheckResult("exporter", WARNING, problem, "try again")
    return None


def _tls_failure(address: str, error: Exception) -> CheckResult:
    if isinstance(error, ssl.SSLCertVerificationError):
        problem = f"the certificate of {address} is not accepted: {error.verify_message}"
        remedy = "check its dates, and ca_file and server_name in --http.config.file's tls_config"
    else:
        problem = f"no answer over TLS from {address} ({str(error).strip()[:200]})"
        remedy = "check that it has TLS; if it wants a certificate, give cert_file and key_file"
    return CheckResult("exporter", FAILED, problem, remedy)


def _as_this_user(check: str, access: Access) -> CheckResult:
    if access.ok is None:
        return CheckResult(check, NOT_CHECKED, access.detail)
    # Only a warning: the service has rights that this user lacks.
    status = OK if access.ok else WARNING
    return CheckResult(check, status, f"as this user, {access.detail}", access.remedy)
