"""The scripts for Slurm and the rule for node-problem-detector, called as those call them."""

import json
import os
import subprocess
import tempfile
import time

import pytest

from cltrace.recording import layout
from deploy.slurm.verdict import append_as, find_as, output_glob
from tests.deploy.manifests import DETECTOR
from tests.deploy.node import Node
from tests.driverlog.samples import xid
from tests.support.exporter import running_exporter
from tests.support.layer import layer_env
from tests.support.synthetic import FINISH, Synthetic
from tests.support.waiting import wait_for

GPU = "0000:00:06.0"
NOBODY = 65534
MONITOR = json.loads((DETECTOR / "cltrace-monitor.json").read_text())


@pytest.fixture
def node(lab):
    return Node(lab)


def test_the_prolog_keeps_the_jobs_own_paths_and_adds_its_own_once(node):
    boot, layer = f"{node.package}/shim/boot", f"{node.package}/native/libcltrace.so"
    assert node.task_environment() == {"PYTHONPATH": boot, "OPENCL_LAYERS": layer}

    own = {"PYTHONPATH": r"/a b:/c\n*$(d)%s", "OPENCL_LAYERS": "/own.so"}
    batch = node.task_environment(**own)
    assert batch == {
        "PYTHONPATH": f"{boot}:{own['PYTHONPATH']}",
        "OPENCL_LAYERS": f"/own.so:{layer}",
    }
    assert node.task_environment(**batch) == batch


def test_the_prolog_changes_nothing_where_it_could_do_harm(node):
    assert node.task_environment(PYTHONPATH="a\nb") == {"PYTHONPATH": "a\nb"}
    node.package.unlink()
    assert node.task_environment() == {}


@pytest.mark.skipif(os.geteuid() != 0, reason="Slurm runs an Epilog as root")
def test_a_failed_job_gets_its_own_verdict_and_no_other_job_does(node, lab):
    def run(job, program, exit_code, **more):
        on_gpu = layer_env(pci=GPU, stray_kernel="warp", kernel_log=lab.kernel_log)
        variables = node.task_environment(SLURM_JOB_ID=job, SLURM_ARRAY_JOB_ID=7, **on_gpu, **more)
        lab.run(program, traced=False, env=variables, exit_code=exit_code)

    def output_after(job, **how):
        output = lab.place / f"the job's [$output] {job}"
        output.write_text("its own words\n")
        assert node.end_job(job, "the %x [$output] %j", **how) == ""
        return output.read_text().removeprefix("its own words\n")

    with running_exporter(lab, "--stall-seconds", 1.5) as exporter:
        run(8, "fails(allocate, 2**50)", 0, SLURM_ARRAY_TASK_ID=1)
        run(7, "launch('warp'); queue.finish()", 1, SLURM_ARRAY_TASK_ID=2)
        verdict = output_after(7)
        assert verdict.startswith("\ncltrace: what went wrong with OpenCL in job 7 on ")
        for words in ("kernel_fault, confirmed", "1. warp", "NVRM: Xid", "Slurm job 7"):
            assert words in verdict
        assert "buffer_too_large" not in verdict

        assert output_after(8, exit_code=0) == "", "it caught its error"
        assert output_after(9) == "", "it failed for another reason"
        assert output_after(7, SLURM_JOB_START_TIME=int(time.time()) + 1) == "", "it was requeued"
        assert "kernel_fault" in output_after(7, exit_code=None), "Slurm 22"

        cgroup = "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0"
        stuck = Synthetic(lab.folder, owner_clues={"uid": "0", "cgroup": cgroup})
        stuck.launch("warp")
        stuck.begin(FINISH, flags=layout.BLOCKING)
        wait_for(lambda: stuck.beat() or exporter.value("cltrace_stalls_in_progress"), "a stall")
        stuck.end(clean=False)
        out_of_time = output_after(10, exit_code=0, SLURM_JOB_SLUID="sEKNKTV3WPV500")
        assert "long_running" in out_of_time

        assert "no verdict for job 7" in node.end_job(7, lab.place / "deleted")
        assert not (lab.place / "deleted").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="changing user needs root")
