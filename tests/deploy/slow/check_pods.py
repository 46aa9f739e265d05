"""The rendered DaemonSet and the example pod, each container with its own mounts, user and
capabilities. There is no kubelet, and no seccomp profile or cgroup."""

import json
import os
import signal
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from cltrace.driverlog.boot import current_boot_id
from tests.deploy.manifests import (
    command_of,
    environment_of,
    one,
    pod_of,
    render,
    traced_pod,
    with_sidecar,
)
from tests.driverlog.samples import xid
from tests.service.secured import LOGIN, TLS, TRUSTING, USERS, Keys
from tests.support.exporter import Exporter
from tests.support.waiting import free_port, wait_for

ADM = 4
VERDICT = "cltrace: Buffer too large (buffer_too_large, confirmed)"
PROGRAM = """
import pyopencl as cl
cl.Buffer(cl.create_some_context(interactive=False), cl.mem_flags.READ_WRITE, 2**50)
"""


class Kubelet:
    """`node` stands for the node's root folder."""

    def __init__(self, node):
        self.node = node

    def volume(self, volume):
        if host_path := volume.get("hostPath"):
            if host_path["type"] == "CharDevice":
                return Path(host_path["path"])
            path = self.node / host_path["path"].lstrip("/")
            if host_path["type"] == "DirectoryOrCreate":
                path.mkdir(parents=True, exist_ok=True)
            return path
        path = self.node / "volumes" / volume["name"]
        path.mkdir(parents=True, exist_ok=True)
        path.chmod(0o777)
        return path

    def command(self, image, pod, container, *more_options):
        rights = pod["securityContext"] | container["securityContext"]
        volumes = {each["name"]: self.volume(each) for each in pod["volumes"]}
        options = list(more_options) if pod.get("hostPID") else ["--unshare-pid", *more_options]
        for mount in container["volumeMounts"]:
            source = volumes[mount["name"]]
            options += ["--dir", Path(mount["mountPath"]).parent]  # else it is made for root alone
            how = "--ro-bind" if mount.get("readOnly") else "--bind"
            options += [
                "--dev-bind" if source.is_char_device() else how,
                source,
                mount["mountPath"],
            ]
        if rights.get("readOnlyRootFilesystem"):
            options += ["--remount-ro", "/"]
        groups = [rights["runAsGroup"], *rights.get("supplementalGroups", [])]
        become = ["setpriv", f"--reuid={rights['runAsUser']}", f"--regid={rights['runAsGroup']}"]
        become += [f"--groups={','.join(map(str, groups))}", "--inh-caps=-all"]
        if not rights.get("privileged"):
            added = "".join(f",+{each.lower()}" for each in rights["capabilities"].get("add", []))
            become += [f"--bounding-set=-all{added}"]
        start = image.command(*options, variables=environment_of(container))
        return [*start, *become, *command_of(container)]

    def run_worker(self, image, application_image, pod):
        """Gives its stderr."""
        (self.node / "resample.py").write_text(PROGRAM)
        subprocess.run(self.command(image, pod, pod["initContainers"][0]), check=True)
        program = ("--dir", "/app", "--ro-bind", self.node / "resample.py", "/app/resample.py")
        command = self.command(application_image, pod, pod["containers"][0], *program)
        return subprocess.run(command, capture_output=True, text=True).stderr

    def exporter(self, image, values):
        pod = pod_of(render(values))
        subprocess.run(self.command(image, pod, pod["initContainers"][0]), check=True)
        return self.serving(image, pod, *pod["containers"])

    @contextmanager
    def serving(self, image, pod, container):
        address, log_path = f"127.0.0.1:{free_port()}", self.node / "exporter.log"
        command = [*self.command(image, pod, container), f"--listen={address}"]
        with log_path.open("w") as log, subprocess.Popen(command, stderr=log) as process:
            exporter = Exporter(process, log_path)
            exporter.address = address
            exporter.execute = lambda *words: subprocess.run(
                self.command(image, pod, container | {"command": words, "args": []}),
                capture_output=True,
                text=True,
            )
            try:
                wait_for(lambda: "serving" in log_path.read_text(), "the exporter to serve")
                yield exporter
            finally:
                # A change of user undoes --die-with-parent.
                os.kill(innermost(process.pid), signal.SIGTERM)
                print(log_path.read_text())


def innermost(pid):
    """In a PID namespace, bubblewrap puts an init of its own before the command."""
    while Path(f"/proc/{pid}/comm").read_text() == "bwrap\n":
        pid = int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(pid)]))
    return pid


def rights_of(exporter):
    pid = innermost(exporter.process.pid)
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    return int(status["Uid"][1]), int(status["CapEff"][0], 16), int(status["CapBnd"][0], 16)


