import json
import re
import subprocess

import jsonschema
import pytest
import yaml
from kubernetes_validate.utils import ValidationError, all_versions, validate

from cltrace._version import __version__
from cltrace.recording.owner import owner_of
from cltrace_exporter.main import main
from tests.deploy.manifests import (
    CHART,
    DEPLOY,
    command_of,
    detector,
    environment_of,
    helm,
    one,
    pod_of,
    render,
    traced_pod,
    with_sidecar,
)
from tests.service.shipped import CHECKOUT, UNIT, folder_mode, settings_of
from tests.support import cases
from tests.support.exporter import running_exporter
from tests.support.tools import require_tool

OPERATOR_FIELDS = yaml.safe_load((CHECKOUT / "tests/deploy/operator-fields.yml").read_text())
EVERYTHING = yaml.safe_load((CHECKOUT / "tests/deploy/every-value.yml").read_text())


@pytest.fixture(scope="module")
def default():
    return render()


@pytest.fixture(scope="module")
def changed():
    return render(EVERYTHING)


def check_valid(each, version):
    if each["apiVersion"] == "monitoring.coreos.com/v1":
        jsonschema.validate(each["spec"], OPERATOR_FIELDS[each["kind"]])
        each = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": each["metadata"]}
    validate(each, version, strict=True)


def test_helm_lint_passes():
    done = helm("lint", "--strict", CHART)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_object_is_valid(default, changed):
    kinds = {"DaemonSet", "PodMonitor", "PrometheusRule", "ConfigMap"}
    assert {each["kind"] for each in default} == {each["kind"] for each in changed} == kinds
    oldest, *_, newest = all_versions()
    for each in [*default, traced_pod(), *detector()]:
        check_valid(each, oldest)
    for each in [*changed, *with_sidecar()]:
        check_valid(each, newest)

    misspelt = traced_pod()
    misspelt["spec"]["containers"][0]["securityContext"]["readOnlyRootFileSystem"] = True
    with pytest.raises(ValidationError):
        check_valid(misspelt, oldest)


def test_every_mount_has_its_volume(default, changed):
    examples = [each["spec"] for each in (traced_pod(), one("Pod", with_sidecar()))]
    for pod in (pod_of(default), pod_of(changed), pod_of(detector()), *examples):
        containers = pod["initContainers"] + pod["containers"]
        mounted = {mount["name"] for each in containers for mount in each["volumeMounts"]}
        assert mounted == {volume["name"] for volume in pod["volumes"]}


def test_a_packaged_chart_holds_the_repositorys_own_rules_and_dashboards(tmp_path):
    assert helm("package", CHART, "--destination", tmp_path).returncode == 0
    objects = render(chart=tmp_path / f"cltrace-{__version__}.tgz")

    rules = sorted(CHECKOUT.glob("dashboards/prometheus/rules/*.yml"))
    groups = [group for path in rules for group in yaml.safe_load(path.read_text())["groups"]]
    assert one("PrometheusRule", objects)["spec"]["groups"] == groups
    boards = {path.name: path.read_text() for path in CHECKOUT.glob("dashboards/grafana/json/*")}
    maps = [each for each in objects if each["kind"] == "ConfigMap"]
    assert {name: text for each in maps for name, text in each["data"].items()} == boards
    assert all(each["metadata"]["labels"]["grafana_dashboard"] == "1" for each in maps)
    assert (CHART / "rules").is_symlink()
    assert (CHART / "dashboards").is_symlink()


def test_the_links_of_alerts_can_be_set(changed):
    *shipped, own = one("PrometheusRule", changed)["spec"]["groups"]
    assert [rule["labels"] for rule in own["rules"]] == [
        {"to": "grafana", "url": "https://grafana.test"},
        {"to": "incident", "url": "https://bucket.test/{incident}.zip"},
        {"to": "runbook", "url": "https://wiki.test/runbook"},
    ]
    for rule in own["rules"]:
        assert rule["record"] in json.dumps(shipped)


def test_images_are_of_this_version(default):
    texts = [json.dumps(default), *(path.read_text() for path in DEPLOY.rglob("*.yaml"))]
    assert set(re.findall(r"localhost/cltrace:([\w.]+)", "".join(texts))) == {__version__}


