"""The variables and annotations that every dashboard has."""

from cltrace_exporter.metrics.catalogue import LAST_DRIVER_EVENT
from dashboards.model import Annotation, LabelVariable
from dashboards.promql import select
from dashboards.rules.recorded import APPS_RAN

RESET_KINDS = 'kind=~"hang|reset|lost"'
FAULT_KINDS = 'kind=~"fault|hardware|unknown"'
_OF_DEVICES = "cltrace_device_info|cltrace_device_health|cltrace_driver_events_total"

VARIABLES = (
    LabelVariable("instance", "instance", "cltrace_exporter_info"),
    LabelVariable("app", "app", APPS_RAN),
    # A device may have driver events and no traced application.
    LabelVariable("device", "device", f'{{__name__=~"{_OF_DEVICES}", instance=~"$instance"}}'),
)


def _times_ms(kinds: str) -> str:
    latest = f"max by (instance, device, driver, kind) ({select(LAST_DRIVER_EVENT, kinds)})"
    return f"{latest} * 1000 >= $__from"


ANNOTATIONS = tuple(
    Annotation(name, colour, _times_ms(kinds))
    for name, colour, kinds in (("Resets", "red", RESET_KINDS), ("Faults", "orange", FAULT_KINDS))
)
