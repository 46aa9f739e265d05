"""The first formats still open whole. Their files are never regenerated."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from cltrace.store.store import FILE_NAME, Store
from tests.compatibility.answers import cut_to
from tests.support.exporter import running_exporter
from tests.support.programs import cltrace

FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_1 = FIXTURES / "version-1"
EXPECTED = json.loads((VERSION_1 / "expected.json").read_text())


@pytest.fixture
def stored(lab):
    recording = lab.place / "recording.cltrace"
    recording.write_bytes(gzip.decompress((VERSION_1 / "recording.cltrace.gz").read_bytes()))
    shutil.copytree(VERSION_1 / "state", lab.state)
    return {"recording": recording, "state": lab.state, "bundle": VERSION_1 / "bundle.zip"}


@pytest.mark.parametrize("form", ["recording", "state", "bundle"])
def test_version_1_opens_whole(lab, stored, form):
    path = stored[form]
    incidents = lab.explain(path=path)
    for incident in incidents:
        incident["suspects"] = sorted(suspect["kernel"] for suspect in incident["suspects"])

    assert cut_to(lab.calls(path=path), EXPECTED["calls"]) == EXPECTED["calls"]
    assert cut_to(incidents, EXPECTED["incidents"]) == EXPECTED["incidents"]
    assert cut_to([*lab.sizes(path=path).values()], EXPECTED["sizes"]) == EXPECTED["sizes"]
    assert incidents[-1]["confidence"] == ("likely" if form == "recording" else "confirmed")
    assert json.loads(cltrace("hazards", path, "--json").stdout) == []
    profile = json.loads(cltrace("profile", path, "--json").stdout)
    assert {e["kernel"]: e["launches"] for e in profile if e["is_kernel"]} == {
        name: each["launches"] for name, each in lab.sizes(path=path).items() if each["is_kernel"]
    }
    cltrace("report", path, "-o", lab.place / "report.html")
    assert "Kernel fault" in (lab.place / "report.html").read_text()


def test_an_exporter_carries_on_from_a_version_1_store(lab, stored):
    with running_exporter(lab, "--state-days", 10**6) as exporter:
        assert exporter.value("cltrace_errors_total") == 5
        assert exporter.value("cltrace_incidents_total") == 3
        assert "Kernel fault" in exporter.get(f"/incidents/{EXPECTED['incidents'][-1]['id']}")
        assert "No hazards." in exporter.get("/hazards")
    with Store(lab.state / FILE_NAME) as store:
        assert all(store.calls(incident["id"]) for incident in EXPECTED["incidents"])


def test_a_newer_store_is_refused_and_left_as_it_is(lab, stored):
    newer = bytearray((lab.state / FILE_NAME).read_bytes())
    newer[63] = 99  # the last byte of SQLite's user_version
    (lab.state / FILE_NAME).write_bytes(newer)

    assert "store version 99 is newer" in cltrace("explain", lab.state, exit_code=1).stderr
    assert (lab.state / FILE_NAME).read_bytes() == newer
