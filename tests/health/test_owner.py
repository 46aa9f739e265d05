"""Whose job failed."""

import json
import os
import pwd
from pathlib import Path

import pytest

from cltrace.diagnosis.incident import Incident
from cltrace.plain import from_plain
from cltrace.recording.model import HOST_PID_NAMESPACE, Identity
from cltrace.recording.owner import Owner, owner_of
from cltrace.recording.reader import Recording
from cltrace_exporter.metrics import catalogue
from cltrace_exporter.metrics.owners import OwnerLabel
from cltrace_exporter.metrics.series import SeriesSet
from tests.spans.receiver import http_receiver
from tests.support.exporter import running_exporter
from tests.support.layer import layer_env
from tests.support.programs import Lab, cltrace
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for

ID, UID = "bd23762346b2af62" * 4, "44e9d203-d0d2-4d44-a5da-702190080eb4"
SLICE = f"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{UID.replace('-', '_')}"
IN_POD = {"pod": "host", "pod_uid": UID, "container_id": ID}
SLURM = {
    "SLURM_JOB_USER": "ada",
    "SLURM_JOB_ID": "4242",
    "SLURM_STEP_ID": "0",
    "SLURM_ARRAY_JOB_ID": "4240",
    "SLURM_ARRAY_TASK_ID": "2",
    "SLURM_JOB_ACCOUNT": "physics",
    "API_TOKEN": "hunter2",
    "SLURM_JWT": "hunter2",
}
POD = {"POD_NAMESPACE": " imaging\r\n", "POD_NAME": "resample-0", "CONTAINER_NAME": "<b>\x1b[2J"}
FAILS = """
for _ in range(2):
    cl.enqueue_copy(queue, host, allocate(4096))
fails(allocate, 0)
"""


@pytest.mark.parametrize(
    ("cgroup", "expected"),
    [
        ("/slurm/uid_1000/job_37/step_0/task_0", {"slurm_job": "37", "slurm_step": "0"}),
        ("/slurm_gpu1/uid_0/job_37/step_batch", {"slurm_job": "37", "slurm_step": "batch"}),
        (
            "/system.slice/gpu1_slurmstepd.scope/job_37/step_extern/user/task_special",
            {"slurm_job": "37", "slurm_step": "extern"},
        ),
        (
            "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_2/user/task_0",
            {"slurm_job": "sEKNKTV3WPV500", "slurm_step": "2"},
        ),
        (f"{SLICE}.slice/cri-containerd-{ID}.scope", IN_POD),
        (f"{SLICE}.slice/crio-{ID}.scope/container", IN_POD),
        (f"/kubepods/burstable/pod{UID}/{ID}", IN_POD),
        (f"/system.slice/docker-{ID}.scope", {"container_id": ID}),
        (f"/docker/{ID}", {"container_id": ID}),
        (f"/machine.slice/libpod-{ID}.scope/container", {"container_id": ID}),
        ("/system.slice/slurmd.service", {}),
        ("/user.slice/job_7/step_1", {}),
    ],
)
def test_cgroup_paths(cgroup, expected):
    assert owner_of({"cgroup": cgroup}, "host") == Owner(**expected)


def test_which_clue_wins():
    clues = {"cgroup": "/slurm/uid_9/job_37/step_1", "SLURM_JOB_ID": "5", "SLURM_STEP_ID": "0"}
    clues |= {"uid": "33", "login": "www-data", "USER": "root", "in_kubernetes": "true"}
    assert owner_of(clues, "web-0").words == "user www-data, Slurm job 37.1, pod web-0"
    assert owner_of({"uid": "5001", "USER": " ", "LOGNAME": "ada"}, "host").user == "ada"
    by_sluid = {"cgroup": "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_2"}
    assert owner_of(by_sluid | {"SLURM_JOB_ID": "5"}, "host").words == "Slurm job 5.2"
    assert owner_of({"uid": "5001"}, "host").words == "user 5001"


