"""`cltrace driver-log`: the GPU drivers' events in a saved kernel log."""

import json
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import click

from cltrace.driverlog.drivers import DRIVERS
from cltrace.driverlog.event import DriverEvent, to_dict
from cltrace.driverlog.reasons import explain_reason
from cltrace.driverlog.saved import SavedLog, read_saved_log
from cltrace.driverlog.xids import describe_xid
from cltrace.text import format_seconds, plural, printable

_ENDINGS_SHOWN = 20
_EVENTS_PER_WRITE = 500


@click.command("driver-log")
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array of events.")
def command(file: Path, as_json: bool) -> None:
    """List the GPU faults, hangs and resets in a saved kernel log.

    FILE is the output of dmesg or journalctl, a copy of /dev/kmsg or a syslog file, plain or
    gzipped. With -, read standard input.

    Forms may be mixed, and a driver's message is found behind any prefix, as in a quotation or a
    log shipper's JSON. `journalctl -o verbose` is not understood. `dmesg -T` can be hours off after
    a suspend, and a time without a zone is read as local. Where a form has coarse times or none
    (`dmesg -H`, `dmesg -t`, `journalctl -o cat`), neighbouring events can merge.

    After the events come crashes, OOM kills, and the drivers and errors that cltrace does not know.
    Exits 1 if FILE cannot be read or is no kernel log, and otherwise 0, with or without events.
    """
    log = read_saved_log(file)
    if as_json:
        # One event a line: with `indent`, json is several times slower.
        rows = ",".join(f"\n  {json.dumps(to_dict(event))}" for event in log.gpu_events)
        click.echo(f"[{rows}\n]" if rows else "[]")
        for line in _cautions(log):
            _print(line, err=True)
        return
    first_ns = next((e.relative_ns for e in log.gpu_events if e.relative_ns is not None), 0)
    # Each write is flushed, so a long list goes in parts of many events.
    for start in range(0, len(log.gpu_events), _EVENTS_PER_WRITE):
        part = log.gpu_events[start : start + _EVENTS_PER_WRITE]
        _print("\n".join(_describe(event, first_ns) for event in part))
    for line in (*_endings(log.process_events), *_cautions(log), _summary(log)):
        _print(line)


def _print(text: str, err: bool = False) -> None:
    # A terminal that is not UTF-8 must still get the rest of the line.
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(text.encode(encoding, "replace").decode(encoding), err=err)


def _describe(event: DriverEvent, first_ns: int) -> str:
    device = f"{event.driver} {event.pci}" if event.pci else event.driver
    if event.pci is None and any(each.is_on_pci and each.name == event.driver for each in DRIVERS):
        device += " (no address given)"
    where = f"{device} of {printable(event.host)}" if event.host else device
    kinds = click.style(", ".join(event.kinds), fg="red", bold=True)
    lines = [f"{kinds} on {click.style(where, bold=True)}", f"  when     {_when(event, first_ns)}"]
    lines += [f"  {label:<8} {printable(text)}" for label, text in _facts(event)]
    lines.append(click.style("\n".join(f"    {printable(line)}" for line in event.lines), dim=True))
    return "\n".join(lines) + "\n"


def _facts(event: DriverEvent) -> Iterator[tuple[str, str]]:
    if event.pid is not None:
        yield "process", _process(event)
    elif event.process:
        yield "process", event.process
    for xid in event.xids:
        cause = " (the cause that the clean-up lines name)" if xid == event.cause_xid else ""
        yield f"Xid {xid}", describe_xid(xid) + cause
    reason = explain_reason(event.reason)
    if event.reason:
        yield "reason", f"{event.reason}: {reason.meaning}" if reason else event.reason
    if event.client_version or event.module_version:
        client, module = event.client_version or "unknown", event.module_version or "unknown"
        yield "versions", f"the client is {client}, but the loaded kernel module is {module}"
    if event.may_hide_fault:
        yield "note", "xe can log a stray access like this too, so a fault cannot be ruled out."
    if event.action:
        yield "do", event.action.words
    if reason:
        yield "do", reason.advice


def _process(event: DriverEvent) -> str:
    text = f"{event.process or 'unnamed'}, pid {event.pid}"
    if event.pid_may_be_thread:
        return f"{text} (may be a thread's id)"
    return text if event.thread in (None, event.pid) else f"{text}, thread {event.thread}"


def _when(event: DriverEvent, first_ns: int | None = None) -> str:
    parts = []
    if event.wall_ns is not None:
        parts.append(time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(event.wall_ns // 10**9)))
    if event.uptime_ns is not None:
        parts.append(f"{event.uptime_ns / 1e9:.3f} s after boot")
    if event.relative_ns is not None and first_ns is not None:
        seconds = (event.relative_ns - first_ns) // 10**9
        side = "before" if seconds < 0 else "after"
        parts.append(f"{timedelta(seconds=abs(seconds))} {side} the first event")
    if event.duration_ns >= 10**8:
        parts.append(f"for {format_seconds(event.duration_ns / 1e9)}")
    return ", ".join(parts) or "the log has no usable times"


def _endings(events: list[DriverEvent]) -> Iterator[str]:
    if not events:
        return
    yield "Not GPU events, but `cltrace explain --kernel-log` joins them to a death by pid:"
    for event in events[-_ENDINGS_SHOWN:]:
        if "oom_kill" in event.kinds:
            what = "was killed for lack of host memory"
        else:
            what = f"crashed ({event.reason})" + (f" in {event.library}" if event.library else "")
        yield printable(f"    {_process(event)}, {what}; {_when(event)}")
    if len(events) > _ENDINGS_SHOWN:
        yield f"    and {len(events) - _ENDINGS_SHOWN:,} earlier"


def _cautions(log: SavedLog) -> Iterator[str]:
    for driver in log.unmatched.drivers:
        yield (
            f"The log has lines of the GPU driver {driver}, whose messages cltrace does not know. "
            "Its faults, hangs and resets are not counted."
        )
    if log.unmatched.count:
        lines = plural(log.unmatched.count, "error line")
        yield f"{lines} of a GPU driver matched no message that cltrace knows. One of each wording:"
        yield from (f"    {line}" for line in log.unmatched.samples)
    if log.by_programs:
        lines = plural(log.by_programs, "line")
        yield f"Left out: {lines} in a driver's words that a program wrote, not the kernel."
    events = (*log.gpu_events, *log.process_events)
    if month := next((event.unread_month for event in events if event.unread_month), None):
        yield (
            f"The month '{month}' could not be read, so times are only relative. "
            "For dates, save the log with LC_ALL=C."
        )


def _summary(log: SavedLog) -> str:
    if log.gpu_events:
        return f"{plural(len(log.gpu_events), 'driver event')}."
    if log.unmatched.count or log.unmatched.drivers or log.by_programs:
        return "No event that cltrace knows, but trouble with a GPU cannot be ruled out."
    return "No GPU fault, hang or reset in this log."
