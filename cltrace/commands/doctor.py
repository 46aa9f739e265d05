"""`cltrace doctor`: whether tracing works on this host, and how to mend what does not."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from cltrace.commands.inputs import json_option, print_json
from cltrace.doctor.client import ExporterClient, client_for
from cltrace.doctor.devices import check_devices, find_devices
from cltrace.doctor.exporter import check_exporter
from cltrace.doctor.finding import FAILED, CheckResult
from cltrace.doctor.folder import check_folder
from cltrace.doctor.hooks import check_hooks
from cltrace.doctor.kernels import check_kernels, why_no_kernel_runs
from cltrace.doctor.loader import check_loader, load_errors
from cltrace.doctor.output import print_findings
from cltrace.health.files import find_state_folder
from cltrace.recording.folder import default_folder

_ADDRESS = "127.0.0.1:10473"


class _Address(NamedTuple):
    scheme: str
    host: str
    port: int


def _address(_context: click.Context, _option: click.Parameter, text: str) -> _Address:
    scheme, _, rest = text.strip().lower().removesuffix("/").rpartition("://")
    host, colon, port = rest.rpartition(":")
    is_port = colon and port.isdecimal() and 0 < int(port) <= 65535
    if not is_port or "/" in host or "@" in host or scheme not in ("", "http", "https"):
        raise click.BadParameter(f"{text!r} is not HOST:PORT, such as {_ADDRESS}")
    return _Address(scheme, host.strip("[]") or "127.0.0.1", int(port))


def _examine(folder: Path, exporter: _Address, client: ExporterClient) -> Iterator[CheckResult]:
    devices, trouble = find_devices()
    yield from check_devices(devices, trouble)
    if not trouble:
        yield from check_loader(load_errors(), has_devices=bool(devices))
    problems = {device: why_no_kernel_runs(device) for device in devices}
    yield from check_kernels(problems)
    yield from check_hooks([device for device in devices if not problems[device]])
    yield from check_folder(folder)
    state = find_state_folder()
    yield from check_exporter(exporter.host, exporter.port, client=client, state_folder=state)


@click.command()
@click.option(
    "--dir",
    "folder",
    type=click.Path(path_type=Path, readable=False),
    help="The recordings folder. Default: $CLTRACE_DIR, /run/cltrace or /tmp/cltrace-UID.",
)
@click.option(
    "--exporter",
    default=_ADDRESS,
    show_default=True,
    metavar="HOST:PORT",
    callback=_address,
    help="Where the exporter listens. Put https:// in front for TLS.",
)
@click.option(
    "--http.config.file",
    "http_config",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="The basic_auth and tls_config with which to ask it, as promtool takes them.",
)
@json_option
def command(
    folder: Path | None, exporter: _Address, http_config: Path | None, as_json: bool
) -> None:
    """Check the drivers, the devices and their health, the hooks, the folder and the exporter.

    Exits 1 if a check fails. Warnings do not count.
    """
    client = client_for(exporter.scheme, http_config)
    findings = list(_examine((folder or Path(default_folder())).absolute(), exporter, client))
    if as_json:
        print_json(findings)
    else:
        print_findings(findings)
    if any(finding.status == FAILED for finding in findings):
        raise SystemExit(1)