@pytest.mark.parametrize(
    ("clues", "pid_namespace", "container"),
    [
        ({}, HOST_PID_NAMESPACE, None),
        ({"cgroup": "/user.slice/user-1000.slice/session-3.scope"}, HOST_PID_NAMESPACE, None),
        ({"cgroup": "/slurm/uid_9/job_37/step_1"}, HOST_PID_NAMESPACE, None),
        ({}, None, None),
        ({}, 4026532501, "scans"),
        ({"cgroup": f"/system.slice/docker-{ID}.scope"}, HOST_PID_NAMESPACE, "scans"),
        ({"in_kubernetes": "true"}, HOST_PID_NAMESPACE, "scans"),
        ({"POD_NAME": "resample-0"}, HOST_PID_NAMESPACE, None),
        ({"POD_NAME": "resample-0", "POD_NAMESPACE": "imaging"}, HOST_PID_NAMESPACE, "scans"),
    ],
)
def test_a_containers_name_is_believed_only_in_a_container(
    tmp_path, clues, pid_namespace, container
):
    clues = clues | {"CONTAINER_NAME": "scans"}
    process = Synthetic(tmp_path, owner_clues=clues, pid_namespace=pid_namespace)
    process.refuse("warp", code=-30)
    (incident,) = json.loads(cltrace("explain", process.end(), "--json").stdout)
    assert incident["owner"]["container"] == container


@pytest.mark.parametrize(
    ("variable", "field"),
    [("POD_NAME", "pod"), ("POD_NAMESPACE", "namespace"), ("POD_UID", "pod_uid")],
)
def test_one_variable_of_a_pod_is_believed_only_in_a_container(variable, field):
    assert owner_of({variable: "web"}, "host") == Owner()
    assert owner_of({variable: "web"}, "host", has_own_pids=True) == Owner(**{field: "web"})


@pytest.fixture(scope="module")
def jobs(tmp_path_factory, compiled_kernels):
    """One failure in a Slurm job and then one in a pod, both over before the exporter starts."""
    lab = Lab(tmp_path_factory.mktemp("owners"))
    for variables in (SLURM, POD):
        lab.run(FAILS, env=variables | layer_env(uuid="0123456789abcdef"))
    with http_receiver() as lab.receiver:
        own_pod = {"OTEL_RESOURCE_ATTRIBUTES": "k8s.pod.name=exporter,k8s.pod.uid=1,team=a"}
        env = lab.receiver.env | own_pod | {"no_proxy": "127.0.0.1"}
        with running_exporter(lab, "--owner-label", "Namespace", env=env) as lab.exporter:
            lab.exporter.wait_for("cltrace_incidents_total", 2)
            yield lab


def test_recordings_alone_name_the_owner_and_the_card(jobs):
    in_slurm, in_pod = jobs.explain()
    assert {
        "user": "ada",
        "uid": os.getuid(),
        "slurm_job": "4242",
        "slurm_step": "0",
        "slurm_array_task": "4240_2",
        "slurm_account": "physics",
        "namespace": None,
    }.items() <= in_slurm["owner"].items()
    login = pwd.getpwuid(os.getuid()).pw_name
    expected = {"user": login, "namespace": "imaging", "pod": "resample-0", "slurm_job": None}
    assert expected.items() <= in_pod["owner"].items()
    assert in_pod["device_uuid"] == "GPU-30313233-3435-3637-3839-616263646566"
    assert (in_pod["device_index"], in_pod["readings"]) == (None, None)

    said = cltrace("explain", jobs.folder, "-v").stdout
    assert "user ada, Slurm job 4242.0, array task 4240_2, account physics" in said
    assert r"namespace imaging, pod resample-0, container <b>\x1b[2J" in said


