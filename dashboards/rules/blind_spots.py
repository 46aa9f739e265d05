"""Alerts on what cltrace cannot see, or cannot deliver."""

from dashboards.rules import links
from dashboards.rules.model import PAGE, TICKET, Alert, Group
from dashboards.rules.queries import lines, nested, of_app, of_host

_ON_HOST = "on {{ $labels.instance }}"


def _of_node(series: str) -> str:
    return f'label_replace({series}, "instance", "$1", "node", "(.+)")'


# By the site's word, or by Kubernetes': cordoned, or deleted while other nodes are still listed.
_LEAVING = lines(
    "cltrace:own:leaving",
    "or " + _of_node("kube_node_spec_unschedulable == 1"),
    "or " + _of_node("last_over_time(kube_node_info[2h]) unless on (node) kube_node_info"),
    "  and on () kube_node_info",
)
_UNLESS_LEAVING = nested("unless on (instance)", _LEAVING)


def _down_for(minutes: int) -> str:
    return lines(
        "(",
        '  up{job="cltrace"} == 0',
        "  or up == 0 and on (job, instance) last_over_time(cltrace_exporter_info[1d])",
        f") and max_over_time(up[{minutes}m]) == 0 and up offset {minutes}m",
        _UNLESS_LEAVING,
    )


# One outage reaches the hosts' scrapes at different moments, so the count looks a minute ahead.
_COUNT_DOWN = nested("count", _down_for(4))
_SOME_DOWN = " ".join(_down_for(4).split()).replace('"', "'")


def _rose(counter: str, window: str, seconds: int) -> str:
    """increase() misses what a series is born with."""
    total = f"cltrace_{counter}_total"
    young = f"{total} > 0 and cltrace_{counter}_created > time() - {seconds}"
    return f"{young}\n  or increase({total}[{window}]) > 0"


def _ticket(name: str, expr: str, summary: str, description: str, lasting: str = "") -> Alert:
    return Alert(
        name=name,
        severity=TICKET,
        expr=expr,
        lasting=lasting,
        summary=f"{summary} {_ON_HOST}",
        description=description,
    )


GROUP = Group(
    "blind-spots",
    [
        # One alert for all. `at_least` makes an outage that grows tenfold a new one.
        Alert(
            name="ExporterDown",
            severity=PAGE,
            expr=lines(
                _COUNT_DOWN,
                "* on () group_right () "
                + nested("count_values", f'"at_least", 10 ^ floor(log10({_COUNT_DOWN}))'),
                nested("and on ()", _down_for(5)),
            ),
            summary="cltrace's exporter is down on {{ $value }} host{{ if gt $value 1.0 }}s"
            "{{ end }}",
            description="Applications go on recording, but no failure on these hosts raises an "
            f'alert:{{{{ range query "topk(20, {_SOME_DOWN})" | sortByLabel "instance" }}}} '
            "{{ .Labels.instance }}{{ end }}{{ if gt $value 20.0 }} and others{{ end }}.",
            exporter=links.ANY_EXPORTER,
        ),
        Alert(
            name="ExporterMissing",
            severity=TICKET,
            expr=lines(
                "(",
                '  group by (instance) (last_over_time(up{job="cltrace", sidecar!="true", '
                'ephemeral!="true"}[1h]))',
                '  unless on (instance) up{job="cltrace"}',
                "  or group by (instance) (label_replace(label_replace(",
                '    kube_pod_info{created_by_kind="DaemonSet", created_by_name=~".*cltrace.*"}',
                '    and on (namespace, pod) kube_pod_status_phase{phase="Pending", '
                'pod=~".*cltrace.*"} == 1,',
                '  "instance", "pod $1", "pod", "(.+)"), "instance", "$1", "node", "(.+)"))',
                ")",
                _UNLESS_LEAVING,
            ),
            lasting="10m",
            summary="cltrace has no exporter for {{ $labels.instance }}",
            description="Its target has vanished, or its pod is Pending. No failure on this host "
            "raises an alert.",
            exporter=links.ANY_EXPORTER,
        ),
        Alert(
            name="ExporterStuck",
            severity=PAGE,
            expr=lines(
                "changes(cltrace_exporter_last_round_timestamp_seconds[3m]) == 0",
                "and cltrace_exporter_last_round_timestamp_seconds",
            ),
            lasting="3m",
            summary=f"cltrace's exporter is stuck {_ON_HOST}",
            description="It answers scrapes with old values, so no failure on this host raises an "
            "alert.",
        ),
        _ticket(
            "KernelLogUnreadable",
            'cltrace_source_up{source="kernel_log"} == 0',
            "cltrace cannot read the kernel log",
            "Resets and faults may go unseen, and causes are less certain.",
            lasting="5m",
        ),
        # The shipped unit hides other users' process names on purpose.
        _ticket(
            "SourceDown",
            'cltrace_source_up{source!~"kernel_log|nvml_names"} == 0',
            "cltrace cannot use {{ $labels.source }}",
            "The exporter's log gives the reason and the remedy.",
            lasting="5m",
        ),
        _ticket(
            "RecordsLost",
            lines(
                of_app(_rose("records_lost", "10m", 600)),
                "or " + of_host("increase(cltrace_kernel_log_lines_lost_total[10m]) > 0"),
            ),
            "cltrace lost records",
            'About {{ $value | humanize }} records of {{ or $labels.app "the kernel log" }} were '
            "missed in the last 10 minutes.",
        ),
        _ticket(
            "RecordingsUnreadable",
            "cltrace_unreadable_files > 0",
            "cltrace cannot read some recordings",
            "Unreadable files: {{ $value }}. Failures in those processes raise no alert.",
            lasting="15m",
        ),
        _ticket(
            "SeriesCapped",
            of_host(_rose("series_overflows", "1h", 3600), "metric"),
            "cltrace has too many series",
            "New apps, devices or kernels count under `other`. Raise the exporter's --max-series.",
        ),
        _ticket(
            "DeliveryBacklog",
            of_host("cltrace_delivery_backlog_age_seconds") + " > 600",
            "cltrace cannot deliver to {{ $labels.destination }}",
            "The oldest entry has waited for {{ $value | humanizeDuration }}, and would be lost "
            "with the node. The exporter's log gives the reason.",
        ),
        _ticket(
            "DeliveryLoss",
            of_host("increase(cltrace_delivery_lost_total[1h])") + " > 0",
            "cltrace has lost entries for {{ $labels.destination }}",
            "In the last hour some were refused, or removed before they were delivered. The "
            "exporter's log gives the reason.",
        ),
    ],
)
