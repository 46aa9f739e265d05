"""Alerts on what will fail soon."""

from dashboards.rules import links
from dashboards.rules.model import TICKET, Alert, Group
from dashboards.rules.queries import lines, nested, of_app, of_host
from dashboards.rules.words import IN_APP, ON_DEVICE

_SIZES = {"dashboard": links.dashboard("sizes", "app")}
_MEMORY = "max by (instance, device) (cltrace_device_memory_bytes > 0)"
_LIVE = "cltrace_memory_live_bytes"
_USED = "cltrace_device_memory_used_bytes"


def _floor(offset: str = "") -> str:
    return of_app(f"min_over_time({_LIVE}[10m]{offset})")


def _in_4_hours(gauge: str) -> str:
    return f"predict_linear({gauge}[30m], 4 * 3600)"


def _share_in_use(used: str, live: str) -> str:
    """NVML knows of every process. Without it, the traced ones are all there is to go by."""
    traced = nested("or on (instance, device) sum without (owner, app)", of_app(live))
    either = nested("", lines(of_host(used), traced)).strip()
    return f"{either} / on (instance, device) group_left () {_MEMORY}"


GROUP = Group(
    "limits",
    [
        Alert(
            name="MemoryNearLimit",
            severity=TICKET,
            expr=_share_in_use(_USED, _LIVE) + " > 0.9",
            lasting="5m",
            summary=f"Memory is nearly full {ON_DEVICE}",
            description="{{ $value | humanizePercentage }} of the device's memory is in use.",
            urls={"dashboard": links.dashboard("sizes", "instance", "device")},
        ),
        # A floor that rises again and again: one large allocation is no leak.
        Alert(
            name="MemoryLeak",
            severity=TICKET,
            expr=lines(
                f"{_floor()} > {_floor(' offset 10m')}",
                f"and {_floor(' offset 10m')} > {_floor(' offset 20m')}",
                "and on (instance, device) "
                + _share_in_use(_in_4_hours(_USED), _in_4_hours(_LIVE))
                + " > 1",
            ),
            lasting="15m",
            summary=f"Memory keeps growing {IN_APP}",
            description="At this rate the device's memory is full within 4 hours.",
            urls=_SIZES,
        ),
        Alert(
            name="RunTimeNearWatchdog",
            severity=TICKET,
            expr=of_app("cltrace_kernel_watchdog_ratio") + " > 0.75",
            summary=f"Run time near the watchdog {IN_APP}",
            description="Kernel {{ $labels.kernel }} ran for {{ $value | humanizePercentage }} of "
            "the time that the driver allows.",
            urls=_SIZES,
        ),
    ],
)
