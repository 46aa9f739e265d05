"""Real programs, a real exporter and a real collector."""

import re
import shutil
import subprocess
import time
from contextlib import closing

import pytest
from click.testing import CliRunner

from cltrace_exporter.main import main
from tests.delivery.collector import Collector
from tests.delivery.nodes import Node, explain
from tests.service.shipped import CHECKOUT
from tests.spans.receiver import grpc_receiver, http_receiver
from tests.support import cases
from tests.support.exporter import COMMAND, running_exporter
from tests.support.programs import clean_environment, resume, until_paused
from tests.support.scale import scaled
from tests.support.waiting import wait_for

FAULT = """
    launch("blur").wait()
    pause()
    launch("warp", 1024)
    fails(queue.finish)
    pause("failed")
"""


@pytest.mark.slow
def test_every_incident_arrives_after_an_outage_and_a_restart(lab, tmp_path):
    with http_receiver() as receiver, closing(Collector(tmp_path, receiver)) as collector:
        node = Node(tmp_path, "gpu1")
        env = collector.env | {"NODE_NAME": "gpu1"}
        with running_exporter(node.lab, env=env) as exporter:
            with collector.running():
                node.refusals(1, app="tiles")
                wait_for(lambda: receiver.named("incident") and collector.inserts, "the first")
            over_at = time.monotonic() + scaled(1, 60)
            cases.random_fault(node.lab, runs=1)
            exporter.wait_for("cltrace_delivery_backlog", 1, destination="spans")
            wait_for(lambda: time.monotonic() > over_at - scaled(1, 30), "half of the outage")
            exporter.process.kill()
        node.fault(xid=None, device={"uuid": "GPU-1"})  # while there is no exporter either
        with running_exporter(node.lab, env=env) as exporter:
            exporter.wait_for("cltrace_delivery_backlog", 2, destination="spans")
            wait_for(lambda: time.monotonic() > over_at, "the outage to end")
            assert exporter.value("cltrace_delivery_backlog_age_seconds") > scaled(0, 30)
            stored = {each["id"] for each in explain(node.lab.state)}
            with collector.running():
                wait_for(lambda: all(map(collector.has_logged, stored)), "every incident's log")
                wait_for(lambda: len(receiver.named("incident")) >= 3, "every incident's span")
                wait_for(lambda: not exporter.value("cltrace_delivery_backlog"), "no backlog")
            assert exporter.value("cltrace_delivery_lost_total") == 0

        assert {x.attributes["cltrace.incident.id"] for x in receiver.named("incident")} == stored
        collector.inserts *= 2  # as when a kill makes it send them again
        page = (CHECKOUT / "docs/fleet.md").read_text()
        *_, causes, cards = collector.ask(*re.findall(r"```sql\n(.*?)```", page, re.DOTALL))
    assert sorted((x["app"], x["cause"], int(x["incidents"])) for x in causes) == [
        ("app", "kernel_fault", 1),
        ("render", "kernel_fault", 1),
        ("tiles", "launch_limits", 1),
    ]
    assert {(x["node"], int(x["incidents"])) for x in cards} == {("gpu1", 1)}
    assert ("0000:01:00.0", "GPU-1") in {(x["device"], x["uuid"]) for x in cards}
    assert len(cards) == 2


def test_a_fault_is_explained_from_the_spool_when_its_node_has_gone(lab, tmp_path_factory):
    """Under `make soak` the node lasts one second, and else until the bundle is there."""
    spool = tmp_path_factory.mktemp("spool")
    with (
        running_exporter(lab, "--spool", spool, "--node-name", "spot-7") as exporter,
        lab.running(FAULT, env=cases.gpu(lab, stray_kernel="warp")) as process,
    ):
        until_paused(process)
        exporter.wait_for("cltrace_processes", 1)
        resume(process)
        until_paused(process, "failed")
        if scaled(False, True):
            time.sleep(1)
        else:
            wait_for(lambda: any(x["driver_events"] for x in explain(spool)), "its bundle")
        exporter.process.kill()
    for folder in (lab.folder, lab.state):
        shutil.rmtree(folder)

    (incident,) = explain(spool)
    assert (incident["cause"], incident["confidence"]) == ("kernel_fault", "confirmed")
    assert (incident["node"], cases.suspects(incident)) == ("spot-7", ["warp"])
    assert "Xid" in incident["driver_events"][0]["lines"][0]
    assert all(line["node"] == "spot-7" for line in exporter.log())


def test_sigterm_sends_what_has_only_just_happened(node):
    with grpc_receiver() as receiver:
        with running_exporter(node.lab, "--spool", node.spool, env=receiver.env) as exporter:
            node.fault(xid=None)
        assert exporter.process.returncode == 0
    assert [line["cause"] for line in receiver.lines("incident")] == ["kernel_fault"]
    assert len(receiver.named("incident")) == len(explain(node.spool)) == 1


def test_once_reads_sends_and_exits_with_1_if_it_could_not(node):
    lab = node.lab
    command = [*COMMAND, "--once", "--no-nvml", "--dir", lab.folder, "--state-dir", lab.state]
    command += ["--no-kernel-log", "--spool", node.spool]
    node.refusals(1)
    running = node.process()
    with http_receiver() as receiver:
        options = {"env": clean_environment() | receiver.env, "capture_output": True, "text": True}
        receiver.status = 401
        refused = subprocess.run(command, **options)
        receiver.status = 200
        sent = subprocess.run(command, **options)
    running.end()
    assert (refused.returncode, sent.returncode) == (1, 0)
    assert "logs: 1 entry kept for the next run" in refused.stderr.splitlines()[-1]
    assert "serving" not in sent.stderr
    assert len(receiver.lines("incident")) == len(node.bundles()) == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--spool {state}", "a folder of its own"),
        ("--spool {kernel_log}/below", "is not a folder"),
        ("--spool s3://bucket/x", "s3://... is a URL"),
        ("--state-dir gs://bucket/x", "gs://... is a URL"),
        ("--spool-mb 0", "not a positive number"),
        ("--no-kernel-log --kernel-log {kernel_log}", "only one of"),
        ("--dir {place}/typo", "no such folder"),
    ],
)
def test_a_bad_flag_is_named(node, monkeypatch, flags, said):
    monkeypatch.setattr("cltrace_exporter.main._set_up_logs", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)
    words = f"--once --dir {{folder}} --state-dir {{state}} {flags}".format(**vars(node.lab))
    result = CliRunner().invoke(main, words.split())
    assert result.exit_code in (1, 2)
    assert said in result.output
