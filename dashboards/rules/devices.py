"""Alerts on a device and its driver."""

from dashboards.rules import links
from dashboards.rules.model import PAGE, TICKET, Alert, Group
from dashboards.rules.queries import held, lines, nested, of_app, of_host, with_own_app
from dashboards.rules.words import APP, ON_DEVICE, launch

_URLS = {
    "incidents": links.listing("incidents", "device"),
    "dashboard": links.dashboard("resets", "instance", "device"),
}
_FLEET = links.dashboard("fleet")
_XID = "{{ with $labels.xid }} (Xid {{ . }}){{ end }}"
_REASON = "{{ with $labels.xid }} Xid {{ . }}:{{ end }}{{ with $labels.reason }} {{ . }}.{{ end }}"
_BYSTANDERS = (
    "{{ with printf \"cltrace_failing{instance=%q, device=%q, cause='device_reset'} > 0\" "
    "$labels.instance $labels.device | query }} Bystanders:{{ range $n, $each := . }}"
    "{{ if $n }},{{ end }} {{ or $each.Labels.exported_app $each.Labels.app }}{{ end }}.{{ end }}"
)
_MINOR = "none|restart_program"
_INCIDENT_LABELS = ("cause", "owner", "incident", "confidence", "kernel", "size", "fatal")


def _trouble(matchers: str) -> str:
    return of_host(held(f"cltrace_device_trouble{{{matchers}}}")) + " > 0"


def _through_a_reboot(selector: str, *dropped: str) -> str:
    """The present value comes first, or an old pod's would be held for as long."""
    either = lines(of_host(selector, *dropped), "or " + of_host(held(selector, "1h"), *dropped))
    return nested("", either).strip() + " > 0"


def _hardware_error(severity: str, expr: str) -> Alert:
    return Alert(
        name="HardwareError",
        severity=severity,
        expr=expr,
        summary=f"Hardware error {ON_DEVICE}",
        description=f"The driver reported a memory, bus, thermal or firmware error.{_REASON}"
        "{{ with $labels.action }} Action: {{ . }}.{{ end }}",
        urls=_URLS,
    )


_FAILED = with_own_app("cltrace_app_failed")
_BY_APP = nested("avg by (owner, app, driver_version)", _FAILED)
# Of a version under which most work fails, on several hosts: its apps that pass under another.
_BAD_VERSION = lines(
    nested(
        "count by (driver_version)",
        lines(f"{_BY_APP} >= 0.75", f"and on (owner, app) {_BY_APP} <= 0.25"),
    )
    + " >= 2",
    'and avg by (driver_version) (cltrace_app_failed{driver_version!=""}) >= 0.75',
    "and count by (driver_version) (group by (driver_version, instance) (cltrace_app_failed == 1))"
    " >= 2",
)
# Of a device on which most apps fail: those that pass on another.
_BAD_DEVICE = lines(
    nested(
        "count without (owner, app)",
        lines(of_app("cltrace_app_failed") + " == 1", f"and on (owner, app) {_FAILED} == 0"),
    )
    + " >= 2",
    "and on (instance, device) avg by (instance, device) (cltrace_app_failed) >= 0.75",
    nested("unless on (driver_version)", _BAD_VERSION),
)

GROUP = Group(
    "devices",
    [
        # With a known culprit it has that app and cause, so one release's resets are one page.
        Alert(
            name="DriverReset",
            severity=PAGE,
            expr=lines(
                of_app(held('cltrace_device_reset{cause!=""}')) + " > 0",
                "or " + of_host(held('cltrace_device_reset{cause=""}')) + " > 0",
            ),
            summary=f"Driver reset {ON_DEVICE}{{{{ if $labels.app }}}}, brought about by {APP}"
            "{{ end }}",
            description=f"The device hung or was reset{_XID}{{{{ if $labels.app }}}}. The culprit "
            "is {{ $labels.app }}: {{ $labels.cause }} ({{ $labels.confidence }})"
            f"{launch()}{{{{ else if $labels.process }}}}; the driver names the process "
            f"{{{{ $labels.process }}}}{{{{ end }}}}.{_BYSTANDERS} Every process that uses the "
            "device may have lost its work.",
            urls={
                "incident": f"{{{{ if $labels.incident }}}}{links.incident()}{{{{ else }}}}"
                f"{_URLS['incidents']}{{{{ end }}}}",
                **_URLS,
            },
        ),
        Alert(
            name="DeviceLost",
            severity=PAGE,
            expr=_through_a_reboot('cltrace_device_trouble{kind="lost"}'),
            summary=f"Device lost {ON_DEVICE}",
            description=f"The driver has given the device up{_XID}.",
            urls=_URLS,
        ),
        Alert(
            name="DeviceUnusable",
            severity=PAGE,
            expr=_through_a_reboot('cltrace_device_health{state="unusable"}', "state"),
            summary=f"Unusable device {ON_DEVICE}",
            description='Take all work off it.{{ range printf "topk(1, last_over_time('
            "cltrace_device_health_info{instance=%q, device=%q, state='unusable'}[1h]))\" "
            "$labels.instance $labels.device | query }} Reason: {{ .Labels.reason }}. Action: "
            "{{ .Labels.action }}.{{ end }}",
            urls=_URLS,
        ),
        # The vendor's action decides: a device that can go on working is a ticket.
        _hardware_error(
            PAGE,
            lines(
                _trouble(f'kind="hardware", action!~"{_MINOR}"'),
                "or " + of_host(held('cltrace_failing{cause="hardware_error"}'), *_INCIDENT_LABELS),
                "> 0 unless on (instance, device) "
                + held('cltrace_device_trouble{kind="hardware"}')
                + " > 0",
            ),
        ),
        _hardware_error(
            TICKET,
            lines(
                _trouble(f'kind="hardware", action=~"{_MINOR}"'),
                "unless on (instance, device) "
                + held(f'cltrace_device_trouble{{kind="hardware", action!~"{_MINOR}"}}')
                + " > 0",
            ),
        ),
        # Left out where a kernel fault's page tells of it, since each alert costs its annotations.
        Alert(
            name="DriverFault",
            severity=TICKET,
            expr=lines(
                _trouble('kind=~"fault|setup|unknown"'),
                "unless on (instance, device) "
                + held('cltrace_failing{cause=~"kernel_fault|misaligned_access|buffer_overrun"}')
                + " > 0",
            ),
            lasting="1m",  # a traced program meets the fault only at its next call
            summary=f"Driver fault {ON_DEVICE}",
            description="The driver logged a fault, a failed set-up or an unknown error, perhaps "
            f"for a process that is not traced.{_REASON}"
            "{{ with $labels.process }} Process: {{ . }}.{{ end }}",
            urls=_URLS,
        ),
        Alert(
            name="DeviceFailsEveryApp",
            severity=TICKET,
            expr=_BAD_DEVICE,
            lasting="2m",
            summary=f"Nearly every app fails {ON_DEVICE}",
            description="In the last hour, {{ $value }} apps that pass on other devices failed on "
            "this one. That points to the card or its host, not to their code.",
            urls={"incidents": _URLS["incidents"], "dashboard": _FLEET},
        ),
        Alert(
            name="DriverVersionFailsEveryApp",
            severity=TICKET,
            expr=_BAD_VERSION,
            lasting="2m",
            summary="Nearly every app fails under driver {{ $labels.driver_version }}",
            description="In the last hour, {{ $value }} apps that pass under another version "
            "failed under this one, on several hosts. That points to the driver, not to their "
            "code.",
            urls={"dashboard": _FLEET},
            exporter=links.ANY_EXPORTER,
        ),
    ],
)
