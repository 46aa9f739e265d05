"""A Slurm node's installed scripts, with stand-ins for the programs that would leave the test."""

import os
import subprocess
import sys
from pathlib import Path

from tests.deploy.manifests import DEPLOY
from tests.service.shipped import CHECKOUT

# Answers from the file named for what is shown, and notes each call's arguments.
SCONTROL = """#!/bin/sh
printf '%s|' "$@" >>{place}/scontrol.log; echo >>{place}/scontrol.log
[ "$1" != show ] || cat {place}/"$2".txt
"""


class Node:
    def __init__(self, lab):
        self.place, self.lab = lab.place / "node", lab
        self.package = self.place / "lib/cltrace/cltrace"
        (self.package.parent / "venv/bin").mkdir(parents=True)
        self.package.symlink_to(CHECKOUT / "cltrace")
        self.scripts = self.place / "share/cltrace/slurm"
        for source in (*DEPLOY.glob("slurm/*.*"), *DEPLOY.glob("node-problem-detector/*.sh")):
            text = source.read_text().replace("/usr/local/", f"{self.place}/")
            text = text.replace("/etc/cltrace/", f"{self.place}/")
            self.put(self.scripts.parent / source.relative_to(DEPLOY), text, source.stat().st_mode)
        self.put("lib/cltrace/venv/bin/python", f'#!/bin/sh\nexec {sys.executable} "$@"')
        self.put("bin/cltrace", f'#!/bin/sh\nexec {Path(sys.executable).parent}/cltrace "$@"')
        self.put("bin/scontrol", SCONTROL.format(place=self.place))
        self.put("bin/logger", f"#!/bin/sh\ncat >>{self.place}/syslog")
        self.put("slurm.env", f"CLTRACE_DIR={lab.folder}\nCLTRACE_STATE_DIR={lab.state}\n")
        self.set_state("MIXED")

    def put(self, name, text, mode=0o755):
        path = self.place / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def set_state(self, state):
        self.put("node.txt", f"NodeName=gpu1 Arch=x86_64\n   State={state} ThreadsPerCore=1\n")

    def call(self, setting, **variables):
        """What slurm.conf names, with no arguments, no PATH and only these variables."""
        lines = (self.scripts / "slurm.conf").read_text().splitlines()
        (program,) = (line.split("=")[1] for line in lines if line.startswith(f"{setting}="))
        environment = {name: str(value) for name, value in variables.items()}
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "cwd": "/"}
        return subprocess.run([program], env=environment, timeout=60, **options)

    def task_environment(self, **variables):
        """As slurmstepd reads a TaskProlog's output."""
        done = self.call("TaskProlog", **variables)
        assert (done.returncode, done.stderr) == (0, "")
        lines = done.stdout.splitlines()
        assert all(line.startswith("export ") for line in lines)
        return variables | dict(line.removeprefix("export ").split("=", 1) for line in lines)

    def check_health(self):
        """The exit status, and the updates that it asked for."""
        self.put("scontrol.log", "")
        done = self.call("HealthCheckProgram", SLURMD_NODENAME="gpu1")
        calls = (self.place / "scontrol.log").read_text().splitlines()
        return done.returncode, [line for line in calls if not line.startswith("show|")]

    def end_job(self, job, output, exit_code=1, **variables):
        """Gives what the Epilog logged."""
        self.put("scontrol.log", "")
        self.put("syslog", "")
        known = {"SLURM_JOB_ID": job, "SLURM_JOB_UID": os.getuid(), "SLURM_JOB_GID": os.getgid()}
        known |= {"SLURM_JOB_STDERR": output, "SLURM_JOB_WORK_DIR": self.lab.place}
        if exit_code is not None:
            known |= {"SLURM_JOB_EXIT_CODE": exit_code << 8, "SLURM_JOB_DERIVED_EC": 0}
        done = self.call("Epilog", **known | variables)
        assert done.returncode == 0, "Slurm would drain the node"
        assert not (self.place / "scontrol.log").read_text(), "an Epilog must not call Slurm"
        return (self.place / "syslog").read_text()
