"""The committed files that these tests check, read as Grafana and Prometheus would read them."""

import json
import re
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
GRAFANA, PROMETHEUS = ROOT / "dashboards/grafana", ROOT / "dashboards/prometheus"
RULE_FILES = sorted(PROMETHEUS.glob("rules/*.yml"))
RULE_TESTS = sorted(PROMETHEUS.glob("tests/*.yml"))


def load(path):
    return yaml.safe_load(path.read_text())


GROUPS = [group for path in RULE_FILES for group in load(path)["groups"]]
RULES = [rule for group in GROUPS for rule in group["rules"]]
ALERTS = {}  # where one has a rule for each severity, the first
for rule in RULES:
    if "alert" in rule:
        ALERTS.setdefault(rule["alert"], rule)
BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(GRAFANA.glob("json/*.json"))}

VARIABLE = re.compile(r"\$\{([\w.]+)(?::\w+)?\}|\$(?!\d)(\w+)")  # $1 is PromQL's


def panels(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def panel_titled(title):
    (found,) = [
        each for board in BOARDS.values() for each in panels(board) if each["title"] == title
    ]
    return found


def interpolate(text, values):
    return VARIABLE.sub(lambda match: str(values[match[1] or match[2]]), text)


def paced_rules(place, own=(), hurry_outages=False):
    """A file of the shipped rules at a test's pace, with the site's `own`: names and labels."""
    text = yaml.safe_dump(GROUPS, width=10**6)
    faster = {"interval: 1m": "interval: 4s", "offset 10s": "offset 2s", "60 * ": "4 * "}
    faster |= {"[2m:1m]": "[8s:4s]", "[5m] offset 1m": "[5m] offset 4s", "[1m:1m]": "[4s:4s]"}
    faster |= {"[20m:10s]": "[20m:1s]"}
    if hurry_outages:
        faster |= {"up[5m]": "up[12s]", "up offset 5m": "up offset 12s", "for: 10m": "for: 6s"}
        faster |= {"up[4m]": "up[6s]", "up offset 4m": "up offset 6s"}
    for shipped, paced in faster.items():
        assert shipped in text
        text = text.replace(shipped, paced)
    rules = [
        {"record": f"cltrace:own:{name}", "expr": "vector(1)", "labels": labels}
        for name, labels in own
    ]
    groups = [*yaml.safe_load(text), {"name": "own", "rules": rules}]
    (place / "rules.yml").write_text(yaml.safe_dump({"groups": groups}))
    return place / "rules.yml"
