"""The shapes of query that the rules share."""

from textwrap import indent

_CHANGE_AT_A_ROLL_OUT = (
    "pod, pod_name, kubernetes_pod_name, controller_revision_hash, pod_template_generation,\n"
    "  version, app_kubernetes_io_version, chart, helm_sh_chart"
)


def nested(operation: str, expr: str) -> str:
    return f"{operation} (\n{indent(expr, '  ')}\n)"


def lines(*parts: str) -> str:
    return "\n".join(parts)


def with_own_app(series: str) -> str:
    return f'label_replace({series}, "app", "$1", "exported_app", "(.+)")'


def of_app(series: str) -> str:
    return nested(f"max without (exported_app, {_CHANGE_AT_A_ROLL_OUT})", with_own_app(series))


def of_host(series: str, *dropped: str) -> str:
    """For what no app is to blame for, so that any `app` is the target's."""
    labels = ", ".join(("app", "exported_app", *dropped, _CHANGE_AT_A_ROLL_OUT))
    return nested(f"max without ({labels})", series)


def held(selector: str, window: str = "10m") -> str:
    return f"last_over_time({selector}[{window}])"
