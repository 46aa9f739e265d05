"""docs/metrics.md against the catalogue, and against a real exporter with every metric filled."""

import re
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from dashboards.reference import with_current_lists
from tests.dashboards.files import ROOT
from tests.dashboards.past import fill_with_old_counts
from tests.support.exporter import running_exporter
from tests.support.tools import require_tool

REFERENCE = (ROOT / "docs/metrics.md").read_text()


def full_page(lab):
    fill_with_old_counts(lab.state)
    with running_exporter(lab) as exporter:
        return exporter.get("/metrics")


def test_the_reference_equals_the_catalogue():
    assert with_current_lists(REFERENCE) == REFERENCE, "run `make dashboards`"


def test_the_reference_equals_what_is_served(lab):
    documented = {}
    for section in REFERENCE.split("\n## "):
        kind = section.split()[0].lower().removesuffix("s")
        for name, labels in re.findall(r"^- `(cltrace_\w+)(.*?)`", section, re.M):
            names = set(re.findall(r"\w+", labels))
            documented[name] = (kind, names)
            if "has a `_created` series" in section:
                documented[name.removesuffix("_total") + "_created"] = ("gauge", names)
    served = {
        family.name + ("_total" if family.type == "counter" else ""): (
            family.type,
            family.samples[0].labels.keys() - {"le"},
        )
        for family in text_string_to_metric_families(full_page(lab))
        if not family.name.startswith("process_")
    }
    assert served == documented


def test_promtool_finds_no_fault_with_a_full_page(lab):
    command = [require_tool("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=full_page(lab), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
