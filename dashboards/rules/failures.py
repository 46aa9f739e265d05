"""Alerts on what an application suffers."""

from dashboards.rules import links
from dashboards.rules.model import PAGE, TICKET, Alert, Group
from dashboards.rules.queries import held, lines, nested, of_app, with_own_app
from dashboards.rules.recorded import APPS_FAILED, APPS_RAN
from dashboards.rules.words import APP, IN_APP, verdict

# To vmalert, a missing label is nil, which would spoil a query and with it the alert.
_OWNER = '(or $labels.owner "")'
_OF_THE_APP = '{owner=%q, app=%q}" ' + _OWNER + " $labels.app | query }}"
_SPREAD = (
    f'{{{{ range printf "0 < {APPS_FAILED}{_OF_THE_APP} In the last hour the app failed on '
    f'{{{{ .Value }}}} of the {{{{ range printf "{APPS_RAN}{_OF_THE_APP}{{{{ .Value }}}}'
    "{{ end }} devices that ran it.{{ end }}"
)
_RESTART = '{{ if eq $labels.fatal "true" }} The process must restart.{{ end }}'
_INCIDENTS = links.listing("incidents", "app", "device")


def _errors(matchers: str) -> str:
    return with_own_app(held(f"cltrace_recent_out_of_resources{{{matchers}}}"))


def _by_cause(matchers: str) -> str:
    # A roll-out leaves two series of one host for a while.
    each = nested("max by (instance, device, owner, app, cause)", _errors(matchers))
    return nested("sum by (owner, app, cause)", each) + " > 0"


def _by_window(selector: str) -> str:
    return nested("sum by (owner, app, window)", with_own_app(selector))


_IS_SPIKING = lines(
    _by_window('cltrace_recent_out_of_resources{window=~"1m|10m"}') + " >= 20",
    "  > 0.001 * " + _by_window("cltrace_recent_launches"),
)
_SPIKE = lines(
    _by_cause('window="30m", fatal="true"'),
    "or on (owner, app) " + nested("topk by (owner, app)", "1, " + _by_cause('window="30m"')),
    "and on (owner, app) " + nested("max_over_time", nested("", _IS_SPIKING).strip() + "[20m:10s]"),
)


def _of_the_alert(metric: str, matchers: str = "") -> str:
    """A format for printf, which takes the owner, the cause and the app."""
    selector = f"{metric}{{{matchers}owner=%[1]q, cause=%[2]q, "
    own = held(selector + "app=%[3]q}")
    moved = held(selector + "exported_app=%[3]q}")
    return f"({own} or {moved}) > 0"


def _asking(query: str) -> str:
    return f'printf "{query}" {_OWNER} (or $labels.cause "") $labels.app | query'


_HIT = _of_the_alert("cltrace_recent_out_of_resources", "window='30m', ")
_HOW_MANY = _asking(f"count(group by (instance, device) ({_HIT}))")
_WORST = f"{{{{ with {_asking(f'topk(1, {_HIT})')} }}}}{{{{ $worst := (first .).Labels }}}}"
# Sorted, so that the description and the link mean the same one.
_EXAMPLE = (
    f'{{{{ with {_asking(_of_the_alert("cltrace_failing"))} | sortByLabel "incident" }}}}'
    "{{ $example := (first .).Labels }}"
)

_OUT_OF_RESOURCES = Alert(
    name="OutOfResourcesSpike",
    severity=PAGE,
    expr=_SPIKE,
    summary=f"CL_OUT_OF_RESOURCES in {APP}{{{{ with $labels.cause }}}}: {{{{ . }}}}{{{{ end }}}}",
    description=(
        f'{{{{ $value | printf "%.0f" }}}} in the last 30 minutes{{{{ range {_HOW_MANY} }}}}, on '
        "{{ .Value }} device{{ if gt .Value 1.0 }}s{{ end }}{{ end }}. "
        f"{_EXAMPLE}On {{{{ $example.instance }}}} {{{{ $example.device }}}} the cause is "
        f"{verdict('$example')}{{{{ else }}}}{{{{ with $labels.cause }}}}The cause is {{{{ . }}}}."
        "{{ else }}The code alone does not tell the cause; the incident does.{{ end }}{{ end }}"
    ),
    urls={
        "incident": f"{_EXAMPLE}{links.incident('$example')}{{{{ end }}}}",
        "incidents": (
            f"{_WORST}{links.exporter_of('$worst')}/incidents?app={{{{ $labels.app | urlquery }}}}"
            "{{ end }}"
        ),
        "dashboard": links.dashboard("fleet", "app"),
    },
    exporter=links.ANY_EXPORTER,
)


def _of_causes(name: str, severity: str, title: str, causes: str, board: str = "fleet") -> Alert:
    return Alert(
        name=name,
        severity=severity,
        expr=of_app(held(f'cltrace_failing{{cause=~"{"|".join(causes.split())}"}}')) + " > 0",
        summary=f"{title} {IN_APP}",
        description=f"Cause {verdict()}{_RESTART}{_SPREAD}",
        urls={
            "incident": links.incident(),
            "incidents": _INCIDENTS,
            "dashboard": links.dashboard(board, "app"),
        },
    )


_STALLED_KERNEL = (
    "{{ range printf \"cltrace_last_incident_info{instance=%q, device=%q, cause='long_running', "
    "kernel!=''}\" $labels.instance $labels.device | query }}"
    "{{ if eq (or .Labels.exported_app .Labels.app) $labels.app }}"
    " It is kernel {{ .Labels.kernel }}{{ with .Labels.size }}, at {{ . }}{{ end }}."
    "{{ end }}{{ end }}"
)

GROUP = Group(
    "failures",
    [
        _OUT_OF_RESOURCES,
        _of_causes(
            "KernelFault", PAGE, "Kernel fault", "kernel_fault misaligned_access buffer_overrun"
        ),
        _of_causes(
            "MemoryExhausted",
            PAGE,
            "Out of device memory",
            "memory_exhausted buffer_too_large",
            board="sizes",
        ),
        Alert(
            name="Stall",
            severity=PAGE,
            expr=of_app(held("cltrace_stalled")) + " > 0",
            lasting="1m",
            summary=f"Stalled work {IN_APP}",
            description="Work is over a minute past its limit or its usual time, and has given no "
            f"error.{_STALLED_KERNEL}",
            urls={"incidents": _INCIDENTS, "dashboard": links.dashboard("sizes", "app")},
        ),
        # No page: a supervisor restarts the process, and one crash harms no device.
        _of_causes(
            "ProcessDied", TICKET, "Death", "process_died host_memory_exhausted compiler_crash"
        ),
        _of_causes(
            "ApplicationFailure",
            TICKET,
            "Failure",
            "launch_limits failed_dependency build_failure used_after_fork no_device "
            "released_buffer double_release undetermined long_build",
        ),
        # Growing memory is left to CltraceMemoryLeak, which knows when the device will be full.
        Alert(
            name="Hazard",
            severity=TICKET,
            expr=of_app(held('cltrace_recent_hazards{cause!="growing_memory"}')) + " > 0",
            summary=f"Hazard {IN_APP}",
            description="A mistake that brings no error, with the cause {{ $labels.cause }}. Cases "
            "in the last hour: {{ $value | humanize }}.",
            urls={
                "hazards": links.listing("hazards", "app", "cause"),
                "dashboard": links.dashboard("fleet", "app"),
            },
        ),
    ],
)
