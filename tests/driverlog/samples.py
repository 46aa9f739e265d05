"""The fixture logs, and lines to build small logs from."""

import json
from pathlib import Path

from cltrace.driverlog.event import to_dict

LOGS = Path(__file__).parents[1] / "fixtures" / "kernel-logs"
EXPECTED = json.loads((LOGS / "expected.json").read_text())


def labels(events):
    """The events as expected.json gives them."""
    names = ("driver", "pci", "kinds", "pid", "xids")
    return [{name: to_dict(event)[name] for name in names} for event in events]


def xid(number, pid=None, bus="01"):
    process = f"pid={pid}, name=app{pid}" if pid else "pid='<unknown>', name=<unknown>"
    return f"NVRM: Xid (PCI:0000:{bus}:00): {number}, {process}, Ch 00000008"


def amdgpu(text, bus="03"):
    return f"amdgpu 0000:{bus}:00.0: amdgpu: {text}"


def dmesg(*lines):
    """Plain dmesg output from (seconds, text) pairs."""
    return "".join(f"[{seconds:12.6f}] {text}\n" for seconds, text in lines)
