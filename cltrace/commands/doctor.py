"""`cltrace doctor`: whether tracing works on this host, and how to mend what does not."""

from collections.abc import Iterator
from pathlib import Path

import click

from cltrace.commands.inputs import json_option, print_json
from cltrace.doctor.devices import check_devices, check_linker, find_devices
from cltrace.doctor.exporter import check_exporter
from cltrace.doctor.finding import FAILED, Finding
from cltrace.doctor.folder import check_folder
from cltrace.doctor.hooks import check_hooks
from cltrace.doctor.output import print_findings
from cltrace.recording.folder import default_folder

_ADDRESS = "127.0.0.1:10473"


def _address(_context: click.Context, _option: click.Parameter, text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and port.isdecimal() and 0 < int(port) <= 65535) or "/" in host:
        raise click.BadParameter(f"{text!r} is not HOST:PORT, such as {_ADDRESS}")
    return host.strip("[]") or "127.0.0.1", int(port)


def _examine(folder: Path, exporter: tuple[str, int]) -> Iterator[Finding]:
    devices, trouble = find_devices()
    yield from check_devices(devices, trouble)
    yield from check_linker(devices)
    yield from check_hooks(devices)
    yield from check_folder(folder)
    yield from check_exporter(*exporter)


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
    help="Where the exporter listens.",
)
@json_option
def command(folder: Path | None, exporter: tuple[str, int], as_json: bool) -> None:
    """Check the devices, the hooks, the folder, the exporter and its sources.

    Exits 1 if a check fails. Warnings do not count.
    """
    findings = list(_examine((folder or Path(default_folder())).absolute(), exporter))
    if as_json:
        print_json(findings)
    else:
        print_findings(findings)
    if any(finding.status == FAILED for finding in findings):
        raise SystemExit(1)