def write_journal(image, node, name, message):
    """As journald leaves it: for root and the group adm alone."""
    folder = node / "var/log/journal" / (node / "etc/machine-id").read_text().strip()
    folder.mkdir(parents=True, exist_ok=True)
    entry = {
        "__REALTIME_TIMESTAMP": time.time_ns() // 1000,
        "__MONOTONIC_TIMESTAMP": time.monotonic_ns() // 1000,
        "_SOURCE_MONOTONIC_TIMESTAMP": time.monotonic_ns() // 1000,
        "_BOOT_ID": current_boot_id().replace("-", ""),
        "_TRANSPORT": "kernel",
        "MESSAGE": message,
    }
    text = "".join(f"{key}={value}\n" for key, value in entry.items()) + "\n"
    script = f"/usr/lib/systemd/systemd-journal-remote -o /tmp/{name} - "
    script += f"&& install -m 640 -g {ADM} /tmp/{name} /mnt/.new && mv /mnt/.new /mnt/{name}"
    start = image.command("--tmpfs", "/tmp", "--bind", folder, "/mnt")
    subprocess.run([*start, "sh", "-c", script], input=text, text=True, check=True)


@pytest.fixture
def kubelet(tmp_path, application_image):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/machine-id").write_text(f"{uuid.uuid4().hex}\n")
    write_journal(application_image, tmp_path, "system@1.journal", "Linux version 6.8.0")
    return Kubelet(tmp_path)


def test_a_pods_failure_and_a_lost_card_reach_an_exporter_with_no_capability(
    image, application_image, kubelet
):
    with kubelet.exporter(image, {"web": {"serveIncidents": True}}) as exporter:
        assert rights_of(exporter) == (10473, 0, 0)
        exporter.wait_for("cltrace_source_up", 1, source="kernel_log")

        assert VERDICT in kubelet.run_worker(image, application_image, traced_pod()["spec"])
        exporter.wait_for("cltrace_incidents_total", 1, app="resample")
        (incident,) = json.loads(exporter.get("/incidents?format=json&pod=imaging/resample-7"))
        assert (incident["cause"], incident["owner"]["container"]) == ("buffer_too_large", "worker")
        assert (
            "buffer_too_large" in exporter.execute("cltrace", "explain", "/var/lib/cltrace").stdout
        )

        assert exporter.execute("cltrace", "health").returncode == 0
        write_journal(application_image, kubelet.node, "system.journal", xid(79))
        exporter.wait_for("cltrace_device_health", 1, state="unusable")
    with kubelet.exporter(image, {}) as exporter:
        assert exporter.execute("cltrace", "health").returncode == 1
        assert exporter.value("cltrace_incidents_total") == 1


def test_a_sidecar_sees_its_workers_failure_with_nothing_of_the_nodes(
    image, application_image, kubelet
):
    pod = one("Pod", with_sidecar())["spec"]
    sidecar = pod["initContainers"][1]
    sidecar["env"] = [each for each in sidecar["env"] if not each["name"].startswith("OTEL_")]
    with kubelet.serving(image, pod, sidecar) as exporter:
        assert VERDICT in kubelet.run_worker(image, application_image, pod)
        exporter.wait_for("cltrace_incidents_total", 1, app="resample")
        sources = {x.labels["source"]: x.value for x in exporter.samples("cltrace_source_up")}
        assert sources == {"recordings": 1, "store": 1}


def test_without_the_journals_group_the_exporter_says_that_it_is_blind(image, kubelet):
    with kubelet.exporter(image, {"kernelLog": {"journalGroups": []}}) as exporter:
        wait_for(lambda: "no permission" in str(exporter.log()), "a complaint about the journal")
        assert exporter.value("cltrace_source_up", source="kernel_log") == 0


def test_for_kmsg_the_exporter_keeps_one_capability(image, kubelet):
    with kubelet.exporter(image, {"kernelLog": {"source": "kmsg"}}) as exporter:
        syslog = 1 << 34
        assert rights_of(exporter) == (10473, syslog, syslog)
        exporter.wait_for("cltrace_source_up", 1, source="kernel_log")


def test_a_secret_gives_tls_and_a_password(image, kubelet):
    keys = Keys(kubelet.volume({"name": "web"}))
    web = {"tls_server_config": TLS, "basic_auth_users": USERS}
    (keys.folder / "web.yml").write_text(yaml.safe_dump(web))
    values = {"web": {"configSecret": "any", "scheme": "https"}, "kernelLog": {"source": "kmsg"}}
    with kubelet.exporter(image, values) as exporter:
        host, port = exporter.address.split(":")
        statuses = [
            keys.client(tls_config=TRUSTING, basic_auth=login).fetch(host, int(port), "/metrics")[0]
            for login in (LOGIN, {})
        ]
        assert statuses == [200, 401]
        assert exporter.execute("cltrace", "health").returncode == 0
