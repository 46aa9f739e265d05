"""The rules, the example configurations and the runbook."""

import re
import subprocess
from contextlib import contextmanager

import pytest

from cltrace.diagnosis.causes import TITLES
from cltrace_exporter.metrics import catalogue
from dashboards import rules
from tests.dashboards.files import (
    ALERTS,
    GROUPS,
    PROMETHEUS,
    ROOT,
    RULE_FILES,
    RULE_TESTS,
    RULES,
    load,
)
from tests.dashboards.paging import alerts_in, running_pager
from tests.support.tools import require_tool
from tests.support.waiting import wait_for


def run(tool, *arguments):
    done = subprocess.run([require_tool(tool), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_rules_and_the_example():
    run("promtool", "check", "rules", "--lint-fatal", *RULE_FILES)
    run("promtool", "check", "config", PROMETHEUS / "prometheus.yml")


def test_the_rules_are_the_generated_ones():
    assert (PROMETHEUS / "rules/alerts.yml").read_text() == rules.rule_file(), "make dashboards"


def test_the_rules_read_only_what_the_exporter_serves():
    read = set(re.findall(r"cltrace_\w+", str(RULES)))
    assert {name.replace("_created", "_total") for name in read} <= catalogue.ALL.keys()


def test_no_group_needs_another():
    for group in GROUPS:
        read = re.findall(r"cltrace:(?!own:)[\w:]+", str([rule["expr"] for rule in group["rules"]]))
        assert set(read) <= {rule.get("record") for rule in group["rules"]}


@pytest.mark.parametrize("path", RULE_TESTS, ids=lambda path: path.stem)
def test_the_rules_pass_their_tests(path):
    run("promtool", "test", "rules", path)


def test_every_alert_has_a_firing_and_a_quiet_case():
    firing, quiet = set(), set()
    for case in (case for path in RULE_TESTS for case in load(path)["tests"]):
        quiet |= {each["alertname"] for each in case.get("alert_rule_test", ())}
        firing |= set(re.findall(r'alertname="(\w+)"', str(case["promql_expr_test"])))
    assert firing == quiet == set(ALERTS)


def test_every_cause_but_misuse_has_an_alert():
    matched = re.findall(r'cause=~?"(.+?)"', " ".join(rule["expr"] for rule in RULES))
    # A stall's alert goes by the gauge, which also shows when it ends.
    stalls = {"long_running", "unset_user_event"}
    resets = {"watchdog_timeout", "device_reset"}  # the exporter joins them to the driver's events
    assert set("|".join(matched).split("|")) == set(TITLES) - {"invalid_call", *stalls, *resets}


def test_every_alert_links_to_its_own_section_of_the_runbook():
    runbook = (ROOT / "docs/runbook.md").read_text()
    assert sorted(re.findall(r"^### (\w+)$", runbook, re.MULTILINE)) == sorted(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook_url"].endswith(f"#{name.lower()}")
        assert {"summary", "description"} <= rule["annotations"].keys()
        assert f"### {name}\n\n**{rule['labels']['severity'].capitalize()}.**" in runbook


def test_amtool_accepts_the_example():
    run("amtool", "check-config", PROMETHEUS / "alertmanager.yml")


@contextmanager
def pager():
    with running_pager(group_wait="1s") as (alertmanager, notifications):

        def fire(name, instance="a", **labels):
            where = {"instance": instance, "device": "0000:01:00.0"}
            pairs = [f'{k}="{v}"' for k, v in (where | ALERTS[name]["labels"] | labels).items()]
            run("amtool", f"--alertmanager.url={alertmanager.url}", "alert", "add", name, *pairs)

        yield fire, alertmanager, notifications


def test_one_reset_is_one_page():
    with pager() as (fire, _, notifications):
        fire("CltraceDriverReset")
        fire("CltraceDriverFault")
        wait_for(lambda: notifications, "the page")
        fire("CltraceStall", app="late-bystander")
        fire("CltraceProcessDied", app="culprit", cause="process_died")
        # Other hosts must still page, and by the second, host a's groups have had their turn.
        for other in "bc":
            fire("CltraceStall", instance=other, app=other)
            wait_for(lambda other=other: alerts_in(notifications, instance=other), "another page")
    (page,) = [each for each in notifications if alerts_in([each], instance="a")]
    assert page["receiver"] == "pages"
    assert [alert["labels"]["alertname"] for alert in page["alerts"]] == ["CltraceDriverReset"]


# An alert, the alert and cause of another app on the same device, and whether that is muted.
_MUTING = [
    ("HardwareError", "KernelFault", "kernel_fault", False),
    ("HardwareError", "DriverFault", "", True),
    ("DriverReset", "KernelFault", "kernel_fault", False),
    ("DriverReset", "ApplicationFailure", "build_failure", False),
    ("DriverReset", "ApplicationFailure", "undetermined", True),
    ("DriverReset", "Hazard", "missing_dependency", False),
    ("DeviceUnusable", "MemoryExhausted", "memory_exhausted", False),
    ("DeviceUnusable", "Stall", "", True),
    ("DeviceLost", "KernelFault", "kernel_fault", True),
    ("MemoryExhausted", "DriverFault", "", False),
]


def test_only_a_cause_mutes_its_effects():
    with pager() as (fire, alertmanager, _):
        for number, (source, target, cause, _) in enumerate(_MUTING):
            fire(f"Cltrace{source}", instance=number)
            fire(f"Cltrace{target}", instance=number, app="another", cause=cause)

        def muted():
            alerts = [each for each in alertmanager.alerts() if each["status"]["inhibitedBy"]]
            return {(int(each["labels"]["instance"]), each["labels"].get("app")) for each in alerts}

        wanted = {(number, "another") for number, row in enumerate(_MUTING) if row[-1]}
        wait_for(lambda: muted() >= wanted, "the effects to be muted")
        assert muted() == wanted
