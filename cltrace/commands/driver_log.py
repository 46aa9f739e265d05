"""`cltrace driver-log`: the GPU drivers' events in a saved kernel log."""

import json
from datetime import datetime
from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from cltrace.driverlog.event import DriverEvent, to_dict
from cltrace.driverlog.saved import read_log
from cltrace.driverlog.xids import describe_xid
from cltrace.text import format_seconds, plural, printable


@click.command("driver-log")
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array of events.")
def command(file: Path, as_json: bool) -> None:
    """List the GPU faults, hangs and resets in a saved kernel log.

    FILE is the output of dmesg or journalctl, a copy of /dev/kmsg or a syslog file, plain or
    gzipped. With -, read standard input.
    """
    events = read_log(file)
    if as_json:
        click.echo(json.dumps([to_dict(event) for event in events], indent=2))
        return
    console = Console(highlight=False, soft_wrap=True)
    for event in events:
        text = _describe(event)
        # A terminal that is not UTF-8 must still get the rest of the line.
        text.plain = text.plain.encode(console.encoding, "replace").decode(console.encoding)
        console.print(text)
    console.print(Text(_summary(events)))


def _describe(event: DriverEvent) -> Text:
    device = f"{event.driver} {event.pci or '(no address given)'}"
    where = f"{device} of {printable(event.host)}" if event.host else device
    text = Text.assemble((", ".join(event.kinds), "bold red"), " on ", (where, "bold"), "\n")
    text.append(f"  when     {_when(event)}\n")
    if event.pid is not None:
        text.append(f"  process  {printable(event.process or 'unnamed')}, pid {event.pid}\n")
    for xid in event.xids:
        text.append(f"  Xid {xid:<4} {describe_xid(xid)}\n")
    for line in event.lines:
        text.append(f"    {printable(line)}\n", "dim")
    return text


def _when(event: DriverEvent) -> str:
    parts = []
    if event.wall_ns is not None:
        local = datetime.fromtimestamp(event.wall_ns // 10**9).astimezone()
        parts.append(f"{local:%Y-%m-%d %H:%M:%S %Z}")
    if event.uptime_ns is not None:
        parts.append(f"{event.uptime_ns / 1e9:.3f} s after boot")
    if event.duration_ns >= 10**8:
        parts.append(f"for {format_seconds(event.duration_ns / 1e9)}")
    return ", ".join(parts) or "the log has no usable times"


def _summary(events: list[DriverEvent]) -> str:
    if not events:
        return "No GPU fault, hang or reset in this log."
    return f"{plural(len(events), 'driver event')}."
