"""Runs the dashboards' queries as Grafana does, against a fleet's Prometheus."""

import re
import time

from tests.dashboards.files import interpolate, panel_titled
from tests.support.waiting import wait_for

_RANGE_SECONDS = 6 * 3600  # the dashboards' default
_ROUND_STEPS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600)


def values(fleet, **chosen):
    return {
        **dict.fromkeys(("instance", "app", "device", "kernel", "cause", "job_name"), ".*"),
        **dict.fromkeys(("failing_app", "failing_kernel"), ".*"),
        "dimension": "bytes",
        "__range": "6h",
        "__rate_interval": "10s",
        "__from": int(fleet.began * 1000),
        "__to": int(time.time() * 1000),
        **chosen,
    }


def run_query(fleet, panel, target, seconds=_RANGE_SECONDS, **chosen):
    """Each series' labels and values. Both ends of a graph are rounded down to a step."""
    now, begin, step = time.time(), fleet.began, 2
    if points := panel.get("maxDataPoints"):
        begin = now - seconds
        step = min(_ROUND_STEPS, key=lambda each: abs(each - seconds / points))
    expr = interpolate(target["expr"], values(fleet, __interval=f"{step}s", **chosen))
    if target.get("instant"):
        return [(each.labels, [each.value]) for each in fleet.prometheus.query(expr)]
    found = fleet.prometheus.query_range(expr, begin - begin % step, now - now % step, step)
    return [(each.labels, [value for _, value in each.points]) for each in found]


def shown(fleet, title, by="", name=None, reduce=sum, **chosen):
    """A panel's values by the labels `by`. `name` chooses among its queries."""
    panel = panel_titled(title)
    (target,) = [each for each in panel["targets"] if name is None or name in each["legendFormat"]]
    found = wait_for(lambda: run_query(fleet, panel, target, **chosen), f"data in {title}", 20)
    return {" ".join(labels[each] for each in by.split()): reduce(row) for labels, row in found}


def variable_values(fleet, variable):
    if found := re.fullmatch(r"query_result\((.+)\)", variable["query"]):
        rows = fleet.prometheus.query(interpolate(found[1], values(fleet)))
        lines = [",".join(f'{k}="{v}"' for k, v in row.labels.items()) for row in rows]
        return sorted(re.search(variable["regex"][1:-1], f"{{{line}}} 1 1")[1] for line in lines)
    series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
    match = {"match[]": interpolate(series, values(fleet))}
    return fleet.prometheus.api(f"label/{label}/values", **match)
