"""The chart and the examples, as Kubernetes objects."""

import json
import re
import subprocess

import yaml

from tests.service.shipped import CHECKOUT
from tests.support.tools import require_tool

DEPLOY = CHECKOUT / "deploy"
CHART = DEPLOY / "helm/cltrace"
DETECTOR = DEPLOY / "node-problem-detector"
# What the downward API gives.
FIELDS = {
    "spec.nodeName": "gpu1",
    "status.hostIP": "127.0.0.1",
    "metadata.namespace": "imaging",
    "metadata.name": "resample-7",
    "metadata.uid": "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0",
    "metadata.labels['app.kubernetes.io/name']": "resample",
}


def helm(*arguments, values=None):
    command = [require_tool("helm"), *arguments, *(["--values=-"] if values else [])]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values=None, chart=CHART):
    done = helm("template", "cltrace", chart, "--namespace=cltrace", values=values)
    assert done.returncode == 0, done.stderr
    return objects_in(done.stdout)


def objects_in(text):
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def one(kind, objects):
    (found,) = (each for each in objects if each["kind"] == kind)
    return found


def pod_of(objects):
    return one("DaemonSet", objects)["spec"]["template"]["spec"]


def traced_pod():
    return one("Pod", objects_in((DEPLOY / "traced-pod.yaml").read_text()))


def with_sidecar():
    return objects_in((DEPLOY / "sidecar-pod.yaml").read_text())


def detector():
    return objects_in((DETECTOR / "detector.yaml").read_text())


def environment_of(container):
    return {
        each["name"]: each.get("value") or FIELDS[each["valueFrom"]["fieldRef"]["fieldPath"]]
        for each in container.get("env", [])
    }


def command_of(container):
    """With $(NAME) filled in, as the kubelet does."""
    variables = environment_of(container)
    words = [*container["command"], *container.get("args", [])]
    return [re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], word) for word in words]