def test_a_verdict_is_written_with_the_jobs_rights(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_GID", raising=False)
    with tempfile.NamedTemporaryFile("r") as output:  # unlike tmp_path, others can reach it
        with pytest.raises(subprocess.CalledProcessError):
            append_as(NOBODY, output.name, "as root")
        os.chown(output.name, NOBODY, NOBODY)
        append_as(NOBODY, output.name, "as its owner")
        assert output.read() == "as its owner"


@pytest.mark.parametrize(
    ("name", "array_task", "expected"),
    [
        ("", None, "/w[[]1]/slurm-42.out"),
        ("", "40_12", "/w[[]1]/slurm-40_12.out"),
        ("/logs/%u/%x-%6j.%%j", None, "/logs/ada/*-000042.%j"),
        ("%A.%3a.%b.%s.%J.%N?", "40_12", "/w[[]1]/40.012.2.batch.42.*[?]"),
        ("a\\%j", None, "/w[[]1]/a%j"),
    ],
)
def test_the_outputs_name_is_filled_in_as_slurm_does(name, array_task, expected):
    variables = {"SLURM_JOB_ID": "42", "SLURM_JOB_WORK_DIR": "/w[1]", "SLURM_JOB_USER": "ada"}
    assert output_glob(variables | {"SLURM_JOB_STDOUT": name}, array_task) == expected


@pytest.mark.skipif(os.geteuid() != 0, reason="changing user needs root")
def test_of_several_outputs_only_one_written_during_the_job_fits(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_START_TIME", "1000")
    for name in ("earlier.out", "mine.out"):
        (tmp_path / name).touch()
    os.utime(tmp_path / "earlier.out", (999, 999))
    assert find_as(0, f"{tmp_path}/*.out") == [f"{tmp_path}/mine.out"]
    tmp_path.chmod(0o700)
    assert find_as(NOBODY, f"{tmp_path}/*.out") == []


def test_the_health_check_comes_less_often_than_slurms_time_out(node):
    assert int((node.scripts / "slurm.conf").read_text().rpartition("Interval=")[2]) > 60


def test_the_epilog_succeeds_with_no_exporter_and_with_no_python(node, lab):
    assert "no verdict for job 7" in node.end_job(7, lab.place / "output")
    (node.package.parent / "venv/bin/python").unlink()
    assert "No such file" in node.end_job(7, lab.place / "output")


def detect(node):
    """The status and the message that node-problem-detector takes from its rule."""
    (rule,) = MONITOR["rules"]
    assert rule["condition"] in [each["type"] for each in MONITOR["conditions"]]
    command = [rule["path"].replace("/usr/local", str(node.place))]
    command += [each.replace("/var/lib/cltrace", str(node.lab.state)) for each in rule["args"]]
    done = subprocess.run(command, capture_output=True, text=True, env={})
    return done.returncode, done.stdout.strip()[: MONITOR["pluginConfig"]["max_output_length"]]


def test_only_an_unusable_device_drains_the_node(node, lab):
    def log(number):
        with lab.kernel_log.open("a") as file:
            file.write(f"{xid(number)}\n")

    assert node.check_health() == (2, []), "no exporter"
    assert detect(node)[0] == 2
    with running_exporter(lab) as exporter:
        log(74)
        exporter.wait_for("cltrace_device_health", 1, state="suspect")
        assert node.check_health() == (0, [])
        assert detect(node)[0] == 0
        log(79)
        exporter.wait_for("cltrace_device_health", 1, state="unusable")

    status, (update,) = node.check_health()
    assert status == 0
    assert update.startswith("update|NodeName=gpu1|State=DRAIN|Reason=cltrace: unusable: 0000:")
    assert update.endswith("reboot: Xid 79: the GPU no longer answers on the PCI bus|")
    status, message = detect(node)
    assert (status, message[:9]) == (1, "unusable:")

    node.set_state("IDLE+DRAIN")
    assert node.check_health() == (0, []), "an operator's reason stays"


def test_a_python_that_cannot_start_drains_nothing(node):
    node.put("bin/cltrace", "#!/bin/sh\necho ModuleNotFoundError >&2; exit 1")
    assert node.check_health() == (2, [])
    assert detect(node) == (2, "cannot tell: cltrace health exited 1")
