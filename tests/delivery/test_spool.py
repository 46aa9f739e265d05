"""The spool's bundles, alone and a fleet's together."""

import json
import os
import shutil
import time
import zipfile
from dataclasses import replace

import pytest

import cltrace as package
from cltrace.reporters.occurrences import by_verdict
from cltrace_exporter.delivery.spool import REFUSALS_WITH_RECORDING, Spool
from tests.delivery.nodes import Node, explain, xid_line
from tests.support.programs import cltrace
from tests.support.scale import scaled

NODES = scaled(6, 50)


def has_recording(path):
    with zipfile.ZipFile(path) as bundle:
        return any(name.endswith(".cltrace") for name in bundle.namelist())


def launches(*paths):
    return sum(x["launches"] for x in json.loads(cltrace("profile", *paths, "--json").stdout))


def test_a_bundle_alone_gives_the_verdict_that_drew_on_other_incidents(node):
    node.start(watchdog_seconds=7)
    for pid in (101, 102):
        node.fault(xid=None, pid=pid)
    node.work()
    node.log(xid_line(31, pid=101), xid_line(79, pid=101))
    node.once(watchdog_seconds=7)

    stored = explain(node.lab.state)
    assert [path.stem for path in node.bundles()] == sorted(each["id"] for each in stored)
    for expected in stored:
        (alone,) = explain(node.spool / f"{expected['id']}.zip")
        for field in (
            "cause",
            "confidence",
            "summary",
            "node",
            "driver_events",
            "watchdog_seconds",
        ):
            assert alone[field] == expected[field]
    assert all(each["driver_events"] for each in stored)
    assert node.lab.calls(path=node.bundles()[0])


def test_a_bundle_is_there_before_the_verdict_stands(node):
    node.start()
    node.fault(xid=None)
    node.until(node.bundles)
    assert not node.series("cltrace_incidents_total")
    assert explain(node.spool)[0]["suspects"][0]["kernel"] == "warp"


def test_a_fault_overtakes_a_backlog_of_refusals(node):
    node.refusals(Spool.at_once + 8)
    node.start(spool=None)
    node.fault(xid=None)
    node.work()
    node.start()
    node.until(node.bundles)
    first = min(node.bundles(), key=lambda path: path.stat().st_mtime_ns)
    assert explain(first)[0]["cause"] == "kernel_fault"


def test_only_a_few_of_a_processs_refusals_carry_its_recording(node):
    node.refusals(REFUSALS_WITH_RECORDING + 2)
    assert node.once() == []
    assert (
        sorted(map(has_recording, node.bundles())) == [False] * 2 + [True] * REFUSALS_WITH_RECORDING
    )


def test_the_oldest_give_way_and_only_a_young_one_is_a_loss(node):
    node.refusals(2)
    node.once()
    old, young = node.bundles()
    os.utime(old, (time.time() - 2 * 86400,) * 2)
    (node.spool / "notes.zip").write_bytes(bytes(10**6))
    node.refusals(1)
    node.start(spool_mb=0.001)
    node.until(lambda: node.value("sent_total", "spool") == 3)
    assert len(node.bundles()) == 2
    assert not {old, young} & set(node.bundles())
    assert (node.spool / "notes.zip").exists()
    assert node.value("lost_total", "spool") == 1


def test_a_spool_that_cannot_be_written_gets_all_later(node):
    node.spool.parent.touch()
    node.refusals(2)
    (shortfall,) = node.once()
    assert "Not a directory" in shortfall
    node.spool.parent.unlink()
    assert node.once() == []
    assert len(node.bundles()) == 2


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """One release fails on every node, at the same moment and address, each on its own input."""
    place = tmp_path_factory.mktemp("fleet")
    nodes = [Node(place, f"gpu{number:02}") for number in range(NODES)]
    for number, node in enumerate(nodes):
        node.start()
        node.fault(size=4096 << number % 3)
        node.once()
    return place / "bucket", nodes


def test_one_release_that_failed_on_every_node_is_one_verdict(fleet):
    bucket, nodes = fleet
    found = explain(bucket)
    assert [each["node"] for each in found] == [node.name for node in nodes]
    assert [[x["node"] for x in each["driver_events"]] for each in found] == [
        [n.name] for n in nodes
    ]
    assert {each["confidence"] for each in found} == {"confirmed"}
    text = " ".join(cltrace("explain", bucket).stdout.split())
    assert text.count("Kernel fault") == 1
    assert f"{NODES} occurrences on {NODES} nodes (gpu00, gpu01" in text
    in_full = cltrace("explain", bucket, "--verbose").stdout
    assert all(node.name in in_full for node in nodes)
    assert len(package.read(bucket).incidents) == NODES


def test_a_folder_for_each_job_splits_no_verdict_but_a_file_or_a_line_does(fleet):
    first, *others = package.read(fleet[0]).incidents

    def verdicts(site):
        moved = [replace(x, site=f"/jobs/{x.node}/app.py:7", user_site=None) for x in others]
        return len(by_verdict([replace(first, site=site, user_site=None), *moved]))

    assert [*map(verdicts, ["/my job/app.py:7", "/jobs/app.py:8", "/jobs/io.py:7"])] == [1, 2, 2]


def test_what_is_given_twice_counts_once(fleet):
    bucket, (first, second, *_) = fleet
    forms = (first.spool, *first.bundles(), first.lab.state, first.lab.folder, first.lab.folder)
    assert explain(*forms) == explain(first.lab.state)
    assert launches(*forms) == launches(first.lab.folder) == 2
    assert launches(first.spool, second.lab.folder) == 4
    assert launches(bucket) == 2 * NODES
    assert len(cltrace("calls", *forms, "--json").stdout.splitlines()) == len(first.lab.calls())


def test_every_reading_command_takes_the_fleet(fleet, tmp_path):
    bucket, nodes = fleet
    paths = [node.spool for node in nodes]
    for command in ("hazards", "sizes", "memory", "calls"):
        assert cltrace(command, *paths).stdout
    cltrace("report", *paths, "-o", tmp_path / "report.html")
    assert f"{NODES} occurrences on {NODES} nodes" in (tmp_path / "report.html").read_text()
    cltrace("export", *paths, "--format", "perfetto", "-o", tmp_path / "trace")
    cltrace("export", *paths, "--format", "bundle", "-o", tmp_path / "all.zip")
    assert explain(tmp_path / "all.zip") == explain(bucket)


def test_a_damaged_bundle_is_named_and_the_rest_are_read(fleet, tmp_path):
    bucket, _ = fleet
    shutil.copytree(bucket, tmp_path / "copy")
    cut, *_ = files = sorted(tmp_path.glob("copy/*/*.zip"))
    cut.write_bytes(cut.read_bytes()[:500])
    for paths in ([tmp_path / "copy"], files):
        result = cltrace("explain", *paths, "--json")
        assert len(json.loads(result.stdout)) == NODES - 1
        assert f"{cut}: a truncated or damaged bundle" in result.stderr
    assert len(explain(cut.parent, bucket)) == NODES
    assert "No such file" in cltrace("explain", bucket, tmp_path / "typo", exit_code=1).stderr