def test_the_exporter_has_no_more_rights_than_under_systemd(default):
    pod, unit = pod_of(default), settings_of(UNIT)
    (exporter,), (folders,) = pod["containers"], pod["initContainers"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert (pod["hostPID"], pod["automountServiceAccountToken"]) == (True, False)
    assert not {"hostNetwork", "hostIPC"} & pod.keys()
    assert exporter["securityContext"] == {
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }
    assert exporter["resources"]["limits"] == {"memory": unit["MemoryMax"][0] + "i"}
    writable = {each["mountPath"] for each in exporter["volumeMounts"] if not each.get("readOnly")}
    assert writable == {"/run/cltrace", "/var/lib/cltrace", "/tmp"}
    assert "hostPort" not in exporter["ports"][0]
    assert f"chmod {folder_mode():o} /run/cltrace" in folders["command"][-1]
    assert f"chmod {unit['StateDirectoryMode'][0]} /var/lib/cltrace" in folders["command"][-1]


def test_the_exporter_takes_the_charts_flags(default, changed):
    def settings(objects):
        words = command_of(pod_of(objects)["containers"][0])
        taken = main.make_context("", words[words.index("cltrace-exporter") + 1 :]).params
        names = ("listen", "external_url", "serve_incidents", "web_config_file")
        return [str(taken[name]) for name in names]

    assert settings(default) == ["('0.0.0.0', 10473)", "http://gpu1:10473", "None", "None"]
    assert settings(changed) == [
        *("('0.0.0.0', 9400)", "https://127.0.0.1:9400", "True", "/etc/cltrace/web/web.yml")
    ]
    assert "tcpSocket" in pod_of(changed)["containers"][0]["livenessProbe"]


def test_a_series_keeps_its_labels_through_a_roll_out(default, tmp_path):
    template, monitor = one("DaemonSet", default)["spec"]["template"], one("PodMonitor", default)
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= template["metadata"]["labels"].items()
    )
    assert endpoint["port"] == template["spec"]["containers"][0]["ports"][0]["name"]

    # The operator sets these before the monitor's own steps.
    labels = {"job": "cltrace/cltrace", "namespace": "cltrace", "container": "exporter"}
    labels |= {"endpoint": "metrics", "__meta_kubernetes_pod_node_name": "gpu1"}
    pods = [{"targets": [f"127.0.0.{n}:1"], "labels": labels | {"pod": f"p{n}"}} for n in (1, 2)]
    steps = [
        {key.replace("Label", "_label"): value for key, value in step.items()}
        for step in endpoint["relabelings"]
    ]
    job = {"job_name": "pods", "static_configs": pods, "relabel_configs": steps}
    (tmp_path / "config").write_text(json.dumps({"scrape_configs": [job]}))
    command = [require_tool("promtool"), "check", "service-discovery", "--timeout=500ms"]
    found = json.loads(subprocess.check_output([*command, tmp_path / "config", "pods"]))
    kept = [{k: v for k, v in each["labels"].items() if k[:2] != "__"} for each in found]
    assert kept == [{"instance": "gpu1", "job": "cltrace"}] * 2


def test_without_the_operator_and_grafana_there_is_only_the_daemonset():
    off = {key: {"enabled": False} for key in ("podMonitor", "prometheusRule", "dashboards")}
    assert [each["kind"] for each in render(off)] == ["DaemonSet"]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"web": {"hostport": True}}, "hostport"),
        ({"web": {"scheme": "https"}}, "needs web.configSecret"),
        ({"kernelLog": {"source": "dmesg"}}, "journal"),
        ({"podMonitor": {"interval": "5m"}}, "interval"),
        ({"nvml": {"access": "all"}}, "mounts"),
        ({"prometheusRule": {"disabledGroups": ["typo"]}}, 'no group "typo", only cltrace'),
    ],
)
def test_a_bad_value_is_named(values, said):
    done = helm("template", CHART, values=values)
    assert done.returncode == 1
    assert said in done.stderr