def test_only_the_listed_variables_and_the_deepest_cgroup_are_recorded(jobs):
    paths = [line.split(":", 2)[2] for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for path in jobs.recordings():
        assert b"hunter2" not in path.read_bytes()
        with Recording(path) as recording:
            clues = json.loads(recording.section("identity"))["owner_clues"]
        assert clues.get("cgroup", "/") == max(paths, key=lambda each: each.rstrip("/").count("/"))


def test_absurd_variables_leave_the_recording_whole(lab):
    names = (*SLURM, *POD, "USER", "LOGNAME", "POD_UID", "CLTRACE_APP")
    program = "import pyopencl as cl; cl.Context(cl.get_platforms()[0].get_devices()[:1])"
    lab.run(program, prelude=False, env=dict.fromkeys(names, '"' * 5000))
    with Recording(*lab.recordings()) as recording:
        assert recording.identity.owner.user == '"' * 253
        assert "cltrace" in recording.identity.versions


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        *((f"slurm_job={job}", ["4242"]) for job in ("4242", "+4242.0%0A", "4240_2", "4240")),
        *((query, ["4242"]) for query in ("user=ada", "slurm_account=physics", "owner=physics")),
        *((query, ["resample-0"]) for query in ("namespace=imaging", "pod=imaging/resample-0")),
        *((query, ["4242"]) for query in ("user=Ada", "slurm_account=PHYSICS", "owner=Physics")),
        ("namespace=Imaging&pod=Resample-0", ["resample-0"]),
        ("container=%3Cb%3E%1B[2J&owner=imaging", ["resample-0"]),
        (f"user={os.getuid()}&pod=All", ["resample-0", "4242"]),
        *((query, []) for query in ("slurm_job=424", "slurm_job=4242&slurm_step=1")),
        ("user=ada&namespace=imaging", []),
        ("pod=%27+OR+1=1+--{pod}", []),
    ],
)
def test_filters(jobs, query, expected):
    found = json.loads(jobs.exporter.get(f"/incidents?format=json&{query}"))
    assert [each["owner"]["slurm_job"] or each["owner"]["pod"] for each in found] == expected


def test_hazards_are_filtered_alike(jobs):
    def counts(query):
        return [each["count"] for each in json.loads(jobs.exporter.get(f"/hazards?{query}"))]

    assert sum(counts("format=json")) == 2 * sum(counts("format=json&user=ada")) > 0
    assert counts("format=json&user=nobody-at-all") == []


def test_the_pages_name_the_owner_as_text(jobs):
    listing = jobs.exporter.get("/incidents?slurm_account=physics")
    assert "Slurm job 4242.0" in listing
    assert 'name="slurm_account" value="physics"' in listing
    report = jobs.exporter.get(f"/incidents/{jobs.explain()[1]['id']}")
    assert r"namespace imaging, pod resample-0, container &lt;b&gt;\x1b[2J" in report
    assert "GPU-30313233" in report


def test_spans_name_the_applications_pod_and_not_the_exporters(jobs):
    wait_for(lambda: len(jobs.receiver.named("incident")) == 2, "both incidents' spans")
    in_slurm, in_pod = sorted(jobs.receiver.named("incident"), key=lambda span: span.start)
    expected = {"process.owner": "ada", "slurm.job.id": "4242", "slurm.step.id": "0"}
    assert expected.items() <= in_slurm.resource.items()
    expected = {"k8s.namespace.name": "imaging", "k8s.pod.name": "resample-0", "team": "a"}
    assert expected.items() <= in_pod.resource.items()
    assert in_pod.resource.get("k8s.pod.uid") != "1"
    assert in_pod.attributes["cltrace.device.uuid"].startswith("GPU-30313233")


def test_the_label_holds_what_was_asked_for(jobs):
    for name in ("cltrace_owner_info", "cltrace_owner_incidents_total"):
        assert [(s.labels["owner"], s.value) for s in jobs.exporter.samples(name)] == [
            ("imaging", 1)
        ]


@pytest.mark.parametrize(("choice", "named"), [(None, (0, 0)), ("account", (101, 200))])
def test_the_label_is_off_by_default_and_capped(jobs, choice, named):
    series, incident = SeriesSet(lambda: 0), from_plain(jobs.explain()[0], Incident, "it")
    label, owners = OwnerLabel(series, choice), [Owner(slurm_account=str(n)) for n in range(500)]
    for owner in owners:
        label.note_process(Identity("app", 1, "host", 0, 0, owner=owner))
    for incident.owner in owners:
        label.count_incident(incident)
    running, failed = series.values[catalogue.OWNER_INFO], series.values[catalogue.OWNER_INCIDENTS]
    assert (len(running), len(failed)) == named
    assert sum(value.numbers[0] for value in failed.values()) == (500 if choice else 0)
