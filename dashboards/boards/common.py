"""The variables and annotations that every dashboard has."""

from cltrace_exporter.metrics.catalogue import LAST_DRIVER_EVENT
from dashboards.model import Annotation, LabelVariable
from dashboards.promql import select

RESET_KINDS = 'kind=~"hang|reset|lost"'
FAULT_KINDS = 'kind=~"fault|hardware|unknown"'

VARIABLES = (
    LabelVariable("instance", "instance", "cltrace:exporter:seen"),
    LabelVariable("app", "app", 'cltrace_calls_total{instance=~"$instance"}'),
    # A device may have driver events and no traced application.
    LabelVariable(
        "device",
        "device",
        '{__name__=~"cltrace_device_info|cltrace_driver_events_total", instance=~"$instance"}',
    ),
)

ANNOTATIONS = tuple(
    Annotation(name, colour, f"{select(LAST_DRIVER_EVENT, kinds)} * 1000 >= $__from")
    for name, colour, kinds in (("Resets", "red", RESET_KINDS), ("Faults", "orange", FAULT_KINDS))
)
