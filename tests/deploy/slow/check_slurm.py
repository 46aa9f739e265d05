"""The installed scripts under a real Slurm of one node, in namespaces that end with it."""

import shutil
import subprocess
import time

import pytest

from tests.driverlog.samples import xid
from tests.support.layer import layer_env
from tests.support.programs import PRELUDE
from tests.support.waiting import wait_for

CONFIGURATION = """
ClusterName=test
SlurmctldHost=gpu1(127.0.0.1)
SlurmUser=root
StateSaveLocation=/tmp/slurmctld
SlurmdSpoolDir=/tmp/slurmd
SlurmctldLogFile=/mnt/slurmctld.log
SlurmdLogFile=/mnt/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=gpu1 NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=gpu1 Default=YES State=UP
"""
# Then it runs each line of its input, and ends the answer with a line of its own.
START = """
set -e
ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, glibc says that there is no IPv4
sed s/Interval=120/Interval=3/ /usr/local/share/cltrace/slurm/slurm.conf |
    cat /mnt/slurm.conf - >/etc/slurm/slurm.conf
echo CgroupPlugin=disabled >/etc/slurm/cgroup.conf
echo 127.0.0.1 localhost gpu1 >/etc/hosts
install -d -o munge /run/munge
runuser -u munge -- munged
install -d -o cltrace -g cltrace -m 3777 /run/cltrace
install -d -o cltrace -g cltrace -m 750 /var/lib/cltrace
runuser -u cltrace -- cltrace-exporter --kernel-log /mnt/kernel.log 2>/mnt/exporter.log &
env -i PATH=$PATH slurmctld
env -i PATH=$PATH slurmd
cd /mnt
while read -r line; do sh -c "$line" </dev/null 2>&1 || true; echo END; done
"""


class Cluster:
    def __init__(self, process, shared):
        self._process, self.shared = process, shared

    def run(self, command):
        self._process.stdin.write(f"{command}\n")
        self._process.stdin.flush()
        return "".join(iter(self._line, "END\n")).strip()

    def _line(self):
        line = self._process.stdout.readline()
        assert line, "the cluster has ended"
        return line

    def submit(self, program, *options, launcher="", **layer):
        name = f"job-{time.monotonic_ns()}.py"
        (self.shared / name).write_text(PRELUDE.replace("import cltrace\n", "") + program)
        variables = layer_env(kernel_log="/mnt/kernel.log", **layer)
        words = [f"{k}={v}" for k, v in (variables | {"OPENCL_LAYERS": "/mnt/layer.so"}).items()]
        words += ["sbatch --parsable", *options, f"--wrap '{launcher} /opt/app/bin/python {name}'"]
        return self.run(f"runuser -u ada -- env -i HOME=/home/ada PATH=/usr/bin {' '.join(words)}")

    def output(self, job, pattern="slurm-{}.out"):
        wait_for(lambda: not self.run(f"squeue -h -j {job}"), f"job {job} to end", timeout=200)
        return (self.shared / pattern.format(job)).read_text()


@pytest.fixture(scope="module")
def cluster(application_image, tmp_path_factory):
    shared = tmp_path_factory.mktemp("shared")
    shared.chmod(0o777)
    shutil.copy(layer_env()["OPENCL_LAYERS"], shared / "layer.so")
    (shared / "slurm.conf").write_text(CONFIGURATION)
    (shared / "kernel.log").write_text("6,1,1000,-;Linux version 6.8.0\n")
    (shared / "kernel.log").chmod(0o666)
    options = ["--unshare-pid", "--unshare-net", "--unshare-uts", "--hostname", "gpu1"]
    for folder in ("/run", "/tmp", "/var/lib/cltrace"):
        options += ["--perms", "1777" if folder == "/tmp" else "755", "--tmpfs", folder]
    command = [*application_image.command(*options, "--bind", shared, "/mnt"), "sh", "-c", START]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            cluster = Cluster(process, shared)
            wait_for(lambda: cluster.run("sinfo -h -o %T") == "idle", "the node to register")
            print(cluster.run("sinfo --version"))
            yield cluster
        finally:
            process.kill()


def test_failed_jobs_get_their_verdicts_and_drain_nothing(cluster):
    stray = "launch('warp'); queue.finish()"
    faulty = cluster.submit(stray, "-e %x-%j.err -J mine", launcher="srun", stray_kernel="warp")
    verdict = cluster.output(faulty, "mine-{}.err")
    assert f"job {faulty} on gpu1" in verdict
    assert "kernel_fault, confirmed" in verdict
    assert f"user ada, Slurm job {faulty}.0" in verdict

    too_large = cluster.submit("allocate(2**50)")
    caught = cluster.submit("fails(allocate, 2**50); print('done')")
    healthy = cluster.submit("launch('blur').wait(); print('done')")
    assert "buffer_too_large, confirmed" in cluster.output(too_large)
    assert cluster.output(caught) == cluster.output(healthy) == "done\n"
    assert cluster.run("ls /run/cltrace | wc -l") == "4"
    assert cluster.run("sinfo -h -o %T") == "idle"


def test_a_job_that_hangs_until_its_time_is_up_gets_its_verdict(cluster):
    job = cluster.submit("launch('warp').wait()", "--time=1", slow_kernel="warp")
    output = cluster.output(job)
    assert "DUE TO TIME LIMIT" in output
    assert "long_running" in output


def test_a_lost_card_drains_the_node_until_it_is_cleared(cluster):
    cluster.run(f'echo "{xid(79)}" >>kernel.log')
    wait_for(lambda: cluster.run("sinfo -h -o %T") == "drained", "the node to drain")
    assert cluster.run("sinfo -h -o %E").startswith("cltrace: unusable: 0000:01:00.0, reboot")
    cluster.run("cltrace health --clear 0000:01:00.0 && scontrol update NodeName=gpu1 State=RESUME")
    assert cluster.output(cluster.submit("print('done')")) == "done\n"