def test_the_example_pod_names_its_owner_and_shares_the_charts_folder(default):
    pod = traced_pod()["spec"]
    (worker,) = pod["containers"]
    owner = owner_of(environment_of(worker), "another-name")
    assert owner.words == "namespace imaging, pod resample-7, container worker"
    for theirs, name in ((pod, "recordings"), (pod_of(detector()), "state")):
        mine, its = (
            next(each["hostPath"]["path"] for each in spec["volumes"] if each["name"] == name)
            for spec in (pod_of(default), theirs)
        )
        assert mine == its
    group = pod_of(detector())["securityContext"]["runAsGroup"]
    assert group == pod_of(default)["securityContext"]["runAsGroup"]


def test_only_on_request_does_the_exporter_depend_on_nvidias_hook(default, changed):
    def asked(objects):
        pod = pod_of(objects)
        exporter = pod["containers"][0]
        return (
            environment_of(exporter)["NVIDIA_VISIBLE_DEVICES"],
            "/var/run/nvidia-container-devices/all" in json.dumps(exporter["volumeMounts"]),
            "--no-nvml" in exporter["args"],
            pod["nodeSelector"].get("nvidia.com/gpu.deploy.client"),
        )

    assert asked(default) == ("void", False, True, None)
    assert asked(render({"nvml": {"access": "env"}})) == ("all", False, False, None)
    assert asked(changed) == ("void", True, False, "true")


def test_beside_the_gpu_operator_nvml_needs_a_choice():
    def install(**nvml):
        operator = "--api-versions=nvidia.com/v1/ClusterPolicy"
        return helm("template", CHART, operator, values={"nvml": nvml})

    assert "nvml.gpuOperator=true" in install(access="env").stderr
    assert install(access="env", gpuOperator=False).returncode == 0
    assert install(access="none").returncode == 0


def test_relabelings_and_a_priority_class_are_passed_on(changed):
    (endpoint,) = one("PodMonitor", changed)["spec"]["podMetricsEndpoints"]
    assert endpoint["relabelings"][3:] == EVERYTHING["podMonitor"]["relabelings"]
    assert endpoint["metricRelabelings"] == EVERYTHING["podMonitor"]["metricRelabelings"]
    assert pod_of(changed)["priorityClassName"] == "system-node-critical"


def test_a_group_of_rules_can_be_left_out(default):
    *kept, last = one("PrometheusRule", default)["spec"]["groups"]
    without = render({"prometheusRule": {"disabledGroups": [last["name"]]}})
    assert one("PrometheusRule", without)["spec"]["groups"] == kept


def test_the_sidecar_example_keeps_to_the_restricted_level():
    pod = one("Pod", with_sidecar())["spec"]
    assert not {"hostPID", "hostIPC", "hostNetwork"} & pod.keys()
    assert all(volume.keys() == {"name", "emptyDir"} for volume in pod["volumes"])
    context = pod["securityContext"]
    assert (context["runAsNonRoot"], context["seccompProfile"]["type"]) == (True, "RuntimeDefault")
    assert context["runAsUser"] > 0
    for container in pod["initContainers"] + pod["containers"]:
        own = container["securityContext"]
        assert own.keys() <= {"allowPrivilegeEscalation", "capabilities", "readOnlyRootFilesystem"}
        assert (own["allowPrivilegeEscalation"], own["capabilities"]) == (False, {"drop": ["ALL"]})
        assert "hostPort" not in json.dumps(container)


def test_the_sidecar_misses_no_source_and_does_not_blame_a_possible_bystander(lab):
    pod = one("Pod", with_sidecar())["spec"]
    sidecar, (worker,) = pod["initContainers"][1], pod["containers"]
    owner = {name: text for name, text in environment_of(worker).items() if "/" not in text}
    flags = (*sidecar["args"], "--listen=127.0.0.1:0")
    with running_exporter(lab, *flags, env={"NODE_NAME": "gpu1"}) as exporter:
        gpu = cases.gpu(lab, logged=False, stray_kernel="warp")
        lab.run("launch('warp'); queue.finish()", env=gpu | owner, exit_code=1)
        exporter.wait_for("cltrace_incidents_total", 1)
        sources = {x.labels["source"]: x.value for x in exporter.samples("cltrace_source_up")}
    assert sources == {"recordings": 1, "store": 1}
    for path in (lab.state, lab.folder):
        (incident,) = lab.explain(path=path)
        assert (incident["node"], incident["confidence"]) == ("gpu1", "possible")
        assert "over another process" in cases.said(incident)
